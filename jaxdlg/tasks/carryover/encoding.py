"""From cases to arrays, the same for training and for `Selector`."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxdlg.backbones.dual_base import DualBase
from jaxdlg.backbones.sentences_base import SentencesBase
from jaxdlg.data.carryover.candidates import Case, name
from jaxdlg.data.carryover.corpus import SlotMap
from jaxdlg.lazy import Lazy
from jaxdlg.record import Turn
from jaxdlg.tasks.carryover import item_evidence, slot_evidence
from jaxdlg.tasks.carryover.lexicon import Lexicon, tokens, words
from jaxdlg.tasks.carryover.looks import Looks
from jaxdlg.tasks.carryover.slot_evidence import SlotEvidence, describe, intent_text

BAG = 12  # Words of a candidate or an intent.
TAGGED = 24  # Words of an utterance that the tagger is trained on.
# Columns of a candidate's features.
IS_ITEM, RECENCY = 0, 1
ITEM = slice(2, 2 + len(item_evidence.WEIGHTS))
SLOT = slice(ITEM.stop, ITEM.stop + slot_evidence.SIZE)
FEATURES = SLOT.stop + 3  # The last are cosines of sentence vectors.
Vector = np.ndarray | None
Dual = TypeVar("Dual", bound=DualBase)


@dataclasses.dataclass(frozen=True, slots=True)
class Example:
    """A case's arrays. Candidates are its slots, then its items; vectors are shared, not copied."""

    case: Case
    dialog: Int[np.ndarray, " length"]
    intent: Int[np.ndarray, " words"]
    words: Int[np.ndarray, "candidates 2 words"]
    features: Float[np.ndarray, "candidates features"]
    labels: Bool[np.ndarray, " candidates"]
    phrase: str  # What of the utterance the dual encoder was given.
    utterance: Vector
    pictures: Sequence[Vector]  # Of the items.
    sentences: Sequence[np.ndarray]  # Of the utterance and the intent.
    meanings: Sequence[tuple[np.ndarray, np.ndarray]]  # Of each slot's target and source keys.
    support: float
    several: bool

    def only(self, rows: Int[np.ndarray, " kept"]) -> "Example":
        """The example with some of its candidates, in order."""
        case, count = self.case, len(self.case.slots)
        slots, items = rows[rows < count], rows[rows >= count] - count
        return dataclasses.replace(
            self,
            case=Case(
                case.id, case.turns, [case.slots[i] for i in slots], [case.items[i] for i in items]
            ),
            words=self.words[rows],
            features=self.features[rows],
            labels=self.labels[rows],
            pictures=self.pictures and [self.pictures[i] for i in items],
            meanings=self.meanings and [self.meanings[i] for i in slots],
        )


def dialog_tokens(turns: Sequence[Turn], length: int) -> list[str]:
    """The last `length` tokens, with each turn's speaker before its words."""
    found: list[str] = []
    for turn in reversed(turns):
        found[:0] = [f"<{turn.speaker}>", *tokens(turn.text)]
        if len(found) >= length:
            break
    return found[-length:]


def tags(turn: Turn, keys: Sequence[str]) -> list[int]:
    """For each word, 1 + the number of the key whose value it is part of, or 0."""
    said = words(turn.text)[:TAGGED]
    found = [0] * TAGGED
    for slot in turn.slots:
        value = words(slot.value)
        for start in range(len(said)) if slot.key in keys else ():
            if said[start : start + len(value)] == value:
                found[start : start + len(value)] = [1 + keys.index(slot.key)] * len(value)
    return found


def tagger_tokens(text: str) -> list[str]:
    """One token for each of `words(text)`."""
    return ["".join(tokens(word)) for word in words(text)]


