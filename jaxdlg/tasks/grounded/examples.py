"""A system turn as the joined model's example.

The candidates are the rows of the dialog's facts, and the known values and rare words that have
been said. Both kinds give facts to copy from.
"""

import collections
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxdlg.data.knowledge import by_head
from jaxdlg.errors import InputError
from jaxdlg.models.inputs import UNK
from jaxdlg.models.joined_inputs import AGES
from jaxdlg.record import Dialog
from jaxdlg.tasks.joined.layout import Clause, Example, Fact, Layout, Text, View
from jaxdlg.tasks.joined.wording import Wording

_HEARD = 4  # Flags: in the last user turn, an earlier one, the last system turn, an earlier one.
_CANDIDATE_FEATURES = 2 + 3 * _HEARD + 3
_STATED, _NAMING, _SAID, _RARE = range(_KINDS := 4)
_FACT_FEATURES = _KINDS + 3 * _HEARD + 3
_LONGEST_VALUE = 6
MAX_FACTS = 2000  # Of one dialog. Each fact is compared with every other.


def grounded_layout(wording: Wording) -> Layout:
    """The layout of these packs."""
    return Layout(wording, _CANDIDATE_FEATURES, 1, _FACT_FEATURES)


def phrases(text: str, values: Collection[str]) -> Iterator[str]:
    """A text's lower-case words, with those that spell one of the `values` taken together."""
    words, at = text.lower().split(), 0
    while at < len(words):
        longer = (n for n in range(_LONGEST_VALUE, 1, -1) if " ".join(words[at : at + n]) in values)
        length = next(longer, 1)
        yield " ".join(words[at : at + length])
        at += length


def fact_values(dialog: Dialog) -> set[str]:
    """The values of a dialog's facts."""
    return {fact.tail.lower() for fact in dialog.facts}


class History(NamedTuple):
    """What has been said."""

    text: Text
    tokens: dict[str, list[int]]  # Where each phrase stands.
    heard: dict[str, np.ndarray]

    def flags(self, said: Iterable[str]) -> np.ndarray:
        """How many of some phrases have been heard, in each of the four ways."""
        return sum((self.heard[p] for p in said if p in self.heard), np.zeros(_HEARD))


def _history(dialog: Dialog, values: Collection[str], wording: Wording, most: int) -> History:
    ids: list[int] = []
    ages: list[int] = []
    places = []
    heard: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(_HEARD))
    for age, turn in zip(range(len(dialog.turns) - 1, -1, -1), dialog.turns, strict=True):
        for phrase in phrases(turn.text, values):
            pieces = wording.phrase_ids(phrase)
            places.append((phrase, range(len(ids), len(ids) + len(pieces))))
            heard[phrase][2 * (turn.speaker == "system") + (age > 1)] = 1
            ids += pieces
        ids.append(wording.end)
        ages += [min(age, AGES - 1)] * (len(ids) - len(ages))
    cut = max(len(ids) - most + 1, 0)
    tokens: dict[str, list[int]] = collections.defaultdict(list)
    for phrase, span in places:
        tokens[phrase] += [at - cut + 1 for at in span if at >= cut]
    return History(Text([wording.start, *ids[cut:]], [0, *ages[cut:]]), dict(tokens), dict(heard))


def _extremes(dialog: Dialog) -> dict[tuple[str, str], tuple[bool, bool]]:
    """Whether a value that starts with a number is the least, or greatest, of its relation."""
    numbers: dict[str, dict[str, float]] = collections.defaultdict(dict)
    for fact in dialog.facts:
        if found := re.match(r"\d+(\.\d+)?", fact.tail):
            numbers[fact.relation][fact.tail] = float(found[0])
    return {
        (relation, tail): (number == min(some.values()), number == max(some.values()))
        for relation, some in numbers.items()
        for tail, number in some.items()
    }


def _filled(size: int, *parts: Sequence[float] | np.ndarray) -> np.ndarray:
    """Features laid end to end, and filled up with zeros."""
    flat, filled = np.concatenate(parts), np.zeros(size, np.float16)
    filled[: len(flat)] = flat
    return filled


