"""CamRest676 (Wen et al., 2017) in CDNet's split (Raghu et al., 2021), a record for each reply."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

from etils import epath

from jaxdlg.data import files
from jaxdlg.data.corpus import Corpus, Skipped
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Route, Triple, Turn

DOMAIN = "restaurant"
_SPLITS = {"train": "train.json", "dev": "val.json", "test": "test.json"}
_ENTITIES = "entities.json"


def read(folder: epath.PathLike) -> Corpus:
    """Reads CDNet's `CamRest` folder, or the folder that holds it."""
    names = [*_SPLITS.values(), _ENTITIES]
    root = files.find_folder(folder, "CamRest", names, "CDNet's CamRest folder")
    try:
        entities = frozenset(map(str.lower, files.read_json(root / _ENTITIES)["all_entities_list"]))
    except (KeyError, TypeError):
        raise InputError(f"{root / _ENTITIES}: expected words under all_entities_list") from None
    return Corpus(
        fingerprint=files.fingerprint(root / name for name in names),
        dialogs={
            split: [functools.partial(_read_split, root / name)] for split, name in _SPLITS.items()
        },
        intentions={DOMAIN: Route.INTENTION_AWARE},
        entities=entities,
        notice="Replies that are database calls (api_call ...) are trained on and scored.",
    )


def _read_split(path: epath.Path) -> Iterator[Dialog | Skipped]:
    records = files.read_json(path)
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path}: expected a list of records")
    for number, group in itertools.groupby(records, lambda record: record.get("did")):
        try:
            yield _dialog(f"{path.stem}-{number}", list(group))
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            yield Skipped("unreadable dialog", f"{path}, dialog {number}: {error!r}")


def _dialog(name: str, records: list[dict[str, Any]]) -> Dialog:
    """Rows arrive after the `api_call` and give its arguments away, so earlier turns lack them."""
    turns: list[Turn] = []
    rows: list[dict[str, str]] = []
    arrival = 0
    for record in records:
        if record["context"][:-1] != [turn.text for turn in turns]:
            raise ValueError("a record's context is not the records before it")
        if rows and record["kb"] != rows:
            raise ValueError("its rows change after they have arrived")
        if record["kb"] and not rows:
            rows, arrival = record["kb"], len(turns)
        entities = tuple(dict.fromkeys(map(str.lower, record["gold_entities"])))
        turns.append(Turn("user", record["context"][-1], intentions=(DOMAIN,)))
        turns.append(Turn("system", record["output"], entities=entities))
    facts = tuple(Triple(row["name"], key, value) for row in rows for key, value in row.items())
    return Dialog(name, tuple(turns), facts, arrival)
