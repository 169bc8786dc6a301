"""The records that readers write and tasks read."""

import dataclasses
import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Speaker = Literal["user", "system"]


class Route(enum.IntEnum):
    """The three kinds of reply in UniTranSeR's Table 1."""

    GENERAL = 0
    INTENTION_AWARE = 1
    MULTIMODAL = 2


INTENTIONS: Mapping[str, Route] = {
    "greeting": Route.GENERAL,
    "self-info": Route.GENERAL,
    "give-criteria": Route.MULTIMODAL,
    "show-image": Route.MULTIMODAL,
    "give-description": Route.MULTIMODAL,
    "show-more": Route.MULTIMODAL,
    "show-orientation": Route.MULTIMODAL,
    "show-similar": Route.MULTIMODAL,
    "goes-with": Route.INTENTION_AWARE,
    "ask-attribute": Route.INTENTION_AWARE,
    "suited-for": Route.INTENTION_AWARE,
    "celebrity": Route.INTENTION_AWARE,
    "filter-results": Route.MULTIMODAL,
    "sort-results": Route.MULTIMODAL,
    "switch-synset": Route.GENERAL,
    "buy": Route.GENERAL,
    "exit": Route.GENERAL,
}
"""UniTranSeR's Table 1, in its order."""


def written_amount(amount: float) -> str:
    """Money as it is written: 12 or 12.50."""
    return f"{amount:.2f}".removesuffix(".00")


@dataclass(frozen=True, slots=True)
class Item:
    """A product, scene or video. Attribute names are lower-case; `colour` is spelt so."""

    id: str
    title: str = ""
    type: str = ""
    price: float | None = None
    images: tuple[str, ...] = ()  # Paths or URLs, the main picture first.
    attributes: Mapping[str, str] = field(default_factory=dict)
    video: str | None = None
    features: tuple[float, ...] = ()  # The caller's own embedding, in place of the pictures'.

    @property
    def price_text(self) -> str:
        """The price as it is written, or nothing."""
        return "" if self.price is None else written_amount(self.price)


@dataclass(frozen=True, slots=True)
class Slot:
    """A key and the value that a turn gave it."""

    key: str
    value: str
    score: float = field(default=1.0, compare=False)  # The tagger's confidence.


@dataclass(frozen=True, slots=True)
class Triple:
    """A fact. The relations `match` and `celebrity` mark style tips and celebrities' tastes."""

    head: str
    relation: str
    tail: str


@dataclass(frozen=True, slots=True)
class Turn:
    """What one speaker said and showed."""

    speaker: Speaker
    text: str = ""
    images: tuple[str, ...] = ()  # In display order.
    items: tuple[Item, ...] = ()  # The list that this turn puts on the screen.
    slots: tuple[Slot, ...] = ()
    intentions: tuple[str, ...] = ()
    wanted: tuple[str, ...] = ()  # Keys that the turn's intention has yet to fill.
    mentioned: tuple[str, ...] = ()  # Ids of the items that a system turn speaks of, in order.
    features: tuple[float, ...] = ()  # The caller's own embedding of the text.
    # Labels, never model input:
    negatives: tuple[str, ...] = ()  # Pictures that would have been wrong to show.
    entities: tuple[str, ...] = ()  # Knowledge values that the text states.
    selected: tuple[str, ...] = ()  # Ids of the items meant.
    carried: tuple[Slot, ...] = ()  # Slots that hold after this turn.


@dataclass(frozen=True, slots=True)
class Dialog:
    """A conversation, with the facts that hold in it alone."""

    id: str
    turns: tuple[Turn, ...]
    facts: tuple[Triple, ...] = ()
    facts_from: int = 0  # The first turn that may know them, as after a database call.

    def before(self, turn: int) -> "Dialog":
        """The dialog as it stood when `turn` was about to be spoken."""
        facts = self.facts if turn >= self.facts_from else ()
        return dataclasses.replace(self, turns=self.turns[:turn], facts=facts)
