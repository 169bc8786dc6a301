"""Cuts a dialog into UniTranSeR's examples: one for each system turn that says or shows something.

Entity 0 and picture 0 mean "none". The entity `~i` is row i of the dialog's own facts.
"""

import collections
import itertools
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxdlg.data.knowledge import Entity, Knowledge, NameIndex, by_head, hashed
from jaxdlg.data.vocabulary import Vocabulary
from jaxdlg.models.inputs import EOS, MAX_RANK, Kind
from jaxdlg.record import Dialog, Turn

NEGATIVES = 4
NEGATIVES_TRIED = 12
_SPEAKERS = {"user": 1, "system": 2}


@dataclass(frozen=True)
class Options:
    """The settings of `config.data` that shape prepared data."""

    tokenizer: str
    vocab_size: int
    backbone: str
    context: int  # Utterances before the reply.
    pictures_per_turn: int  # Each makes an utterance of its own.
    max_words: int
    facts_per_entity: int


class Utterance(NamedTuple):
    """A row of a record's `utterances`."""

    start: int  # In `tokens`.
    end: int
    speaker: int
    product: int
    picture: int
    picture_index: int


class Example(NamedTuple):
    """A row of a record's `examples`."""

    turn: int
    intention: int
    context_start: int  # In `utterances`.
    context_end: int
    reply_start: int  # In `tokens`.
    reply_end: int
    memory_start: int  # In `memory`: entity, picture, rank, a bit for each round linked to it.
    memory_end: int
    shown_start: int  # In `candidates`: entity, picture.
    negatives_start: int
    negatives_end: int


SIZES = ("entities", "triples", "reply", "ranked", "copied", "pair_picture")
"""The first columns of `sizes`. Words, pictures and [KNG] tokens follow for each round."""

Pictured = tuple[int, int]  # Product and picture.


def pictures_named(turn: Turn) -> tuple[str, ...]:
    """The pictures of a turn that an example may need."""
    return turn.images[:MAX_RANK] + turn.negatives[:NEGATIVES_TRIED]


def _phrases(text: str) -> list[str]:
    words = re.findall(r"[\w-]+", text.lower())
    phrases = words + [f"{a} {b}" for a, b in itertools.pairwise(words)]
    return phrases + [phrase[:-1] for phrase in phrases if phrase.endswith("s")]


