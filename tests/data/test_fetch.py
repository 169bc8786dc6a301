import http.server
import io
import socket
import threading
import time
from pathlib import Path

import pytest
from PIL import Image

from jaxdlg import config
from jaxdlg.data.corpora import open_corpus
from jaxdlg.data.fetch import Limits, fetch, fetch_pictures
from jaxdlg.record import Item

_file = io.BytesIO()
Image.effect_noise((16, 16), 50).save(_file, "PNG")
PNG = _file.getvalue()
BODIES = {"/page": b"<html>", "/cut": PNG[:100], "/big": PNG + bytes(5000)}


class Shop(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        away = f"http://localhost:{self.server.server_port}/behind"
        target = {"/moved": "/a", "/loop": "/loop", "/away": away}.get(self.path)
        if self.path.startswith("/together"):
            self.server.together.wait(10)
        self.send_response(302 if target else 404 if self.path == "/gone" else 200)
        if target:
            self.send_header("Location", target)
        self.end_headers()
        try:
            for _ in range(200 if self.path == "/drip" else 0):
                self.wfile.write(b"x")
                time.sleep(0.05)
            self.wfile.write(BODIES.get(self.path, PNG))
        except OSError:
            return

    def log_message(self, *_):
        pass


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXDLG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server:
        server.asked, server.together = [], threading.Barrier(3)
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_products_are_kept_and_pictures_fetched_once(shop, tmp_path, caplog):
    (tmp_path / "own.png").write_bytes(PNG)
    (tmp_path / "text.png").write_text("not a picture")
    own, text = str(tmp_path / "own.png"), str(tmp_path / "text.png")
    items = [
        Item("1", images=(f"{shop.url}/moved", own)),
        Item("2", images=(f"{shop.url}/gone", text, f"{shop.url}/moved")),
        Item("3", images=(str(tmp_path / "missing.png"),)),
    ]
    first, second, third = fetch_pictures(items)
    assert Path(first.images[0]).read_bytes() == PNG
    assert (first.images[1:], second.images, third) == ((own,), first.images[:1], Item("3"))
    assert all(word in caplog.text for word in ("HTTP 404", "text.png", "missing.png"))
    assert fetch_pictures(items[:1], per_item=1)[0].images == first.images[:1]
    assert shop.asked.count("/moved") == 1


def test_downloads_overlap(shop):
    found, _ = fetch([f"{shop.url}/together{n}" for n in range(3)])
    assert len(found) == 3


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("/page", "not a picture"),
        ("/cut", "broken picture"),
        ("/big", "larger than"),
        ("/loop", "too many redirects"),
        ("/away", "redirect to a private"),
        ("/drip", "took more than"),
        ("0000/a", "not a valid URL"),
    ],
)
def test_limits(shop, tmp_path, path, reason):
    limits = Limits(size=4000, seconds=0.5 if path == "/drip" else 30)
    found, (failure,) = fetch([shop.url + path], limits)
    assert not found
    assert reason in failure.reason
    assert "/behind" not in shop.asked
    assert not list((tmp_path / "cache").rglob("*.*"))


def test_a_silent_host_is_given_up(shop):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls = [f"http://127.0.0.1:{closed.getsockname()[1]}/{n}" for n in range(5)]
        _, failures = fetch(urls, Limits(parallel=1, failures=2))
    assert ["given up" in failure.reason for failure in failures] == [False] * 2 + [True] * 3


def test_dialogs_are_simulated_over_a_catalogues_online_pictures(shop, tmp_path):
    rows = [f"{n},Red bag {n},bag,{10 + n},{shop.url}/{n}" for n in range(10)]
    (tmp_path / "products.csv").write_text("\n".join(["id,title,type,price,image", *rows]))
    data = config.load("mmd").data
    data.update(dir=str(tmp_path / "products.csv"), simulated_dialogs=2)
    corpus = open_corpus(data)
    names = [item.images[0] for job in corpus.products for item in job()]
    assert [corpus.pictures.path(name).read_bytes() for name in names] == [PNG] * 10
