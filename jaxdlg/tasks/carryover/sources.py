"""Reads the corpora that a config names, and turns their dialogs into cases."""

import dataclasses
import logging
from collections.abc import Iterator

from etils import epath
from ml_collections import ConfigDict

from jaxdlg.data import fetch, files
from jaxdlg.data.carryover import candidates, dstc2, screens, sensitive, sgd, simmc2, synthetic
from jaxdlg.data.carryover.candidates import Case
from jaxdlg.data.carryover.corpus import CarryCorpus, SlotMap
from jaxdlg.data.catalog import read_catalog
from jaxdlg.data.sample_shop import sample_shop
from jaxdlg.errors import InputError
from jaxdlg.tasks.carryover.encoding import Encoder

READERS = ("catalog", "screens", "dstc2", "sgd", "simmc2")
_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Cases:
    """Cases by split: `train`, the one to tune on, then those that are only reported."""

    splits: dict[str, list[Case]]
    slot_map: SlotMap
    notice: str
    filtered: int


def load(config: ConfigDict, encoder: Encoder) -> Cases:
    """A joint corpus adds to the first two splits, and is reported apart as `joint_...`."""
    data = config.data
    drops = sensitive.make_filter(data.filter, data.filter_file)
    if data.train_on not in ("both", "joint") or (data.train_on == "joint" and not data.joint_dir):
        raise InputError("data.train_on must be both, or joint if there is a data.joint_dir")
    corpora = [_read(data.reader, data.dir, config, encoder)]
    if data.joint_dir:
        corpora.append(_read(data.joint_reader, data.joint_dir, config, encoder))
    slot_map = next((corpus.slot_map for corpus in corpora if corpus.slot_map), SlotMap())
    if data.slot_map_file:
        slot_map = dataclasses.replace(slot_map, targets=_targets(data.slot_map_file))
    splits, *joint = (dict(_cases(corpus, slot_map)) for corpus in corpora)
    for other in joint:
        for ours, theirs in zip(list(splits)[:2], list(other), strict=False):
            splits[ours] = splits[ours] * (data.train_on == "both") + other.pop(theirs)
        splits |= {f"joint_{name}": cases for name, cases in other.items()}
    kept = [case for case in splits["train"] if not (case.items and drops(case.turns[-1].text))]
    filtered, notices = len(splits["train"]) - len(kept), [c.notice for c in corpora if c.notice]
    if filtered:
        _log.info("Left out %d of %d training phrases about people", filtered, len(splits["train"]))
    splits["train"] = kept
    for name in list(splits)[:2]:
        if not splits[name]:
            raise InputError(f"{data.dir}: too little data; the {name} split has no candidates")
    return Cases({k: v for k, v in splits.items() if v}, slot_map, " ".join(notices), filtered)


def _cases(corpus: CarryCorpus, slot_map: SlotMap) -> Iterator[tuple[str, list[Case]]]:
    for name, dialogs in corpus.splits.items():
        yield name, [c for d in dialogs for c in candidates.cases(d, slot_map, corpus.last_only)]


def _targets(path: str) -> dict[str, list[str]]:
    found = files.read_json(path)
    lists = found.values() if isinstance(found, dict) else [None]
    if not all(isinstance(keys, list) and all(isinstance(k, str) for k in keys) for keys in lists):
        raise InputError(f'{path}: a slot map looks like {{"city": ["destination"]}}')
    return found


def _read(reader: str, place: str, config: ConfigDict, encoder: Encoder) -> CarryCorpus:
    if reader not in READERS:
        raise InputError(f"the reader is {reader!r}, but must be one of: {', '.join(READERS)}")
    if reader == "catalog":
        path = epath.Path(place or sample_shop()).expanduser()
        if path.is_dir() and not (path / "products.csv").exists():
            raise InputError(f"{path} has no products.csv; for screens, use carryover.py:screens")
        catalog = read_catalog(path / "products.csv" if path.is_dir() else path)
        if place:
            _log.info("%s", catalog.summary())
        items, data = fetch.fetch_pictures(catalog.items, per_item=1), config.data
        return synthetic.simulate(items, encoder.dual, data.dialogs, data.top_k, config.seed)
    if not place:
        raise InputError("this config needs its data: give --config.data.dir=FOLDER")
    folder = epath.Path(place).expanduser()
    if reader == "screens":
        names = [place] if folder.exists() else place.split(",")
        return screens.read([epath.Path(name).expanduser() for name in names])
    if reader == "simmc2":
        return simmc2.read(folder, config.data.visual_attributes)
    return (dstc2 if reader == "dstc2" else sgd).read(folder)
