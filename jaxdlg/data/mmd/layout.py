"""Finds MMD's parts in a folder and cuts them into jobs."""

import functools
import hashlib
from collections import defaultdict

from etils import epath

from jaxdlg.data.corpus import Corpus
from jaxdlg.data.mmd import dialogs, knowledge, listing, products
from jaxdlg.data.mmd.listing import Batch
from jaxdlg.data.mmd.pictures import MmdPictures
from jaxdlg.errors import InputError
from jaxdlg.record import INTENTIONS

SPLIT_FOLDERS = {"train": "train", "dev": "valid", "test": "test"}
_DIALOG_FOLDERS = ("dialogs", "dataset/v1", "v1", "dataset/v2", "v2", "dataset", ".")
_PRODUCT_FOLDERS = ("knowledge/products", "raw_catalog", "public_jsons", "products")


def read(folder: epath.PathLike) -> Corpus:
    """Reads either layout. Where both versions are present it takes v1; name `v2` for that one."""
    given = epath.Path(folder).expanduser()
    if not given.is_dir():
        raise InputError(f"{given} is not a folder")
    if listing.is_local(given):
        given = given.resolve()
    root = given.parent if given.name in ("v1", "v2", "dialogs") else given
    root = root.parent if root != given and root.name == "dataset" else root

    splits, notices = _find_dialogs(given)
    catalogue = [
        batch for name in _PRODUCT_FOLDERS for batch in listing.batches(root / name, ".json")
    ]
    pictures = MmdPictures(root)
    triples, unreadable = knowledge.read(root)
    if not catalogue:
        notices.append("No product files were found, so replies cannot draw on attributes.")
    if pictures.feature_size:
        notices.append(
            "There are no photographs, so each picture's whole-picture features (annoy.ann) "
            "stand for all four of its slices."
        )

    sample = 4096 if listing.is_local(root) else 64
    digests = [listing.digest(group, sample) for group in (*splits.values(), catalogue)]
    fingerprint = hashlib.sha256(b"".join([*digests, pictures.digest(), repr(triples).encode()]))

    categories = frozenset(triple.tail for triple in triples)
    urls = defaultdict(list)
    for url, name in pictures.file_names.items():
        urls[name.rpartition(".")[0]].append(url)
    product_jobs: list[functools.partial] = [
        functools.partial(
            products.read, batch, [urls.get(name[:-5], ()) for name in batch.names], categories
        )
        for batch in catalogue
    ]
    if unreadable:
        product_jobs.append(functools.partial(list, unreadable))
    return Corpus(
        fingerprint=fingerprint.hexdigest()[:16],
        dialogs={
            split: [functools.partial(dialogs.read, batch) for batch in group]
            for split, group in splits.items()
        },
        intentions=INTENTIONS,
        products=product_jobs,
        knowledge=triples,
        pictures=pictures,
        notice=" ".join(notices),
    )


def _find_dialogs(folder: epath.Path) -> tuple[dict[str, list[Batch]], list[str]]:
    parent = next((folder / n for n in _DIALOG_FOLDERS if (folder / n / "train").is_dir()), None)
    if parent is None:
        return _cut(folder)
    splits = {
        split: listing.batches(parent / name, ".json") for split, name in SPLIT_FOLDERS.items()
    }
    if empty := [f"{SPLIT_FOLDERS[split]}/" for split, group in splits.items() if not group]:
        raise InputError(f"{parent} has no dialog files (*.json) in {', '.join(empty)}")
    other = parent.parent / "v2"
    if parent != folder and parent.name == "v1" and other.is_dir():
        return splits, [f"This is MMD v1; for v2, name {other}."]
    return splits, []


def _cut(folder: epath.Path) -> tuple[dict[str, list[Batch]], list[str]]:
    """Splits dialogs that came without a split."""
    found = [
        batch
        for name in ("dialogs", "examples")
        for batch in listing.batches(folder / name, ".json", deep=False)
    ] or listing.batches(folder, ".json", deep=False)
    count = sum(len(batch.names) for batch in found)
    if count < 3:
        raise InputError(
            f"{folder} holds {count or 'no'} MMD dialog files: expected train/, valid/ and test/ "
            "under dialogs/ or dataset/v1/, or at least three *.json dialogs"
        )
    splits: dict[str, list[Batch]] = {split: [] for split in SPLIT_FOLDERS}
    seen = 0
    for parent, names in found:
        chosen = defaultdict(list)
        for index, name in enumerate(names, start=seen):
            chosen[{1: "test", 2: "dev"}.get(index % 10, "train")].append(name)
        for split, part in chosen.items():
            splits[split].append(Batch(parent, part))
        seen += len(names)
    return splits, [
        f"These {count} dialogs come without a split: of every ten files in order of name, "
        "the second is test, the third dev and the rest train."
    ]
