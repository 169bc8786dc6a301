"""A user's own dialogs: train.jsonl, dev.jsonl and test.jsonl, with optional products and facts."""

import dataclasses
import functools
import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from etils import epath

from jaxdlg.data import dialog_lines, fetch, files
from jaxdlg.data.catalog import read_catalog
from jaxdlg.data.corpus import Corpus
from jaxdlg.errors import InputError
from jaxdlg.record import INTENTIONS, Dialog, Item, Route, Triple, Turn

SPLITS = ("train", "dev", "test")
CATALOGUES = tuple(f"products.{suffix}" for suffix in ("csv", "tsv", "jsonl", "xlsx", "xml"))
KNOWLEDGE = "knowledge.jsonl"
_BATCH = 256


@dataclass(frozen=True)
class _Files:
    """Pictures by name."""

    found: Mapping[str, str]
    feature_size = 0

    def path(self, name: str) -> epath.Path | None:
        return epath.Path(self.found[name]) if name in self.found else None

    def features(self, name: str) -> None:
        return None


def read(folder: epath.PathLike) -> Corpus:
    """Checks every line first, so that a bad one stops the job before any work is done.

    Pictures that dialogs or products name by URL are downloaded.
    """
    root = epath.Path(folder).expanduser()
    sources = {split: root / f"{split}.jsonl" for split in SPLITS}
    files.require(root, (path.name for path in sources.values()), "a folder of dialogs")
    catalogue = next((root / name for name in CATALOGUES if (root / name).exists()), None)
    catalog = read_catalog(catalogue) if catalogue else None
    survey = _Survey(root, catalog.items if catalog else [])
    chunks = {split: list(survey.chunks(path)) for split, path in sources.items()}

    products = [survey.named(item) for item in survey.products.values()]
    names = sorted(survey.pictures.union(item.images[0] for item in products))
    places = {name: _place(root, name) for name in names if name not in survey.products}
    local, _ = fetch.fetch(places.values())  # Preparation counts and reports the missing ones.
    found = {name: local[place] for name, place in places.items() if place in local}

    extras = [path for path in (catalogue, root / KNOWLEDGE) if path and path.exists()]
    digest = files.fingerprint([*sources.values(), *extras, *map(epath.Path, found.values())])
    return Corpus(
        fingerprint=hashlib.sha256(repr([digest, *found]).encode()).hexdigest()[:16],
        dialogs={
            split: [
                functools.partial(_read_chunk, lines, survey.aliases(used), survey.labelled)
                for lines, used in parts
            ]
            for split, parts in chunks.items()
        },
        intentions=survey.routes(),
        products=[
            functools.partial(list, products[start : start + _BATCH])
            for start in range(0, len(products), _BATCH)
        ],
        knowledge=_read_knowledge(root / KNOWLEDGE),
        pictures=_Files(found) if names else None,
        notice=catalog.summary() if catalog else "",
    )


def _place(root: epath.Path, name: str) -> str:
    return name if fetch.is_url(name) else os.fspath(root / name)


def _read_knowledge(path: epath.Path) -> list[Triple]:
    lines = enumerate(files.read_lines(path) if path.exists() else (), start=1)
    return [dialog_lines.parse(Triple, line, path, n) for n, line in lines if line.strip()]


def _shown(turn: Turn) -> tuple[str, ...]:
    return turn.images or tuple(item.id for item in turn.items)


def _answered_with_pictures(turns: Sequence[Turn], index: int) -> bool:
    later = (turns[i] for i in range(index + 1, len(turns)))
    return any(map(_shown, itertools.takewhile(lambda turn: turn.speaker == "system", later)))


class _Survey:
    """What one pass over the dialogs learns."""

    def __init__(self, root: epath.Path, products: Iterable[Item]) -> None:
        self.products = {item.id: item for item in products}
        self.pictures: set[str] = set()
        self._root = Path(os.path.realpath(root))
        self._shows: dict[str, bool] = {}  # By intention: whether pictures ever answer it.

    @property
    def labelled(self) -> bool:
        return bool(self._shows)

    def chunks(self, path: epath.Path) -> Iterator[tuple[list[str], set[str]]]:
        """Runs of lines, each with the pictures and products that it names."""
        found = dialog_lines.dialogs(path)
        while run := list(itertools.islice(found, _BATCH)):
            used: set[str] = set()
            for _, _, dialog in run:
                if isinstance(dialog, InputError):
                    raise InputError(f"{dialog} (`jaxdlg check` lists every bad line)")
                self._note(dialog, used)
            self.pictures |= used
            yield [line for _, line, _ in run], used

    def named(self, item: Item) -> Item:
        """Names pictures as dialogs do, from the folder. A product with none goes by its id."""
        names = (
            Path(name).relative_to(self._root).as_posix()
            if Path(name).is_relative_to(self._root)
            else name
            for name in item.images
        )
        return dataclasses.replace(item, images=tuple(names) or (item.id,))

    def aliases(self, names: Iterable[str]) -> dict[str, str]:
        """The main picture for each name that is a product's id."""
        return {n: self.named(self.products[n]).images[0] for n in names if n in self.products}

    def routes(self) -> dict[str, Route]:
        shows = self._shows or {"ask": False, "see": True}
        return {
            name: INTENTIONS.get(name, Route.MULTIMODAL if shows[name] else Route.INTENTION_AWARE)
            for name in sorted(shows)
        }

    def _note(self, dialog: Dialog, used: set[str]) -> None:
        for index, turn in enumerate(dialog.turns):
            used.update(_shown(turn), turn.negatives)
            for item in turn.items:
                self.products.setdefault(item.id, item)
            for name in turn.intentions:
                own = turn.speaker == "system" and bool(_shown(turn))
                shows = own or _answered_with_pictures(dialog.turns, index)
                self._shows[name] = self._shows.get(name, False) or shows


def _read_chunk(
    lines: Sequence[str], aliases: Mapping[str, str], labelled: bool
) -> Iterator[Dialog]:
    for line in lines:
        dialog = dialog_lines.parse(Dialog, line, "", 0)  # The survey has passed it.
        turns = []
        for index, turn in enumerate(dialog.turns):
            intentions = turn.intentions
            if turn.speaker == "user" and not labelled:
                intentions = ("see" if _answered_with_pictures(dialog.turns, index) else "ask",)
            images, negatives = (
                tuple(aliases.get(name, name) for name in names)
                for names in (_shown(turn), turn.negatives)
            )
            turns.append(
                dataclasses.replace(turn, images=images, negatives=negatives, intentions=intentions)
            )
        yield dataclasses.replace(dialog, turns=tuple(turns))
