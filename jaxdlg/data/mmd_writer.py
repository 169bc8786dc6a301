"""Writes dialogs, products and knowledge in MAGIC's layout of MMD.

What MMD has no field for goes into extra ones, which other readers pass by. `Turn.items`,
`Dialog.facts` and `Item.video` are not written.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from etils import epath

from jaxdlg.data.mmd.dialogs import LABELS
from jaxdlg.data.mmd.fields import VERSION, VERSION_KEY
from jaxdlg.data.mmd.knowledge import CELEBRITIES, STYLE_TIPS
from jaxdlg.data.mmd.layout import SPLIT_FOLDERS
from jaxdlg.data.mmd.pictures import URL_TABLE
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Item, Triple, Turn


def write(
    folder: epath.PathLike,
    splits: Mapping[str, Iterable[Dialog]],
    products: Sequence[Item],
    knowledge: Sequence[Triple],
    *,
    pictures: Mapping[str, Path] | None = None,
) -> None:
    """Fills a new or empty folder. `splits` has the keys train, dev and test.

    Products' pictures keep their names. Those for which `pictures` has a file are copied in.
    """
    root = epath.Path(folder)
    if root.exists() and any(root.iterdir()):
        raise InputError(f"{root} is not empty")
    _write_knowledge(root / "knowledge", knowledge)
    _write_products(root, products, pictures or {})
    for split, dialogs in splits.items():
        target = _made(root / "dialogs" / SPLIT_FOLDERS[split])
        for number, dialog in enumerate(dialogs):
            turns = [_turn(turn) for turn in dialog.turns]
            turns[0]["dialog-id"] = dialog.id
            (target / f"{number:07d}.json").write_text(json.dumps(turns))


def _made(folder: epath.Path) -> epath.Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _turn(turn: Turn) -> dict[str, Any]:
    extras = {
        "intentions": turn.intentions,
        "entities": turn.entities,
        "selected": turn.selected,
        "slots": [(slot.key, slot.value) for slot in turn.slots],
        "carried": [(slot.key, slot.value) for slot in turn.carried],
    }
    unlabelled = "answer" if turn.speaker == "system" else None
    return {
        "speaker": turn.speaker,
        "type": LABELS[turn.intentions[0]] if turn.intentions else unlabelled,
        "utterance": {"nlg": turn.text, "images": turn.images, "false images": turn.negatives},
        VERSION_KEY: VERSION,
    } | {key: value for key, value in extras.items() if value}


def _write_products(
    root: epath.Path, products: Sequence[Item], pictures: Mapping[str, Path]
) -> None:
    records, images = _made(root / "knowledge" / "products"), _made(root / "images")
    file_names: dict[str, str] = {}
    for number, item in enumerate(products):
        stem = f"{number:07d}"
        # MAGIC's reader takes strings only.
        record = dict(item.attributes) | {
            "id": item.id,
            "name": item.title,
            "type": item.type,
            "price": "" if item.price is None else str(item.price),
            "views": json.dumps(item.images),
            "attributes": json.dumps(dict(item.attributes)),
            VERSION_KEY: VERSION,
        }
        (records / f"{stem}.json").write_text(json.dumps(record))
        for view, name in enumerate(item.images):
            if name in pictures and name not in file_names:
                suffix = "".join(PurePath(name).suffix.split())
                file_names[name] = f"{stem}_{view}{suffix}" if view else f"{stem}{suffix}"
                (images / file_names[name]).write_bytes(pictures[name].read_bytes())
    (root / URL_TABLE).write_text("".join(f"{url} {name}\n" for url, name in file_names.items()))


def _write_knowledge(folder: epath.Path, knowledge: Sequence[Triple]) -> None:
    """Strengths fall with position, which keeps the order."""
    tips = []
    tastes: dict[str, dict[str, float]] = defaultdict(dict)
    triples = dict.fromkeys(knowledge)
    for position, triple in enumerate(triples):
        strength = len(triples) - position
        if triple.relation == "match":
            tips.append(f"{triple.head} , {triple.tail} , {strength}\n")
        elif triple.relation == "celebrity":
            tastes[triple.head][triple.tail] = strength / len(triples)
        else:
            raise ValueError(f"MMD's knowledge is match and celebrity triples, not {triple}")
    (_made(folder / "styletip") / STYLE_TIPS).write_text("".join(tips))
    (_made(folder / "celebrity") / CELEBRITIES).write_text(json.dumps(tastes))