class _Memory:
    """An example's candidates and facts, as they are added."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.names, self.features = ["nothing"], [np.zeros(_CANDIDATE_FEATURES, np.float16)]
        self.owned: list[set[str]] = [set()]  # The values that each candidate stands for.
        self.links: list[tuple[int, int]] = []
        self.facts: list[Fact] = []

    def candidate(self, name: str, values: Iterable[str], *features: Any) -> None:
        self.owned.append(set(values))
        places = (at for value in self.owned[-1] for at in self.history.tokens.get(value, ()))
        self.links += [(len(self.names), at) for at in places]
        self.names.append(name)
        self.features.append(_filled(_CANDIDATE_FEATURES, *features))

    def fact(self, relation: str, value: str, cell: str, kind: int, *features: Any) -> None:
        """A fact about the latest candidate."""
        flags = _filled(
            _FACT_FEATURES, np.arange(_KINDS) == kind, self.history.flags([value]), *features
        )
        self.facts.append(Fact(relation, value, len(self.names) - 1, flags, cell))


def _add_rows(memory: _Memory, dialog: Dialog, values: Collection[str]) -> int:
    """Adds a candidate for each head of the dialog's facts, and says how many."""
    history, extremes, rows = memory.history, _extremes(dialog), by_head(dialog.facts)
    tails = [[tail.lower() for _, tail in row.facts] for row in rows]
    matches = [history.flags(set(own)) for own in tails]
    most_matches = np.max(matches, axis=0) if rows else 0
    # One step beyond what was said: "today" leads to "monday".
    implied = {
        t
        for r, own in zip(rows, tails, strict=True)
        if r.name.lower() in history.heard
        for t in own
    }
    for row, own, matched in zip(rows, tails, matches, strict=True):
        head = row.name.lower()
        named, best = history.flags([head]), (matched == most_matches) & (matched > 0)
        least = [extremes.get(pair, (False, False)) for pair in row.facts]
        rank = [*np.mean(least, axis=0), 1 / len(rows)]
        name = " ".join([head, *own[:8]])
        memory.candidate(name, [head, *own], [1, 0], named, np.log1p(matched), best, rank)
        cells: dict[str, list[str]] = collections.defaultdict(list)
        for (relation, _), tail, extreme in zip(row.facts, own, least, strict=True):
            words = relation.lower().split()
            cell = next((word for word in words if word in values), "")
            cells[cell].append(tail)
            asked = history.flags(words)
            memory.fact(relation, tail, cell, _STATED, asked, named, [cell in implied], extreme)
        # A value within a relation, like the day of a forecast, is asked for by what it holds.
        for cell, held in cells.items() if named.any() else ():
            if cell:
                found = history.flags(held)
                memory.fact(" ".join(held), cell, cell, _NAMING, found, named, [cell in implied])
    return len(rows)


def example(
    dialog: Dialog,
    turn: int,
    entities: Collection[str],
    intentions: Sequence[str],
    wording: Wording,
    most_tokens: int,
    most_words: int,
) -> Example:
    """The example for `dialog.turns[turn]`, of which only the labels depend on that turn."""
    if (count := len(dialog.facts)) > MAX_FACTS:
        raise InputError(f"dialog {dialog.id!r} has {count:,} facts; the limit is {MAX_FACTS:,}")
    past = dialog.before(turn)
    values = fact_values(past).union(entities)
    history = _history(past, values, wording, most_tokens)
    memory = _Memory(history)
    rows = _add_rows(memory, past, values)
    for phrase, heard in history.heard.items():
        if phrase in values or (history.tokens[phrase] and wording.reply_id(phrase) == UNK):
            memory.candidate(phrase, [phrase], [0, 1], heard, [phrase in values])
            memory.fact("said", phrase, "", _SAID if phrase in values else _RARE)

    numbers = {fact.value: number for number, fact in enumerate(memory.facts)}
    reply = list(phrases(dialog.turns[turn].text, numbers))[: most_words - 1]
    stated = np.array([len(own & set(reply)) for own in memory.owned])
    is_row = (np.arange(len(stated)) > 0) & (np.arange(len(stated)) <= rows)
    carried = (stated > 0) & (~is_row | (stated == stated[is_row].max(initial=0)))
    labels = next((t.intentions for t in past.turns[::-1] if t.speaker == "user"), ())
    return Example(
        history.text,
        View(memory.names, np.array(memory.features), memory.links, np.array([bool(rows)])),
        np.array([name in labels for name in intentions], np.int8),
        carried.astype(np.int8),
        [Clause(0, memory.facts, [numbers.get(word, word) for word in reply])],
    )


def generated_words(dialog: Dialog, turn: int) -> Iterator[str]:
    """The words of a reply that neither the facts nor the history offer for copying."""
    past = dialog.before(turn)
    values = fact_values(past)
    heard = {word for earlier in past.turns for word in earlier.text.lower().split()}
    return (
        w for w in phrases(dialog.turns[turn].text, values) if w not in values and w not in heard
    )


def reply_turns(dialogs: Sequence[Dialog]) -> Iterator[tuple[Dialog, int]]:
    """Each system turn that has text and a turn before it."""
    for dialog in dialogs:
        for index, turn in enumerate(dialog.turns):
            if index and turn.speaker == "system" and turn.text:
                yield dialog, index
