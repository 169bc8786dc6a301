"""What is remembered between turns, and what the model decides in one."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from jaxdlg.record import Slot

INTENTIONS = (
    "greeting",
    "give-criteria",
    "give-description",
    "show-more",
    "show-orientation",
    "show-similar",
    "goes-with",
    "ask-attribute",
    "sort-results",
    "buy",
    "exit",
    "off-topic",
)
SEARCHES = frozenset(("give-criteria", "show-more", "show-similar", "goes-with"))
LIST_LENGTH = 6
LISTS_KEPT = 3
_SEEN_KEPT = 240


@dataclass
class Conversation:
    """One shopper's state. Its size is bounded."""

    lists: tuple[tuple[str, ...], ...] = ()  # The latest first.
    focus: tuple[str, ...] = ()  # The items last meant.
    earlier: tuple[str, ...] = ()  # Those meant before.
    limits: tuple[Slot, ...] = ()
    asks: tuple[str, ...] = ()
    intentions: tuple[str, ...] = ()
    unanswered: bool = False  # The last reply asked which item was meant.
    tied: tuple[str, ...] = ()  # The items that it could have been.
    found_nothing: bool = False
    seen: tuple[str, ...] = ()  # Shown since the search last changed.
    like: np.ndarray | None = None  # The looks that the search is near to.

    @property
    def screen(self) -> tuple[str, ...]:
        """The ids of the list that is on show."""
        return self.lists[0] if self.lists else ()

    def show(self, ids: tuple[str, ...]) -> None:
        """Puts a list on the screen."""
        self.lists = (ids[:LIST_LENGTH], *self.lists)[:LISTS_KEPT]
        self.seen = (*self.seen, *ids)[-_SEEN_KEPT:]
        self.point_at(())

    def keep_only(self, known: Container[str]) -> None:
        """Forgets other ids, and the whole of a list with one, whose places would shift."""
        self.lists = tuple(ids for ids in self.lists if all(id in known for id in ids))
        self.seen = tuple(id for id in self.seen if id in known)

    def point_at(self, ids: tuple[str, ...]) -> None:
        """Moves the focus."""
        if self.focus and self.focus != ids:
            self.earlier = self.focus[:2]
        self.focus = ids[:LIST_LENGTH]


@dataclass(frozen=True)
class Decision:
    """What carryover keeps of a turn's candidates."""

    intentions: tuple[str, ...]
    selected: tuple[str, ...]
    limits: tuple[Slot, ...]
    asks: tuple[str, ...]
    modifiers: tuple[Slot, ...]
    tied: tuple[str, ...] = ()  # Items that a description fits equally.
