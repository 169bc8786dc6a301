"""Prepares a corpus once: vocabulary, picture features, knowledge tables, then the TFDS dataset.

Each stage keeps its jobs' results until all is done, so an interrupted run carries on.
"""

import collections
import dataclasses
import functools
import hashlib
import itertools
import json
import logging
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import safetensors.numpy

from jaxdlg import paths
from jaxdlg.backbones import hub
from jaxdlg.data import jobs, picture_table
from jaxdlg.data.corpus import Corpus, Skipped
from jaxdlg.data.cutting import Cutter, Options, pictures_named
from jaxdlg.data.knowledge import Entity, Knowledge, NameIndex, by_head, hashed, product_entity
from jaxdlg.data.prepared import FORMAT, Prepared, load_array, load_knowledge
from jaxdlg.data.vocabulary import Vocabulary
from jaxdlg.errors import InputError
from jaxdlg.writing import write_whole

log = logging.getLogger(__name__)
Reader = Callable[[], Iterable[Any]]


def prepare(corpus: Corpus, options: Options) -> Prepared:
    """Opens the prepared form of a corpus, making it first if no other process has."""
    identity = json.dumps([FORMAT, corpus.fingerprint, dataclasses.asdict(options)])
    folder = paths.cache_dir("prepared", hashlib.sha256(identity.encode()).hexdigest()[:20])
    with filelock.FileLock(folder / "lock"):
        if not (folder / "about.json").exists():
            log.info("Preparing the data in %s", folder)
            _Preparation(corpus, options, folder).run()
    prepared = Prepared(folder, options)
    for reason, (count, place) in prepared.about["skipped"].items():
        log.warning("Skipped %s: %d%s", reason, count, f" (first: {place})" if place else "")
    if not prepared.about["examples"].get("train"):
        raise InputError("the data has no usable training example")
    return prepared


