import asyncio
import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi import HTTPException
from hypothesis import example, given
from hypothesis import strategies as st

from jaxdlg.assistant.server import Limits, Listener
from jaxdlg.assistant.server.batching import Batcher
from jaxdlg.assistant.server.conversations import Conversations
from jaxdlg.errors import InputError
from tests.serving import fakes

SMALL = Limits(queue=5, batch=4, photo_bytes=50_000, uploads=1, body_seconds=1)


@pytest.fixture(scope="module")
def running(shop):
    assistant = fakes.Assistant(shop)
    with (
        fakes.serving(assistant, SMALL, ["Shop.example"]) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=20) as client,
    ):
        client.assistant = assistant
        yield client


@pytest.fixture
def client(running):
    running.assistant.batches.clear()
    running.assistant.entered.clear()
    yield running
    running.assistant.go.set()


def begin(client):
    return f"/api/conversations/{client.post('/api/conversations').json()['id']}"


def say(client, path, text):
    body = json.dumps({"text": text})
    return client.post(f"{path}/turns", content=body, headers={"Content-Type": "application/json"})


def show(client, path, photo, **form):
    return client.post(f"{path}/photos", files={"photo": photo}, data=form)


def unfinished(client, path, headers, sent=b""):
    """A request whose body stops after `sent`."""
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, timeout=20)
    kind = "multipart/form-data; boundary=b" if "photos" in path else "application/json"
    connection.request("POST", path, headers={"Content-Type": kind, **headers})
    connection.send(sent)
    return connection


def test_a_conversation_from_start_to_end(client):
    path = begin(client)
    listed = say(client, path, "bags").json()
    assert listed["items"] == listed["screen"] == [fakes.ODD_ID, "b2", "b3", "b4", "b5", "b6"]
    assert listed["products"][fakes.ODD_ID]["title"] == fakes.MARKUP
    asked = say(client, path, "the second").json()
    assert (asked["items"], asked["selected"], asked["screen"]) == ([], ["b2"], listed["items"])
    assert asked["facts"] == [{"item": "b2", "key": "brand", "value": None}]
    photo = show(client, path, fakes.picture(), text="this").json()
    assert photo["text"] == "bags | the second | this (40, 30)"
    assert client.delete(path).status_code == 204
    assert say(client, path, "bags").status_code == 404


def test_concurrent_turns_are_batched_kept_apart_and_bounded(client):
    assistant, paths = client.assistant, [begin(client) for _ in range(7)]
    assistant.go.clear()
    with ThreadPoolExecutor(6) as threads:
        futures = [threads.submit(say, client, paths[0], "0")]
        assert assistant.entered.wait(20)
        texts = ["1", "2", " ", "4", "5"]
        futures += [
            threads.submit(say, client, *one) for one in zip(paths[1:], texts, strict=False)
        ]
        deadline = time.monotonic() + 20
        while client.get("/health").json()["waiting"] < 5:
            assert time.monotonic() < deadline
        full = say(client, paths[6], "refused")
        assert (full.status_code, full.headers["Retry-After"]) == (503, "1")
        assert say(client, paths[0], "refused").status_code == 409
        assistant.go.set()
    assert [f.result().json().get("text") for f in futures] == ["0", "1", "2", None, "4", "5"]
    assert assistant.batches == [1, 4, 1] and len(assistant.threads) == 1
    assert [say(client, paths[n], "x").json()["text"] for n in (0, 3, 6)] == ["0 | x", "x", "x"]


def test_texts_overtake_a_run_of_photos():
    batches = []

    def reply_all(turns):
        batches.append([text for _, text, _ in turns])
        return batches[-1]

    async def send():
        batcher = Batcher(reply_all, Limits())
        turns = [(None, text, b"photo" if text.isupper() else None) for text in "ABCde"]
        replies = asyncio.gather(*map(batcher.reply, turns))
        running = asyncio.create_task(batcher.run())
        assert await replies == list("ABCde")
        running.cancel()

    asyncio.run(send())
    assert batches == [["d", "e", "A"], ["B"], ["C"]]


