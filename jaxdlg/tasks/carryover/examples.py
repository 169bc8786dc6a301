"""Lays examples out in packs: all their candidates in one row."""

import functools
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxdlg.data.carryover.screens import item_name
from jaxdlg.tasks.base import Pack
from jaxdlg.tasks.carryover import encoding
from jaxdlg.tasks.carryover.encoding import BAG, FEATURES, TAGGED, Encoder, Example
from jaxdlg.tasks.carryover.lexicon import UNKNOWN, Lexicon
from jaxdlg.tasks.carryover.looks import Looks
from jaxdlg.tasks.draw import Draw


class Examples:
    """A split. A pack holds only the arrays that the config's switches call for."""

    def __init__(
        self, examples: Sequence[Example], encoder: Encoder, lexicon: Lexicon, looks: Looks
    ) -> None:
        self.examples, self._encoder, self._lexicon = examples, encoder, lexicon
        self._model, self._looks = encoder.model, looks
        self.costs = {"candidates": np.array([len(example.labels) for example in examples])}
        if self._model.unfrozen:
            self.costs["items"] = np.array([len(example.case.items) for example in examples])
            self.costs["screens"] = np.sign(self.costs["items"])

    def __len__(self) -> int:
        return len(self.examples)

    def pack(
        self, ids: Int[np.ndarray, " slots"], capacity: Mapping[str, int], draw: Draw | None
    ) -> Pack:
        model, slots, rows = self._model, len(ids), capacity["candidates"]
        width = self._lexicon.width
        pack: dict[str, Any] = {
            "dialog": np.zeros((slots, model.dialog_length), np.int32),
            "intent": np.zeros((slots, BAG), np.int32),
            "support": np.zeros(slots, np.float32),
            "several": np.zeros(slots, bool),
            "words": np.zeros((rows, 2, BAG), np.int32),
            "features": np.zeros((rows, FEATURES), np.float32),
            "labels": np.zeros(rows, bool),
            "segments": np.full(rows, slots, np.int32),
        }
        if model.utterance or model.unfrozen:
            pack["utterance"] = np.zeros((slots, width), np.float32)
        if model.picture or model.unfrozen:
            pack["pictures"] = np.zeros((rows, width), np.float32)
        if sentences := self.examples[0].sentences:
            pack["sentences"] = np.zeros((slots, 2, len(sentences[0])), np.float32)
            pack["meanings"] = np.zeros((rows, 2, len(sentences[0])), np.float32)
        if self._lexicon.keys:
            pack["tagged"], pack["tags"] = np.zeros((2, slots, TAGGED), np.int32)
            pack["intentions"] = np.zeros((slots, len(self._lexicon.intentions) or 1), bool)
        starts, end = {}, 0
        for slot in np.flatnonzero(ids >= 0).tolist():
            example = self.examples[ids[slot]]
            starts[slot], end = end, end + len(example.labels)
            self._place(pack, example, slot, slice(starts[slot], end))
            if draw:
                rng = draw.rng(ids[slot])
                tagged = [pack["tagged"][slot]] if "tagged" in pack else []
                for words in (pack["dialog"][slot], pack["words"][starts[slot] : end], *tagged):
                    words[(words > 0) & (rng.random(words.shape) < model.word_dropout)] = UNKNOWN
        if model.unfrozen:
            pack["tuned"] = self._states(ids, starts, capacity)
        return pack

    def _place(self, pack: Pack, example: Example, slot: int, rows: slice) -> None:
        for name in ("dialog", "intent", "support", "several"):
            pack[name][slot] = getattr(example, name)
        for name in ("words", "features", "labels"):
            pack[name][rows] = getattr(example, name)
        pack["segments"][rows] = slot
        if "utterance" in pack and example.utterance is not None:
            pack["utterance"][slot] = example.utterance
        for row, picture in enumerate(example.pictures, rows.start + len(example.case.slots)):
            if picture is not None:
                pack["pictures"][row] = picture
        if example.sentences:
            pack["sentences"][slot] = example.sentences
        if example.meanings:
            pack["meanings"][rows.start : rows.start + len(example.meanings)] = example.meanings
        turn = example.case.turns[-1]
        if "tagged" in pack and (turn.slots or turn.intentions):
            pack["tagged"][slot] = self._lexicon.ids(encoding.tagger_tokens(turn.text), TAGGED)
            pack["tags"][slot] = encoding.tags(turn, self._lexicon.keys)
            pack["intentions"][slot] = [i in turn.intentions for i in self._lexicon.intentions] or 0

    @functools.cached_property
    def _text_states(self) -> tuple[dict[str, int], np.ndarray, np.ndarray]:
        phrases = ["", *{example.phrase: None for example in self.examples if example.phrase}]
        dual, keep = self._encoder.dual, len(self.examples) > 1  # One alone is a user's.
        states = dual.texts(phrases, self._model.unfrozen, keep)
        return {phrase: row for row, phrase in enumerate(phrases)}, states, dual.tokens(phrases)

    def _states(
        self, ids: np.ndarray, starts: Mapping[int, int], capacity: Mapping[str, int]
    ) -> Pack:
        """What enters the unfrozen layers, with the row or slot that each belongs to."""
        numbers, text_states, tokens = self._text_states
        screens, items = max(1, capacity["screens"]), max(1, capacity["items"])
        shape = self._encoder.dual.windows.shape[1], self._encoder.dual.picture_width
        tuned: dict[str, np.ndarray] = {
            "slots": np.full(screens, len(ids), np.int32),
            "targets": np.zeros(screens, np.int32),
            "names": np.full(screens, -1, np.int32),
            "rows": np.full(items, capacity["candidates"], np.int32),
            "picture_states": np.zeros((items, *shape), np.float16),
            "frozen": np.zeros((items, self._lexicon.width), np.float32),
        }
        texts: list[int] = []
        place = 0
        for slot, start in starts.items():
            example = self.examples[ids[slot]]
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