def _packed(value: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _unpacked(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def _kept(reader: Reader, skipped: list[tuple[str, str]]) -> Iterator[Any]:
    for found in reader():
        if isinstance(found, Skipped):
            skipped.append((found.reason, found.place))
        else:
            yield found


def _survey_dialogs(reader: Reader) -> jobs.Arrays:
    words: collections.Counter[str] = collections.Counter()
    pictures, skipped = set(), []  # type: ignore[var-annotated]
    for dialog in _kept(reader, skipped):
        texts = [turn.text for turn in dialog.turns]
        texts += [f"{fact.head} {fact.relation} {fact.tail}" for fact in dialog.facts]
        words.update(" ".join(texts).lower().split())
        pictures.update(name for turn in dialog.turns for name in pictures_named(turn))
    return {"survey": _packed([words, sorted(pictures), skipped])}


def _survey_products(most: int, reader: Reader) -> jobs.Arrays:
    skipped: list[tuple[str, str]] = []
    items = list(_kept(reader, skipped))
    entities = [product_entity(item, most) for item in items]
    texts = [f"{e.name} {' '.join(key for key, _ in e.facts)}" for e in entities]
    main = [item.images[0] if item.images else "" for item in items]
    return {
        "survey": _packed([collections.Counter(" ".join(texts).split()), main, skipped]),
        "entities": _packed(entities),
        "types": _packed([item.type.lower() for item in items]),
        "ids": _packed([item.id for item in items]),
        "main": hashed(main),
        "views": hashed(name for item in items for name in item.images),
        "view_counts": np.array([len(item.images) for item in items], np.int64),
    }


@functools.lru_cache(maxsize=1)
def _vocabulary(folder: Path) -> Vocabulary:
    return Vocabulary((folder / "tokenizer.json").read_text(encoding="utf-8"))


def _encode_products(folder: Path, job: tuple[int, np.ndarray]) -> jobs.Arrays:
    number, new = job
    survey = safetensors.numpy.load_file(folder / "work" / "products" / f"{number}.safetensors")
    entities = itertools.compress(_unpacked(survey["entities"]), new)
    return Knowledge.encode([Entity(*entity) for entity in entities], _vocabulary(folder))._asdict()


def _cut_dialogs(
    folder: Path, options: Options, intentions: Sequence[str], reader: Reader
) -> jobs.Arrays:
    cutter = Cutter(
        options,
        _vocabulary(folder),
        intentions,
        load_knowledge(folder),
        json.loads((folder / "heads.json").read_bytes()),
        load_array(folder, "products"),
        NameIndex(load_array(folder, "product_of")),
        NameIndex(load_array(folder, "picture_of")),
    )
    counts: collections.Counter[str] = collections.Counter()
    records = [cutter.cut(dialog, counts) for dialog in _kept(reader, [])]
    records = [record for record in records if len(record["examples"])]
    result = {"counts": _packed(+counts)}
    for name in records[0] if records else ():
        result[name] = np.concatenate([record[name] for record in records])
        result[f"{name}.ends"] = np.cumsum([len(record[name]) for record in records])
    return result


class _Preparation:
    def __init__(self, corpus: Corpus, options: Options, folder: Path) -> None:
        self.corpus, self.options, self.folder = corpus, options, folder
        self.work = folder / "work"
        self.skipped: dict[str, list[Any]] = {}

    def skip(self, reason: str, place: str = "", count: int = 1) -> None:
        self.skipped.setdefault(reason, [0, place])[0] += count

    def save(self, name: str, array: np.ndarray) -> None:
        np.save(self.folder / f"{name}.npy", array)

    def products(self) -> Iterator[jobs.Arrays]:
        survey = functools.partial(_survey_products, self.options.facts_per_entity)
        return jobs.run_all(survey, self.corpus.products, self.work / "products")

    def run(self) -> None:
        pieces = hub.file(self.options.tokenizer, "vocab.txt").read_text(encoding="utf-8").split()
        words, pictures = self.survey()
        vocabulary = Vocabulary.cut(pieces, words, self.options.vocab_size)
        write_whole(self.folder / "tokenizer.json", vocabulary.stored.encode())
        found, whole = picture_table.write(
            self.folder, sorted(pictures), self.corpus.pictures, self.options.backbone, self.skip
        )
        del words, pictures
        picture_of = NameIndex.of(hashed(found), np.arange(1, len(found) + 1))
        self.save("picture_of", picture_of.table)
        products = self.write_knowledge(vocabulary, picture_of)
        examples = self.write_dialogs(products)
        about = {
            "format": FORMAT,
            "products": products,
            "examples": examples,
            "whole_pictures": whole,
            "skipped": self.skipped,
        }
        write_whole(self.folder / "about.json", json.dumps(about, indent=1).encode())
        shutil.rmtree(self.work)

    def survey(self) -> tuple[Mapping[str, int], set[str]]:
        """Counts the words of training dialogs and knowledge, and lists all pictures."""
        triples = self.corpus.knowledge
        words = collections.Counter(
            word for t in triples for word in f"{t.head} {t.relation} {t.tail}".lower().split()
        )
        pictures: set[str] = set()
        sources = {"products": self.products()} | {
            split: jobs.run_all(_survey_dialogs, readers, self.work / f"survey {split}")
            for split, readers in self.corpus.dialogs.items()
        }
        for source, parts in sources.items():
            for part in parts:
                counts, names, skipped = _unpacked(part["survey"])
                if source in ("products", "train"):
                    words.update(counts)
                pictures.update(names)
                for reason, place in skipped:
                    self.skip(reason, place)
        return words, pictures - {""}

    def write_knowledge(self, vocabulary: Vocabulary, picture_of: NameIndex) -> int:
        """Entities are numbered: none, the products, then product types and celebrities."""
        ids: dict[str, int] = {}
        new, types, mains, views, owners = [], [""], [np.zeros(1, int)], [hashed([])], [hashed([])]
        for part in self.products():  # MMD may hold a product once for each of its views.
            known = len(ids)
            rows = np.array([ids.setdefault(i, len(ids) + 1) for i in _unpacked(part["ids"])], int)
            new.append(rows > np.maximum.accumulate(np.append(known, rows))[:-1])
            types += itertools.compress(map(sys.intern, _unpacked(part["types"])), new[-1])
            mains.append(picture_of.find(part["main"][new[-1]]))
            views.append(part["views"])
            owners.append(rows.repeat(part["view_counts"]))
        encode = functools.partial(_encode_products, self.folder)
        parts = jobs.run_all(encode, list(enumerate(new)), self.work / "facts")
        others = by_head(self.corpus.knowledge, self.options.facts_per_entity)
        heads = {entity.name.lower(): index for index, entity in enumerate(others, len(ids) + 1)}
        none, last = (Knowledge.encode(some, vocabulary) for some in ([Entity("", [])], others))
        table = Knowledge.join([none, *(Knowledge(**part) for part in parts), last])
        for name, array in table._asdict().items():
            self.save(name, array)
        styles = [heads.get(name, 0) for name in types]
        self.save("products", np.column_stack([np.concatenate(mains), styles]).astype(np.int32))
        self.save("product_of", NameIndex.of(np.concatenate(views), np.concatenate(owners)).table)
        write_whole(self.folder / "heads.json", json.dumps(heads).encode())
        write_whole(self.folder / "product_ids.json", json.dumps(list(ids)).encode())
        return len(ids)

    def write_dialogs(self, products: int) -> dict[str, int]:
        """Builds the dataset, and beside it each example's place and sizes."""
        from jaxdlg.data import builder  # TFDS is slow to import, and workers do not need it.

        intentions = tuple(self.corpus.intentions)
        cut = functools.partial(_cut_dialogs, self.folder, self.options, intentions)

        def parts(split: str) -> Iterator[jobs.Arrays]:
            return jobs.run_all(cut, self.corpus.dialogs[split], self.work / f"cut {split}")

        def records(split: str) -> Iterator[jobs.Arrays]:
            for part in parts(split):
                tables = {
                    name: np.split(part[name], part[f"{name}.ends"][:-1])
                    for name in part
                    if f"{name}.ends" in part
                }
                for record in zip(*tables.values(), strict=True):
                    yield dict(zip(tables, record, strict=True))

        examples = {}
        for split in self.corpus.dialogs:
            sizes, counts, shown = [], [], np.zeros(products + 1, bool)
            for part in parts(split):
                for reason, count in _unpacked(part["counts"]).items():
                    self.skip(reason, count=count)
                if "sizes" in part:
                    sizes.append(part["sizes"])
                    counts.append(np.diff(part["sizes.ends"], prepend=0))
                    shown[part["candidates"][:, 0]] = True
            if sizes:
                self.save(f"{split}.sizes", np.concatenate(sizes))
                self.save(f"{split}.ends", np.concatenate(counts).cumsum())
                self.save(f"{split}.products", np.flatnonzero(shown[1:]).astype(np.int32) + 1)
                examples[split] = sum(map(len, sizes))
        if examples:
            builder.build(self.folder / "tfds", {split: records(split) for split in examples})
        return examples
