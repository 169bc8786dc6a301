"""A shop's training examples, from conversations that its owner has labelled."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Slot, Turn
from jaxdlg.shopping import candidates
from jaxdlg.shopping.candidates import Candidate
from jaxdlg.shopping.mentions import CENT, PRICES
from jaxdlg.shopping.state import INTENTIONS
from jaxdlg.tasks.joined.layout import Example
from jaxdlg.tasks.shop.clerk import Clerk, Heard

logger = logging.getLogger(__name__)


def replay(dialog: Dialog, clerk: Clerk, name: str, photos: Mapping[str, Any]) -> Iterator[Example]:
    """An example for each user turn, met as if all turns before it had been understood.

    A system turn's `images` or `items` are the list that was shown, in place of the clerk's own.
    A user turn's picture is a name among `photos`, or a path. The tagger and the decoder are not
    taught.
    """
    state = clerk.conversation()
    lists = state.lists
    for number, turn in enumerate(dialog.turns):
        place = f"{name}: turns[{number}]"
        try:
            if turn.speaker == "user":
                lists = state.lists
                photo = photos.get(turn.images[0], turn.images[0]) if turn.images else None
                yield _taught(turn, clerk.hear(state, turn.text, photo), clerk, place)
            elif shown := turn.images or tuple(item.id for item in turn.items):
                if unknown := [id for id in shown if id not in clerk.shop.row]:
                    raise InputError(f"the shop has no product {unknown[0]!r}")
                state.lists = lists
                state.show(shown)
                lists = state.lists
        except InputError as error:
            raise InputError(f"{place}: {error}") from None


def _taught(turn: Turn, heard: Heard, clerk: Clerk, place: str) -> Example:
    if not turn.intentions or not set(turn.intentions) <= set(INTENTIONS):
        raise InputError(f"intentions should be one or more of {', '.join(INTENTIONS)}")
    (seen,) = clerk.see([heard])
    carried = np.zeros(len(seen.found), np.int8)
    for slot in (*(Slot("item", id) for id in turn.selected), *turn.carried):
        rows = _rows(slot, seen.found)
        if not rows and slot.key == "item":
            raise InputError(f"{slot.value!r} is selected, but is in none of the last lists")
        if not rows:
            logger.warning("%s: %s %r is no candidate, so is left out", place, slot.key, slot.value)
        carried[rows] = 1
    intentions = [name for name in INTENTIONS if name in turn.intentions]
    decided = candidates.decision(intentions, seen.found, carried > 0)
    clerk.policy.act(heard.state, decided, heard.photo)
    text = heard.utterance.tagged()._replace(tags=())
    return Example(text, seen.view, np.isin(INTENTIONS, intentions).astype(np.int8), carried, ())


def _rows(slot: Slot, found: Sequence[Candidate]) -> list[int]:
    """The candidates that a label means. "Under 50" may be labelled 50 or 49.99."""

    def means(other: Slot) -> bool:
        if other.key not in PRICES:
            return other.value in (slot.value, slot.value.lower())
        try:
            return abs(float(slot.value) - float(other.value)) < 1.5 * CENT
        except ValueError:
            raise InputError(f"{slot.key} should be a number, not {slot.value!r}") from None

    return [row for row, one in enumerate(found) if one.slot.key == slot.key and means(one.slot)]
