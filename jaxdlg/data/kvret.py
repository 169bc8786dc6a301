"""KVRET, the Stanford in-car dialogs (Eric et al., 2017), in GLMP's text form."""

import ast
import functools
import itertools
from collections.abc import Iterator

from etils import epath

from jaxdlg.data import files
from jaxdlg.data.corpus import Corpus, Skipped
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Route, Triple, Turn

DOMAINS = ("navigate", "schedule", "weather")
_SPLITS = {"train": "train.txt", "dev": "dev.txt", "test": "test.txt"}
_ENTITIES = "kvret_entities.json"


def read(folder: epath.PathLike) -> Corpus:
    """Reads GLMP's `KVR` folder, or the folder that holds it."""
    names = [*_SPLITS.values(), _ENTITIES]
    root = files.find_folder(folder, "KVR", names, "GLMP's KVR folder")
    return Corpus(
        fingerprint=files.fingerprint(root / name for name in names),
        dialogs={
            split: [functools.partial(_read_split, root / name)] for split, name in _SPLITS.items()
        },
        intentions=dict.fromkeys(DOMAINS, Route.INTENTION_AWARE),
        entities=_read_entities(root / _ENTITIES),
    )


def _read_entities(path: epath.Path) -> frozenset[str]:
    lists = files.read_json(path)
    try:
        return frozenset(
            value.lower().replace(" ", "_")
            for entry in itertools.chain.from_iterable(lists.values())
            for value in (entry.values() if isinstance(entry, dict) else [entry])
        )
    except (AttributeError, TypeError):
        raise InputError(f"{path}: expected lists of entities by kind") from None


def _read_split(path: epath.Path) -> Iterator[Dialog | Skipped]:
    blocks: list[list[tuple[int, str]]] = []
    for number, line in enumerate(files.read_lines(path), start=1):
        if line.strip():
            if line.startswith("#") or not blocks:
                blocks.append([])
            blocks[-1].append((number, line))
    for index, block in enumerate(blocks):
        yield _dialog(f"{path.stem}-{index}", block, path)


def _dialog(name: str, lines: list[tuple[int, str]], path: epath.Path) -> Dialog | Skipped:
    (start, heading), *body = lines
    domain = heading.strip("# ")
    if domain not in DOMAINS:
        return Skipped("unreadable dialog", f"{path}, line {start}: unknown domain {heading!r:.40}")
    rows, turns = [], []
    for number, line in body:
        mark, _, rest = line.partition(" ")
        try:
            if mark == "0":
                head, *key, value = rest.split()
                rows.append(Triple(head, " ".join(key), value))
            else:
                question, reply, gold = rest.split("\t")
                entities = tuple(dict.fromkeys(map(str.lower, ast.literal_eval(gold))))
                turns.append(Turn("user", question.strip(), intentions=(domain,)))
                turns.append(Turn("system", reply.strip(), entities=entities))
        except (ValueError, SyntaxError, TypeError):
            return Skipped("unreadable dialog", f"{path}, line {number}: neither fact nor exchange")
    if not turns:
        return Skipped("dialog without turns", f"{path}, line {start}")
    return Dialog(name, tuple(turns), tuple(map(_forward, rows)))


def _forward(fact: Triple) -> Triple:
    """Restates GLMP's inverse line, "2_miles no_traffic home poi X", as (X, poi, X).

    Its other words are all facts of X already, but no other line has the name X as its value.
    """
    return Triple(fact.tail, "poi", fact.tail) if fact.relation.endswith(" poi") else fact
