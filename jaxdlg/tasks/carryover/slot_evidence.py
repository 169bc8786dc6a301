"""What the dialog says for and against a slot candidate, as scalars and as a bag of words."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from jaxdlg.data.carryover import candidates
from jaxdlg.data.carryover.candidates import Candidate, Case, name, service
from jaxdlg.data.carryover.corpus import SlotMap
from jaxdlg.record import Slot, Turn
from jaxdlg.tasks.carryover.lexicon import tokens

SIZE = 34  # The first is the simple rule's decision.


def recency(distance: int | None) -> float:
    """1 for now, falling to 0 for never."""
    return 0.0 if distance is None else 2 / (2 + distance)


class SlotEvidence:
    """One case's turns, indexed by what they mention."""

    def __init__(self, case: Case, slot_map: SlotMap) -> None:
        self._case, self._map = case, slot_map
        self._turns = turns = case.turns[::-1]  # By distance.
        self._echoes: dict[Slot, list[int]] = defaultdict(list)  # The system's mentions.
        self._system_last: dict[str, int] = {}
        self._last: dict[str, int] = {}  # By key, and by service.
        self._keys_of: dict[str, set[str]] = defaultdict(set)
        self._rivals: dict[tuple[str, str], list[Candidate]] = defaultdict(list)
        for distance, turn in enumerate(turns):
            for slot in turn.slots:
                self._last.setdefault(slot.key, distance)
                self._last.setdefault(service(slot.key), distance)
                self._keys_of[slot.value].add(slot.key)
                if turn.speaker == "system":
                    self._echoes[slot].append(distance)
                    self._system_last.setdefault(slot.key, distance)
        for candidate in case.slots:
            self._rivals[candidate.key, candidate.source.key].append(candidate)
        self._required = {key for i in turns[0].intentions for key in slot_map.required.get(i, ())}
        self._given = {slot.value for slot in turns[0].slots}

    def scalars(self) -> list[list[float]]:
        """A row of `SIZE` for each candidate."""
        rules = candidates.latest(self._case.slots)
        return [[rule, *self._row(c)] for rule, c in zip(rules, self._case.slots, strict=True)]

    def acts(self, candidate: Candidate) -> list[str]:
        """The intentions around the candidate's last mention, and around the system's last echo."""
        places = {"at": candidate.distance, "before": candidate.distance + 1}
        places["after"] = candidate.distance - 1
        if echoes := self._echoes.get(candidate.source):
            places |= {"echo": echoes[0], "reply": echoes[0] - 1}
        key = name(candidate.source.key)
        return [
            f"{role}:{name(intention).split(' ')[0]}{'!' * (key in intention.split(' '))}"
            for role, distance in places.items()
            if 0 <= distance < len(self._turns)
            for intention in self._turns[distance].intentions[:2]
        ]

    def _row(self, candidate: Candidate) -> list[float]:
        source, distance, turns = candidate.source, candidate.distance, self._turns
        scores = [mention.slot.score for mention in candidate.mentions]
        rivals = self._rivals[candidate.key, source.key]
        others = [rival for rival in rivals[:8] if rival is not candidate]
        later = [rival.source.score for rival in others if rival.distance < distance]
        echoes = self._echoes.get(source, [])
        echo, system = min(echoes, default=None), self._system_last.get(source.key)
        choices = self._map.choices.get(candidate.key, ())
        target_words, source_words = set(tokens(name(candidate.key))), set(tokens(name(source.key)))
        return [
            recency(distance),
            math.log1p(distance) / 2,
            recency(candidate.mentions[-1].distance),
            2 * source.score - 1,
            2 * max(scores) - 1,
            math.log1p(sum(scores)),
            math.log(len(scores)),
            any(turns[mention.distance].speaker == "user" for mention in candidate.mentions),
            _says(turns[distance], source.value),
            _says(turns[0], source.value),
            min(len(tokens(turns[distance].text)), 12) / 6 - 1,
            min(len(turns[distance].slots), 4) / 2,
            math.log(len(rivals)),
            max(later, default=0),
            math.log1p(len(later)),
            max((rival.source.score for rival in others if rival.distance == distance), default=0),
            max((rival.source.score for rival in others if rival.distance > distance), default=0),
            recency(min((rival.distance for rival in others), default=None)),
            recency(echo),
            math.log1p(len(echoes)),
            echo is not None and echo < distance,
            echo is not None and echo == system,
            system is not None and system != echo and system < distance,
            system is not None and system != echo and system > distance,
            self._last[source.key] == distance,
            recency(self._last[service(source.key)]),
            recency(distance - self._last[service(source.key)]),
            math.log(len(self._keys_of[source.value])),
            source.value in self._given,
            candidate.key in self._required,
            bool(choices) * (1 if source.value in choices else -1),
            source.key in self._map.choices,
            len(target_words & source_words) / (len(target_words | source_words) or 1),
        ]


def _says(turn: Turn, value: str) -> bool:
    return value.lower() in turn.text.lower()


def describe(label: str, descriptions: Mapping[str, str]) -> str:
    """A key or an intention in words, for a sentence encoder."""
    return f"{' '.join(tokens(name(label)))}: {descriptions.get(label, '')}"


def intent_text(intentions: Sequence[str], descriptions: Mapping[str, str]) -> str:
    return " ".join(describe(label, descriptions) for label in intentions if label in descriptions)