class Encoder(Lazy, Generic[Dual]):
    """Holds the frozen encoders that `config.model` names. They are opened when first needed."""

    def __init__(
        self, model: Any, dual: Callable[[str], Dual], sentences: Callable[[str], SentencesBase]
    ) -> None:
        """`dual` and `sentences` open an encoder by its name, in the framework at hand."""
        self.model, self._plain = model, not model.evidence
        self._open_dual, self._open_sentences = dual, sentences

    @functools.cached_property
    def dual(self) -> Dual:
        return self._open_dual(self.model.encoder)

    @functools.cached_property
    def sentences(self) -> SentencesBase:
        return self._open_sentences(self.model.sentence_encoder)

    def look(self, cases: Sequence[Case], keep: bool = True) -> Looks:
        """Embeds all that the cases show and say."""
        cases = [case for case in cases if case.items and not case.turns[-1].features]
        dual = self.dual if cases and self.model.encoder else None
        looks = Looks(dual, self.model.unfrozen, self.model.crops)
        read = [item_evidence.read(case, self._plain) for case in cases]
        said = (text for reference in read for text in (reference.wanted, reference.unwanted))
        looks.fetch((item for case in cases for item in case.items), said, keep)
        return looks

    def phrase(self, case: Case, looks: Looks) -> tuple[str, Vector]:
        """What the utterance asks of the screen, and its embedding."""
        text = item_evidence.read(case, self._plain).wanted if case.items else ""
        return text, looks.utterance(case.turns[-1], text)

    def all_tokens(self, case: Case, slot_map: SlotMap) -> Iterator[str]:
        yield from dialog_tokens(case.turns, self.model.dialog_length)
        yield from tokens(" ".join(map(name, case.turns[-1].intentions)))
        for bags in self._bags(case, SlotEvidence(case, slot_map)):
            yield from (*bags[0], *bags[1])

    def encode(
        self,
        cases: Sequence[Case],
        lexicon: Lexicon,
        looks: Looks,
        bank: np.ndarray | None,
        keep: bool = True,
    ) -> list[Example]:
        """`looks` comes from `look`. Without `keep`, nothing that was said is cached."""
        vectors: dict[str, np.ndarray] = {}
        if self.model.sentence_encoder and cases:
            descriptions = lexicon.slot_map.descriptions
            said = {case.turns[-1].text for case in cases}
            keys = {k for case in cases for c in case.slots for k in (c.key, c.source.key)}
            written = {describe(key, descriptions) for key in keys}
            written |= {intent_text(case.turns[-1].intentions, descriptions) for case in cases}
            for texts, kept in ((sorted(written), True), (sorted(said), keep)):
                vectors.update(zip(texts, self.sentences.texts(texts, kept), strict=True))
        return [self._example(case, lexicon, looks, bank, vectors) for case in cases]

    def _bags(self, case: Case, evidence: SlotEvidence) -> Iterable[tuple[Sequence[str], ...]]:
        for slot in case.slots:
            source = () if slot.source.key == slot.key else tokens(name(slot.source.key))
            own = (
                *tokens(name(slot.key)),
                *(f"from:{w}" for w in source),
                *tokens(slot.source.value),
            )
            yield own, () if self._plain else evidence.acts(slot)
        for item in case.items:
            yield ("<title>", *tokens(item.title)), ()

    def _example(
        self,
        case: Case,
        lexicon: Lexicon,
        looks: Looks,
        bank: np.ndarray | None,
        vectors: dict[str, np.ndarray],
    ) -> Example:
        turn, slots, length = case.turns[-1], len(case.slots), self.model.dialog_length
        phrase, utterance = self.phrase(case, looks)
        lexicon.check_width(case.id, 0 if utterance is None else len(utterance))
        evidence = SlotEvidence(case, lexicon.slot_map)
        features = np.zeros((slots + len(case.items), FEATURES), np.float32)
        features[slots:, IS_ITEM] = 1
        features[:slots, RECENCY] = [slot_evidence.recency(slot.distance) for slot in case.slots]
        if slots and not self._plain:
            features[:slots, SLOT] = evidence.scalars()
        support, several = 0.0, False
        if case.items:
            reference = item_evidence.read(case, self._plain)
            screen = item_evidence.gather(case, reference, looks, bank, self._plain)
            features[slots:, ITEM], support, several = screen
        sentences, meanings = [], []
        if vectors:
            described = lexicon.slot_map.descriptions
            sentences = [vectors[turn.text], vectors[intent_text(turn.intentions, described)]]
            for row, slot in zip(features, case.slots, strict=False):
                target, source = (
                    vectors[describe(k, described)] for k in (slot.key, slot.source.key)
                )
                meanings.append((target, source))
                row[SLOT.stop :] = target @ source, target @ sentences[0], source @ sentences[0]
            features[:, SLOT.stop :] *= 3
        carried, selected = set(turn.carried), set(turn.selected)
        labels = [c.slot in carried for c in case.slots] + [i.id in selected for i in case.items]
        bags = [[lexicon.ids(bag, BAG) for bag in bags] for bags in self._bags(case, evidence)]
        return Example(
            case=case,
            dialog=np.array(lexicon.ids(dialog_tokens(case.turns, length), length), np.int32),
            intent=np.array(
                lexicon.ids(tokens(" ".join(map(name, turn.intentions))), BAG), np.int32
            ),
            words=np.array(bags, np.int32).reshape(-1, 2, BAG),
            features=features,
            labels=np.array(labels, bool),
            phrase=phrase,
            utterance=utterance,
            pictures=[looks.whole(item, bool(turn.features)) for item in case.items]
            if self.model.picture or self.model.unfrozen
            else (),
            sentences=sentences,
            meanings=meanings,
            support=support,
            several=several,
        )
