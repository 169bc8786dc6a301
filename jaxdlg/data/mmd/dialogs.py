"""MMD's dialog files, and their labels as UniTranSeR's intentions."""

import functools
from collections.abc import Iterator
from typing import Any

from jaxdlg.data.corpus import Skipped
from jaxdlg.data.mmd import fields, listing
from jaxdlg.record import INTENTIONS, Dialog, Slot, Turn

LABELS = {name: name for name in INTENTIONS} | {
    "self-info": "user-info",
    "show-image": "show_result",
    "show-more": "like_show_result",
    "show-orientation": "show_orientation",
    "show-similar": "show_similar_to",
    "goes-with": "go_with",
    "ask-attribute": "ask_attribute",
    "suited-for": "suited_for",
    "filter-results": "filter_results",
    "sort-results": "sort_results",
    "exit": "exit-message",
}
"""Each intention's label in the files."""

_INTENTION_OF = (
    {label: name for name, label in LABELS.items()}
    | dict.fromkeys(("question", "give-part-criteria"), "give-criteria")
    | {
        f"{opinion}_{which}show_result": "show-more"
        for opinion in ("like", "do_not_like")
        for which in ("", "n_", "earlier_")
    }
)


def read(batch: listing.Batch) -> Iterator[Dialog | Skipped]:
    for path in listing.paths([batch]):
        name = f"{batch.folder.name}/{path.stem}"
        yield fields.parse(path, "dialog", functools.partial(_dialog, name))


def _dialog(name: str, content: Any) -> Dialog:
    if not isinstance(content, list) or not (records := fields.flatten(content)):
        raise ValueError("expected a list of turns")
    turns: list[Turn] = []
    for number, record in enumerate(records, start=1):
        if not isinstance(record, dict) or record.get("speaker") not in ("user", "system"):
            raise ValueError(f"the speaker of turn {number} is neither user nor system")
        turns.append(_turn(record, turns))
    return Dialog(str(records[0].get("dialog-id", name)), tuple(turns))


def _turn(record: dict[str, Any], earlier: list[Turn]) -> Turn:
    """`false nlg` is never read: it is nearly always a copy of the right reply."""
    utterance = record.get("utterance") or {}
    images = tuple(fields.strings(utterance.get("images")))
    wrong = dict.fromkeys(fields.strings(utterance.get("false images")))
    speaker, text = record["speaker"], " ".join(fields.strings(utterance.get("nlg")))
    negatives = tuple([name for name in wrong if name not in images])
    if not fields.has_extras(record):
        intentions = _intentions(record, text, images, earlier)
        return Turn(speaker, text, images, negatives=negatives, intentions=intentions)
    if unknown := set(record.get("intentions", ())) - INTENTIONS.keys():
        raise ValueError(f"unknown intention {unknown.pop()!r} in turn {len(earlier) + 1}")
    return Turn(
        speaker,
        text,
        images,
        negatives=negatives,
        intentions=tuple(record.get("intentions", ())),
        entities=tuple(record.get("entities", ())),
        selected=tuple(record.get("selected", ())),
        slots=tuple(Slot(*pair) for pair in record.get("slots", ())),
        carried=tuple(Slot(*pair) for pair in record.get("carried", ())),
    )


def _intentions(
    record: dict[str, Any], text: str, images: tuple[str, ...], earlier: list[Turn]
) -> tuple[str, ...]:
    label = record.get("question-type") or record.get("type")
    if record["speaker"] == "system":
        if images:
            return ("show-image",)
        if text and earlier and earlier[-1].speaker == "system" and earlier[-1].images:
            return ("give-description",)
        return (label,) if label == "switch-synset" else ()
    if label == "repeat-question":
        return next((past.intentions for past in reversed(earlier) if past.speaker == "user"), ())
    return (_INTENTION_OF[label],) if label in _INTENTION_OF else ()
