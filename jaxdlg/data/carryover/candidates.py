"""Candidate generation (the paper's A.1): slots from the slot map, and the on-screen list."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jaxdlg.data.carryover.corpus import SlotMap
from jaxdlg.record import Dialog, Item, Slot, Turn


class Mention(NamedTuple):
    """A slot as one turn gave it."""

    distance: int  # Utterances before the current one.
    slot: Slot


@dataclass(frozen=True, slots=True)
class Candidate:
    """An earlier value, proposed for a key."""

    key: str
    mentions: Sequence[Mention]  # Of one source key and value, the latest first.

    @property
    def slot(self) -> Slot:
        return Slot(self.key, self.source.value)

    @property
    def source(self) -> Slot:
        return self.mentions[0].slot

    @property
    def distance(self) -> int:
        return self.mentions[0].distance


@dataclass(frozen=True, slots=True)
class Case:
    """One joint decision. The last turn is the user's, and holds the labels."""

    id: str
    turns: Sequence[Turn]
    slots: Sequence[Candidate]  # The latest first, and of equally late ones the surest.
    items: Sequence[Item]


def service(key: str) -> str:
    """`Hotels` of `Hotels.city`, and nothing of `city`."""
    return key.rpartition(".")[0]


def name(key: str) -> str:
    """`city` of `Hotels.city`."""
    return key.rpartition(".")[2]


def make_case(label: str, turns: Sequence[Turn], slot_map: SlotMap) -> Case:
    """The candidates at the last of `turns`. The screen is the list that was shown last."""
    mentions: dict[Slot, list[Mention]] = defaultdict(list)
    if turns[-1].wanted or not slot_map.across:
        for distance, turn in enumerate(reversed(turns)):
            if turn.speaker in slot_map.speakers and (distance or not slot_map.across):
                for slot in sorted(turn.slots, key=lambda slot: -slot.score):
                    mentions[slot].append(Mention(distance, slot))
    slots = []
    for slot, found in mentions.items():
        if slot_map.across:
            keys = [key for key in turns[-1].wanted if service(key) != service(slot.key)]
        else:
            keys = [slot.key, *slot_map.targets.get(slot.key, ())]
        slots += [Candidate(key, found) for key in keys]
    items = next((turn.items for turn in reversed(turns) if turn.items), ())
    return Case(label, turns, slots, items)


def cases(dialog: Dialog, slot_map: SlotMap, last_only: bool = False) -> Iterator[Case]:
    """A case for each user turn that has a candidate."""
    for place, turn in enumerate(dialog.turns):
        if turn.speaker == "user" and (not last_only or place == len(dialog.turns) - 1):
            case = make_case(f"{dialog.id}:{place}", dialog.turns[: place + 1], slot_map)
            if case.slots or case.items:
                yield case


def latest(slots: Sequence[Candidate]) -> list[bool]:
    """The simple rule: for each key, the latest value that was given under the same name."""
    first: dict[str, int] = {}
    for place, candidate in enumerate(slots):
        if name(candidate.key) == name(candidate.source.key):
            first.setdefault(candidate.key, place)
    return [first.get(candidate.key) == place for place, candidate in enumerate(slots)]
