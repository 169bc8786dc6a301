"""Times a trained shop's turns, or keeps its server busy and checks the replies.

python -m benchmarks.serving latency DIR [--products 1000 100000]
python -m benchmarks.serving soak DIR [--conversations 32] [--seconds 300]
"""

import argparse
import asyncio
import contextlib
import dataclasses
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil

import jaxdlg
from jaxdlg.data.shop import Shop
from jaxdlg.data.shop_writer import write_features

Script = list[tuple[str, bytes | None]]
LOOKS = ("elegant", "sporty", "vintage", "shiny", "minimal", "summery", "chunky", "playful")
# First turns that set no limit, so that the whole catalogue is ranked.
WHOLE = [(f"show me something {looks}", None) for looks in LOOKS]
LEVEL = 0.02  # Memory may grow by this share from the soak's second fifth to its last.


def scripts(shop: Shop, count: int) -> list[Script]:
    """Different conversations of ten turns. One turn describes looks, and one is a photo."""
    rng, made = random.Random(0), []
    for _ in range(count):
        one, other, shown = rng.sample(shop.items, 3)
        nth, looks = rng.choice(("first", "second", "third")), " and ".join(rng.sample(LOOKS, 2))
        photo = shop.picture(shown.id)
        texts = [
            f"hi, I need a {one.attributes.get('colour', '')} {one.type}",
            f"how much is the {nth} one, and what is it made of?",
            f"same in {other.attributes.get('colour', 'black')}",
            f"only under {round(1.5 * (one.price or 50))}",
            "who makes the cheapest of those?",
            f"now a {other.type} instead, something that looks {looks}",
            f"more like the {nth} one",
            "show me more",
            "I'll take the last one",
        ]
        script: Script = [(text, None) for text in texts]
        made.append([*script, ("anything like this?", photo.read_bytes() if photo else None)])
    return made


@contextlib.contextmanager
def resized(workdir: Path, count: int) -> Iterator[Path]:
    """The workdir's model, with `count` variations on its products and random features."""
    shop, rng = Shop(workdir / "catalog"), np.random.default_rng(0)
    items = []
    for number, factor in enumerate(rng.uniform(0.7, 1.3, count).tolist()):
        like = shop.items[number % len(shop.items)]
        price, title = like.price and round(like.price * factor, 2), f"{like.title} {number}"
        items.append(dataclasses.replace(like, id=f"p{number}", title=title, price=price))
    looks = rng.standard_normal((count, shop.looks.shape[1]), np.float32)
    looks /= np.linalg.norm(looks, axis=1, keepdims=True)
    with tempfile.TemporaryDirectory() as scratch:
        for path in workdir.resolve().iterdir():
            if path.name != "catalog":
                Path(scratch, path.name).symlink_to(path)
        write_features(items, looks, Path(scratch, "catalog"))
        del items, looks
        yield Path(scratch)


