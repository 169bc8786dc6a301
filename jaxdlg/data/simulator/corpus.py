"""Simulates a corpus over a catalogue and writes it in MMD's layout."""

import dataclasses
import hashlib
import json
import random
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from jaxdlg import paths
from jaxdlg.data import mmd_writer
from jaxdlg.data.simulator.conversation import Conversation, World
from jaxdlg.data.simulator.grammar import Grammar
from jaxdlg.data.simulator.stock import Stock, value
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Item, Triple

_CELEBRITIES = 12
_LEAST_PRODUCTS = 5


def split_products(items: Sequence[Item], seed: int) -> dict[str, list[Item]]:
    """A fifth of the products for test, a fifth for dev and the rest for training."""
    shuffled = random.Random(seed).sample(list(items), len(items))
    fifth = len(items) // 5
    return {
        "train": shuffled[2 * fifth :],
        "dev": shuffled[fifth : 2 * fifth],
        "test": shuffled[:fifth],
    }


def simulate(
    items: Sequence[Item], dialogs: int, seed: int
) -> tuple[dict[str, Iterator[Dialog]], list[Triple]]:
    """Returns `dialogs` training dialogs, a tenth as many for dev and test, and made-up knowledge.

    Each split shows only its own products and uses only its own phrasings.
    """
    rng = random.Random(seed)
    types = sorted({value(item, "type") for item in items})
    ring = rng.sample(types, len(types))
    matches = dict(zip(ring, ring[1:] + ring[:1], strict=True))
    tastes = {f"cel_{number}": rng.choice(types) for number in range(_CELEBRITIES)}
    knowledge = [Triple(head, "match", tail) for head, tail in matches.items()]
    knowledge += [Triple(head, "celebrity", tail) for head, tail in tastes.items()]
    grammar, products = Grammar("mmd.txt"), split_products(items, seed)

    def play(split: str) -> Iterator[Dialog]:
        own = products[split]
        decoys = own if split == "train" else own + products["train"]
        world = World(split, grammar, Stock(own), Stock(decoys), matches, tastes)
        for number in range(dialogs if split == "train" else max(dialogs // 10, 1)):
            name = f"{split}-{number}"
            yield Dialog(name, Conversation(world, random.Random(f"{seed} {name}")).play())

    return {split: play(split) for split in products}, knowledge


def _identity(items: Sequence[Item], dialogs: int, seed: int) -> str:
    """Pictures count by their place, size and time of change, so none is read."""
    digest = hashlib.sha256(json.dumps([dialogs, seed]).encode())
    for source in ("mmd.txt", "conversation.py", "corpus.py"):
        digest.update(Path(__file__).with_name(source).read_bytes())
    for item in items:
        files = [path.stat() for path in map(Path, item.images) if path.is_file()]
        digest.update(repr([item, [(file.st_size, file.st_mtime_ns) for file in files]]).encode())
    return digest.hexdigest()[:20]


def simulated_folder(items: Sequence[Item], dialogs: int, seed: int, source: str) -> Path:
    """A folder in MMD's layout, made once for these products. `source` names them in errors."""
    items = [item for item in items if item.images]
    if len(items) < _LEAST_PRODUCTS:
        raise InputError(
            f"{source}: MMD's dialogs need {_LEAST_PRODUCTS} products with a picture, "
            f"and this has {len(items)}"
        )
    home = paths.cache_dir("simulated", _identity(items, dialogs, seed))
    with filelock.FileLock(home / "lock"):
        if not (home / "mmd").exists():
            shutil.rmtree(home / "partial", ignore_errors=True)
            named, files = _with_portable_names(items)
            splits, knowledge = simulate(named, dialogs, seed)
            mmd_writer.write(home / "partial", splits, named, knowledge, pictures=files)
            (home / "partial").rename(home / "mmd")
    return home / "mmd"


def _with_portable_names(items: Sequence[Item]) -> tuple[list[Item], dict[str, Path]]:
    """Names pictures by product and view, so that the corpus does not depend on where they lie."""
    named = []
    files: dict[str, Path] = {}
    for number, item in enumerate(items):
        own = {f"{number}_{v}{path.suffix}": path for v, path in enumerate(map(Path, item.images))}
        named.append(dataclasses.replace(item, images=tuple(own)))
        files |= {name: path for name, path in own.items() if path.is_file()}
    return named, files
