"""A system turn as the joined model's example.

The candidates are the rows of the dialog's facts, and the known values that have been said. Both
kinds give facts to copy from.
"""

import collections
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxdlg.data.knowledge import by_head
from jaxdlg.models.joined import AGES
from jaxdlg.record import Dialog
from jaxdlg.tasks.joined.layout import Clause, Example, Fact, Layout, Text, View
from jaxdlg.tasks.joined.wording import Wording

_HEARD = 4  # Flags: in the last user turn, an earlier one, the last system turn, an earlier one.
_CANDIDATE_FEATURES = 2 + 3 * _HEARD + 3
_FACT_FEATURES = 1 + 3 * _HEARD + 2
_LONGEST_VALUE = 6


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
    past = dialog.before(turn)
    values = fact_values(past).union(entities)
    history, extremes = _history(past, values, wording, most_tokens), _extremes(past)
    names, features, links, facts, owned = (
        ["nothing"],
        [np.zeros(_CANDIDATE_FEATURES)],
        [],
        [],
        [[""]],
    )
    rows = by_head(past.facts)
    matches = [history.flags({tail.lower() for _, tail in row.facts}) for row in rows]
    most_matches = np.max(matches, axis=0) if rows else 0
    for row, matched in zip(rows, matches, strict=True):
        head, tails = row.name.lower(), [tail.lower() for _, tail in row.facts]
        named, best = history.flags([head]), (matched == most_matches) & (matched > 0)
        least = [extremes.get(pair, (False, False)) for pair in row.facts]
        rank = [*np.mean(least, axis=0), 1 / len(rows)]
        links += [(len(names), at) for p in {head, *tails} for at in history.tokens.get(p, ())]
        for (relation, _), tail, extreme in zip(row.facts, tails, least, strict=True):
            asked = history.flags(relation.lower().split())
            flags = np.concatenate([[0], history.flags([tail]), asked, named, extreme])
            facts.append(Fact(relation, tail, len(names), flags.astype(np.float16)))
        names.append(" ".join([head, *tails[:8]]))
        features.append(np.concatenate([[1, 0], named, np.log1p(matched), best, rank]))
        owned.append([head, *tails])
    for phrase in (phrase for phrase in history.heard if phrase in values):
        heard = history.flags([phrase])
        links += [(len(names), at) for at in history.tokens[phrase]]
        flags = np.concatenate([[1], heard, np.zeros(_FACT_FEATURES - 1 - _HEARD)])
        facts.append(Fact("said", phrase, len(names), flags.astype(np.float16)))
        names.append(phrase)
        features.append(np.concatenate([[0, 1], heard, np.zeros(_CANDIDATE_FEATURES - 2 - _HEARD)]))
        owned.append([phrase])

    numbers = {fact.value: number for number, fact in enumerate(facts)}
    reply = list(phrases(dialog.turns[turn].text, numbers))[: most_words - 1]
    stated = np.array([len(set(own) & set(reply)) for own in owned])
    is_row = (np.arange(len(owned)) > 0) & (np.arange(len(owned)) <= len(rows))
    carried = (stated > 0) & (~is_row | (stated == stated[is_row].max(initial=0)))
    labels = next((t.intentions for t in past.turns[::-1] if t.speaker == "user"), ())
    return Example(
        history.text,
        View(names, np.array(features, np.float16), links, np.array([bool(rows)])),
        np.array([name in labels for name in intentions], np.int8),
        carried.astype(np.int8),
        [Clause(0, facts, [numbers.get(word, word) for word in reply])],
    )