def test_bad_turns_are_named_and_change_nothing(client):
    path = begin(client)
    refusals = [
        (say(client, path, ""), 422, "empty"),
        (say(client, path, 7), 422, "body.text"),
        (say(client, path, "x" * 501), 413, "500 characters"),
        (say(client, path, "x" * 20_000), 413, "16,384 bytes"),
        (show(client, path, b"not a picture"), 422, "not a picture"),
        (show(client, path, b"x" * 70_000), 413, "50,000 bytes"),
        (show(client, path, fakes.blank((6000, 6000))), 413, "pixels"),
        (client.post(f"{path}/photos", data={"text": "x"}), 422, "body.photo"),
        (say(client, path, "crash"), 500, "The assistant failed on this turn."),
    ]
    for response, status, words in refusals:
        assert response.status_code == status and words in response.json()["detail"]
    assert say(client, path, "fine").json()["text"] == "fine"


@pytest.mark.parametrize("kind", ["turns", "photos"])
def test_a_large_body_is_refused_before_it_has_arrived(client, kind):
    path = f"{begin(client)}/{kind}"
    part = b'--b\r\nContent-Disposition: form-data; name="photo"; filename="x"\r\n\r\n'
    chunk = b"ffffff\r\n" + part + b"x" * 70_000
    declared = unfinished(client, path, {"Content-Length": "1000000000"})
    streamed = unfinished(client, path, {"Transfer-Encoding": "chunked"}, chunk)
    assert (declared.getresponse().status, streamed.getresponse().status) == (413, 413)


def test_a_stalled_upload_holds_its_place_for_a_while_only(client):
    path = begin(client)
    headers = {"Content-Length": "100", "Expect": "100-continue"}
    stalled = unfinished(client, f"{path}/photos", headers)
    assert stalled.sock.recv(100).startswith(b"HTTP/1.1 100")
    assert show(client, path, fakes.picture()).status_code == 503
    assert stalled.getresponse().status == 408
    assert show(client, path, fakes.picture()).status_code == 200


@given(st.text(st.characters(), max_size=30))
@example("\ud800 half a character")
def test_any_text_is_answered_or_refused(running, text):
    response = say(running, begin(running), text)
    assert response.status_code == (200 if text.strip() else 422)
    if text.strip():
        assert response.json()["text"] == text.encode(errors="replace").decode()


@given(st.binary(max_size=40), st.sampled_from(["application/json", "multipart/form-data"]))
@example(b"[" * 10_000, "application/json")
def test_any_body_is_refused_with_a_reason(running, body, kind):
    path = f"{begin(running)}/{'turns' if 'json' in kind else 'photos'}"
    response = running.post(path, content=body, headers={"Content-Type": f"{kind}; boundary=b"})
    assert response.status_code in (400, 422) and isinstance(response.json()["detail"], str)


def test_pictures_are_found_by_product_and_never_by_path(client, shop):
    urls = client.get("/api/product", params={"id": fakes.ODD_ID}).json()["pictures"]
    back = client.get(urls[1])
    assert back.content == shop.picture(fakes.ODD_ID, 1).read_bytes()
    assert back.headers["Content-Type"] == "image/jpeg"
    for query in "id=h", "id=b2&view=1", "id=b2&view=-1", "id=../shop.json":
        assert client.get(f"/api/picture?{query}").status_code == 404
    assert client.get("/page/%2e%2e/app.py").status_code == 404
    assert client.get("/api/product?id=x").status_code == 404


def test_other_names_and_sites_are_refused(client):
    names = {"localhost:1": 200, "[::1]:80": 200, "shop.EXAMPLE": 200, "localhost.example": 421}
    for name, status in names.items():
        assert client.get("/health", headers={"Host": name}).status_code == status
    foreign = {"Sec-Fetch-Site": "cross-site"}
    assert client.post("/api/conversations", headers=foreign).status_code == 403
    page = client.get("/", headers=foreign)
    assert (
        page.status_code == 200 and "script-src 'self';" in page.headers["Content-Security-Policy"]
    )


def test_a_port_in_use_is_named(client):
    with pytest.raises(InputError, match=f"port {client.base_url.port}: Address already in use"):
        Listener(port=client.base_url.port)


def test_conversations_expire_and_only_idle_ones_give_way():
    now = [0]
    store = Conversations(Limits(2, idle_seconds=100, crowded_seconds=10), lambda: now[0])
    first, second = store.open("first"), store.open("second")
    assert first != second and len(first) >= 22
    with pytest.raises(HTTPException, match="503"):
        store.open("third")
    now[0] = 20
    with store.turn(first) as state:
        assert state == "first"
    store.open("third")
    with pytest.raises(HTTPException, match="404"), store.turn(second):
        pass
    now[0] = 119
    assert len(store) == 2
    now[0] = 120
    assert len(store) == 0