@contextlib.asynccontextmanager
async def served(workdir: Path) -> AsyncIterator[tuple[httpx.AsyncClient, psutil.Process]]:
    """`jaxdlg serve` in a process of its own, on loopback."""
    words = [sys.executable, "-c", "from jaxdlg.cli import main; main()", "serve", str(workdir)]
    with subprocess.Popen([*words, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (server.stdout and (url := server.stdout.readline().strip())):
                sys.exit("the server did not start")
            limits = httpx.Limits(keepalive_expiry=2)  # The server hangs up after 5 s.
            async with httpx.AsyncClient(
                base_url=url, timeout=60, limits=limits, trust_env=False
            ) as client:
                yield client, psutil.Process(server.pid)
        finally:
            server.terminate()


async def talk(client: httpx.AsyncClient, script: Script) -> AsyncIterator[tuple[Any, float]]:
    """Each answer and its seconds. The conversation is left open, as shoppers leave theirs."""
    opened = (await client.post("/api/conversations")).raise_for_status()
    path = f"/api/conversations/{opened.json()['id']}"
    for text, photo in script:
        start, fields = time.perf_counter(), {"text": text}
        if photo:
            response = await client.post(f"{path}/photos", data=fields, files={"photo": photo})
        else:
            response = await client.post(f"{path}/turns", json=fields)
        yield response.raise_for_status().json(), time.perf_counter() - start


def spread(seconds: list[float]) -> dict[str, float]:
    median, p95 = (np.percentile(seconds, (50, 95)) * 1000).round(1).tolist()
    return {"turns": len(seconds), "median_ms": median, "p95_ms": p95}


def direct(workdir: Path, conversations: list[Script]) -> list[float]:
    assistant, seconds = jaxdlg.Assistant(workdir), []
    assistant.warm_up()
    for script in conversations:
        conversation = assistant.conversation()
        for text, photo in script:
            start = time.perf_counter()
            assistant.reply(conversation, text, photo)
            seconds.append(time.perf_counter() - start)
    return seconds


async def latency(workdir: Path, count: int, conversations: list[Script]) -> None:
    def report(through: str, seconds: list[float], **more: float) -> None:
        kinds = defaultdict(list)
        for taken, (text, photo) in zip(seconds, turns, strict=True):
            kind = "whole" if (text, photo) in WHOLE else "looks" if " looks " in text else "other"
            kinds["photo" if photo else kind].append(taken)
        medians = {f"{kind}_ms": spread(found)["median_ms"] for kind, found in kinds.items()}
        row = {"products": count, "through": through, **spread(seconds), **medians, **more}
        print(json.dumps(row), flush=True)

    conversations = conversations + [[turn] for turn in WHOLE]
    turns = [turn for script in conversations for turn in script]
    with resized(workdir, count) as folder:
        report("Assistant", direct(folder, conversations))
        start = time.perf_counter()
        async with served(folder) as (client, server):
            ready = round(time.perf_counter() - start, 1)
            seconds = [taken for one in conversations async for _, taken in talk(client, one)]
            report("HTTP", seconds, start_s=ready, memory_mb=server.memory_info().rss >> 20)


def same(answer: dict[str, Any], alone: dict[str, Any]) -> bool:
    """Equal, but for rounding in the similarities."""
    scores, wanted = answer["similarities"], alone["similarities"]
    close = all(abs(scores.get(id, np.inf) - score) <= 0.01 for id, score in wanted.items())
    return close and answer | {"similarities": wanted} == alone


async def soak(workdir: Path, conversations: list[Script], duration: float) -> bool:
    """Each client repeats its own conversation, without a pause between turns."""
    seconds: list[float] = []
    faults = {"errors": 0, "different": 0}

    async def repeat(script: Script, alone: list[Any]) -> None:
        while time.monotonic() < end:
            expected = iter(alone)
            try:
                async for answer, taken in talk(client, script):
                    seconds.append(taken)
                    if not same(answer, wanted := next(expected)):
                        faults["different"] += 1
                        print(f"alone: {wanted}\nin company: {answer}", file=sys.stderr)
            except httpx.HTTPError as error:
                faults["errors"] += 1
                print(repr(error), file=sys.stderr)

    async with served(workdir) as (client, server):
        alone = [[answer async for answer, _ in talk(client, one)] for one in conversations]
        start = time.monotonic()
        end, memory = start + duration, []
        clients = asyncio.gather(*map(repeat, conversations, alone))
        while time.monotonic() < end:
            memory.append(server.memory_info().rss >> 20)
            await asyncio.sleep(duration / 300)
        await clients
        rate = round(len(seconds) / (time.monotonic() - start), 1)
    fifths = [int(np.median(part)) for part in np.array_split(memory, 5)]
    passed = not any(faults.values()) and fifths[-1] <= fifths[1] * (1 + LEVEL)
    row = {"conversations": len(conversations), **spread(seconds), "turns_per_s": rate, **faults}
    print(json.dumps(row | {"memory_mb": fifths, "passed": passed}))
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", choices=("latency", "soak"))
    parser.add_argument("workdir", type=Path, metavar="DIR", help="what `jaxdlg shop` wrote")
    parser.add_argument("--products", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--conversations", type=int, help="default: 10, or 32 for the soak")
    parser.add_argument("--seconds", type=float, default=300)
    arguments = parser.parse_args()
    workdir, soaking = arguments.workdir, arguments.work == "soak"
    count = arguments.conversations or (32 if soaking else 10)
    conversations = scripts(Shop(workdir / "catalog"), count)
    if soaking:
        sys.exit(not asyncio.run(soak(workdir, conversations, arguments.seconds)))
    for products in arguments.products:
        asyncio.run(latency(workdir, products, conversations))


if __name__ == "__main__":
    main()
