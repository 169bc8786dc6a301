"""Lays examples out in packs: all their candidates in one row."""

import functools
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxdlg.data.carryover.screen_fields import item_name
from jaxdlg.models.carryover_inputs import places
from jaxdlg.tasks.carryover import encoding
from jaxdlg.tasks.carryover.encoding import BAG, FEATURES, TAGGED, Encoder, Example
from jaxdlg.tasks.carryover.lexicon import UNKNOWN, Lexicon
from jaxdlg.tasks.carryover.looks import Looks
from jaxdlg.tasks.draw import Draw

Pack = dict[str, Any]
Placed = Sequence[tuple[Example, int, int]]  # With its slot and its first row.


class Examples:
    """A split. A pack holds only the arrays that the config's switches call for."""

    def __init__(
        self, examples: Sequence[Example], encoder: Encoder, lexicon: Lexicon, looks: Looks
    ) -> None:
        self.examples, self._encoder, self._lexicon = examples, encoder, lexicon
        self._model, self._looks = encoder.model, looks
        self.costs = {
            "candidates": np.array([len(example.labels) for example in examples]),
            "dialog": np.array([np.count_nonzero(example.dialog) for example in examples]),
            "bags": np.array([sum(map(np.count_nonzero, (e.words, e.intent))) for e in examples]),
        }
        self._length = int(self.costs["dialog"].max())
        if self._model.unfrozen:
            self.costs["items"] = np.array([len(example.case.items) for example in examples])
            self.costs["screens"] = np.sign(self.costs["items"])
        self._tagging = functools.cache(self._tagger_arrays)

    def __len__(self) -> int:
        return len(self.examples)

    def room(self, candidates: int) -> dict[str, int]:
        """A capacity for any one example with up to so many candidates."""
        words = {"dialog": self._model.dialog_length, "bags": (2 * candidates + 1) * BAG}
        return {"candidates": candidates, "items": candidates, "screens": 1, **words}

    def pack(
        self, ids: Int[np.ndarray, " slots"], capacity: Mapping[str, int], draw: Draw | None
    ) -> Pack:
        model, slots, rows = self._model, len(ids), capacity["candidates"]
        used = np.flatnonzero(ids >= 0)
        examples = [self.examples[number] for number in ids[used].tolist()]
        counts = self.costs["candidates"][ids[used]]
        starts, filled = (np.cumsum(counts) - counts).tolist(), slice(counts.sum())
        pack: Pack = {
            "dialog": np.zeros((slots, model.dialog_length), np.int32),
            "intent": np.zeros((slots, BAG), np.int32),
            "support": np.zeros(slots, np.float32),
            "several": np.zeros(slots, bool),
            "words": np.zeros((rows, 2, BAG), np.int32),
            "features": np.zeros((rows, FEATURES), np.float32),
            "labels": np.zeros(rows, bool),
            "segments": np.full(rows, slots, np.int32),
        }
        if examples:
            for name in ("dialog", "intent", "support", "several"):
                pack[name][used] = [getattr(example, name) for example in examples]
            for name in ("words", "features", "labels"):
                np.concatenate([getattr(e, name) for e in examples], out=pack[name][filled])
            pack["segments"][filled] = np.repeat(used, counts)
        placed = list(zip(examples, used.tolist(), starts, strict=True))
        pack |= self._vectors(placed, slots, rows)
        if self._lexicon.keys:
            pack["tagged"], pack["tags"] = np.zeros((2, slots, TAGGED), np.int32)
            pack["intentions"] = np.zeros((slots, len(self._lexicon.intentions) or 1), bool)
            for slot in used.tolist():
                found = self._tagging(int(ids[slot]))
                pack["tagged"][slot], pack["tags"][slot], pack["intentions"][slot] = found
        if draw and examples:
            rng = draw.rng(ids[used[0]])
            for words in (pack[name] for name in ("dialog", "words", "tagged") if name in pack):
                words[(words > 0) & (rng.random(words.shape) < model.word_dropout)] = UNKNOWN
        if len(self) > 1:  # One alone is a user's, whose length should cause no compilation.
            pack["dialog"] = pack["dialog"][:, : self._length]
        pack["dialog_places"] = places(capacity["dialog"], pack["dialog"])
        pack["bag_places"] = places(capacity["bags"], pack["words"], pack["intent"])
        if model.unfrozen:
            pack["tuned"] = self._states(placed, slots, capacity)
        return pack

    def _vectors(self, placed: Placed, slots: int, rows: int) -> Pack:
        """The frozen encoders' embeddings."""
        model, width, pack = self._model, self._lexicon.width, {}
        if model.utterance or model.unfrozen:
            pack["utterance"] = np.zeros((slots, width), np.float32)
        if model.picture or model.unfrozen:
            pack["pictures"] = np.zeros((rows, width), np.float32)
        if sentences := self.examples[0].sentences:
            pack["sentences"] = np.zeros((slots, 2, len(sentences[0])), np.float32)
            pack["meanings"] = np.zeros((rows, 2, len(sentences[0])), np.float32)
        for example, slot, start in placed if pack else ():
            if "utterance" in pack and example.utterance is not None:
                pack["utterance"][slot] = example.utterance
            for row, picture in enumerate(example.pictures, start + len(example.case.slots)):
                if picture is not None:
                    pack["pictures"][row] = picture
            if example.sentences:
                pack["sentences"][slot] = example.sentences
            if example.meanings:
                pack["meanings"][start : start + len(example.meanings)] = example.meanings
        return pack

    def _tagger_arrays(self, number: int) -> tuple[Any, Any, Any]:
        """An example's words, their keys and its intentions; zeros if it has none to learn."""
        turn, lexicon = self.examples[number].case.turns[-1], self._lexicon
        if not (turn.slots or turn.intentions):
            return 0, 0, False
        words = lexicon.ids(encoding.tagger_tokens(turn.text), TAGGED)
        tags = encoding.tags(turn, lexicon.keys)
        named = [name in turn.intentions for name in lexicon.intentions] or [False]
        return np.array(words, np.int32), np.array(tags, np.int32), np.array(named)

    @functools.cached_property
    def _text_states(self) -> tuple[dict[str, int], np.ndarray, np.ndarray]:
        phrases = ["", *{example.phrase: None for example in self.examples if example.phrase}]
        dual, keep = self._encoder.dual, len(self.examples) > 1  # One alone is a user's.
        states = dual.texts(phrases, self._model.unfrozen, keep)
        return {phrase: row for row, phrase in enumerate(phrases)}, states, dual.tokens(phrases)

    def _states(self, placed: Placed, slots: int, capacity: Mapping[str, int]) -> Pack:
        """What enters the unfrozen layers, with the row or slot that each belongs to."""
        numbers, text_states, tokens = self._text_states
        screens, items = max(1, capacity["screens"]), max(1, capacity["items"])
        shape = self._encoder.dual.windows.shape[1], self._encoder.dual.picture_width
        tuned: dict[str, np.ndarray] = {
            "slots": np.full(screens, slots, np.int32),
            "targets": np.zeros(screens, np.int32),
            "names": np.full(screens, -1, np.int32),
            "rows": np.full(items, capacity["candidates"], np.int32),
            "picture_states": np.zeros((items, *shape), np.float16),
            "frozen": np.zeros((items, self._lexicon.width), np.float32),
        }
        texts: list[int] = []
        place = 0
        for example, slot, start in placed:
            if not example.phrase or example.case.turns[-1].features:
                continue
            screen = len(texts)
            texts.append(numbers[example.phrase])
            tuned["slots"][screen] = slot
            for row, item in enumerate(example.case.items, len(example.case.slots)):
                if states := self._looks.states(item):
                    tuned["picture_states"][place], tuned["frozen"][place] = states
                    tuned["rows"][place], place = start + row, place + 1
                    if example.labels[row]:
                        tuned["targets"][screen] = start + row
                        tuned["names"][screen] = zlib.crc32(ascii(item_name(item)).encode()) >> 1
        texts += [0] * (screens - len(texts))
        return tuned | {"text_states": text_states[texts], "ids": tokens[texts]}