@dataclass(frozen=True)
class Cutter:
    """Holds what dialogs are looked up in."""

    options: Options
    vocabulary: Vocabulary
    intentions: Sequence[str]
    knowledge: Knowledge
    heads: Mapping[str, int]  # Product types and celebrities.
    products: np.ndarray  # By entity: its main picture and its type's entity.
    product_of: NameIndex
    picture_of: NameIndex

    def cut(self, dialog: Dialog, counts: collections.Counter[str]) -> dict[str, Any]:
        """Returns the dialog's record, and adds what is missing to `counts`."""
        most, turns = self.options.max_words, dialog.turns
        rows = by_head(dialog.facts)
        facts = Knowledge.encode(rows, self.vocabulary)
        pictured = self._look_up(turns)
        tokens: list[int] = []
        utterances: list[Utterance] = []
        named: list[list[int]] = []
        examples, sizes = [], []
        memory: list[list[int]] = []
        candidates: list[Pictured] = []
        screen: list[Pictured] = []
        asked = ""
        texts = self.vocabulary.encode([turn.text for turn in turns])
        for index, (turn, words) in enumerate(zip(turns, texts, strict=True)):
            start, known = len(tokens), rows if index >= dialog.facts_from else []
            tokens += [*words, EOS][:most] if words else []
            shown = [pictured[name] for name in turn.images[:MAX_RANK]]
            usable = [pair for pair in shown if any(pair)]
            counts["pictures shown with neither file nor product"] += len(shown) - len(usable)
            own = turn.intentions[0] if turn.intentions else ""
            if turn.speaker == "user":
                asked = own
            elif utterances and (words or usable):
                label = asked if turns[index - 1].speaker == "user" else own or asked
                first = max(len(utterances) - self.options.context, 0)
                context = utterances[first:]
                reach = self._memory(screen, context, named[first:], len(known))
                wrong = dict.fromkeys(pictured[n] for n in turn.negatives[:NEGATIVES_TRIED])
                negatives = [p for p in wrong if any(p) and usable and p not in usable][:NEGATIVES]
                examples.append(
                    Example(
                        index,
                        self.intentions.index(label) if label in self.intentions else -1,
                        first,
                        len(utterances),
                        start,
                        len(tokens),
                        len(memory),
                        len(memory) + len(reach),
                        len(candidates),
                        len(candidates) + len(usable),
                        len(candidates) + len(usable) + len(negatives),
                    )
                )
                sizes.append(self._sizes(context, reach, facts, len(tokens) - start, bool(usable)))
                memory += reach
                candidates += usable + negatives
            elif turn.speaker == "system":
                counts["system turns with no context or nothing usable"] += 1
            if turn.speaker == "system" and shown and not _are_views(shown, screen):
                screen = shown
            end = start + min(len(words), most)
            for place, pair in enumerate(shown[: self.options.pictures_per_turn] or [(0, 0)]):
                utterances.append(Utterance(start, end, _SPEAKERS[turn.speaker], *pair, place))
                named.append(self._named(turn.text, known))

        def table(values: Sequence[Sequence[int]], width: int) -> np.ndarray:
            return np.array(values, np.int32).reshape(-1, width)

        original = [(t.speaker, t.text, t.images[:MAX_RANK], t.entities) for t in turns]
        values = sorted({fact.tail for fact in dialog.facts})
        return {
            "tokens": np.array(tokens, np.int16),
            "utterances": table(utterances, len(Utterance._fields)),
            "examples": table(examples, len(Example._fields)),
            "memory": table(memory, 4),
            "candidates": table(candidates, 2),
            **facts._asdict(),
            "original": np.frombuffer(json.dumps([dialog.id, original, values]).encode(), np.uint8),
            "sizes": table(sizes, len(SIZES) + 3 * self.options.context),
        }

    def _look_up(self, turns: Sequence[Turn]) -> dict[str, Pictured]:
        names = list({name for turn in turns for name in pictures_named(turn)})
        hashes = hashed(names)
        products, pictures = self.product_of.find(hashes), self.picture_of.find(hashes)
        pictures = np.where(pictures > 0, pictures, self.products[products, 0])
        return dict(zip(names, zip(products.tolist(), pictures.tolist(), strict=True), strict=True))

    def _named(self, text: str, rows: Sequence[Entity]) -> list[int]:
        """The search that equips an utterance with knowledge."""
        phrases = _phrases(text)
        found = list(dict.fromkeys(self.heads[p] for p in phrases if p in self.heads))[:3]
        return found + [
            ~index
            for index, row in enumerate(rows)
            if row.name in phrases or any(tail in phrases for _, tail in row.facts)
        ]

    def _memory(
        self,
        screen: Sequence[Pictured],
        context: Sequence[Utterance],
        named: Sequence[Sequence[int]],
        rows: int,
    ) -> list[list[int]]:
        """The list on the screen, what the context pictures or names, and the dialog's facts."""
        reach: dict[Pictured, list[int]] = {}

        def add(entity: int, picture: int = 0, rank: int = 0, link: int = 0) -> None:
            if entity or picture:
                reach.setdefault((entity, picture), [entity, picture, rank, 0])[3] |= link

        for rank, pair in enumerate(screen, 1):
            add(*pair, rank)
        if screen:
            add(int(self.products[screen[0][0], 1]))
        skipped = self.options.context - len(context)
        for place, (utterance, entities) in enumerate(zip(context, named, strict=True), skipped):
            add(utterance.product, utterance.picture, link=1 << place)
            for entity in (int(self.products[utterance.product, 1]), *entities):
                add(entity, link=1 << place)
        for row in range(rows):
            add(~row)
        return list(reach.values())

    def _sizes(
        self,
        context: Sequence[Utterance],
        reach: Sequence[Sequence[int]],
        facts: Knowledge,
        reply: int,
        ranked: bool,
    ) -> list[int]:
        count = self.options.context
        triples, kinds = 0, [0] * count
        for entity, picture, _, links in reach:
            span = facts.spans[~entity] if entity < 0 else self.knowledge.spans[entity]
            start, end, bits = span.tolist()
            triples += end - start + (picture > 0)
            for place in range(count if links else 0):
                if links >> place & 1:
                    kinds[place] |= bits | (picture > 0) << Kind.PICTURE
        rounds = [0] * 3 * (count - len(context))
        copied, pair_picture = count - 1, 0
        for place, utterance in enumerate(context, count - len(context)):
            words = utterance.end - utterance.start
            rounds += [words, utterance.picture > 0, kinds[place].bit_count()]
            if words and utterance.picture:
                copied, pair_picture = place, utterance.picture
        return [len(reach), triples, reply, ranked, copied, pair_picture, *rounds]


def _are_views(shown: Sequence[Pictured], screen: Sequence[Pictured]) -> bool:
    """Whether the pictures are of one product that is on the screen, whose list then stays."""
    products = {product for product, _ in shown}
    return len(products) == 1 and products <= {product for product, _ in screen if product}
