"""A shop's conversations, around a joined model and a picture encoder of either framework."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from jaxdlg.backbones import pictures
from jaxdlg.backbones.dual_base import DualBase
from jaxdlg.data.shop import Shop
from jaxdlg.errors import InputError
from jaxdlg.shopping import candidates
from jaxdlg.shopping.deciding import decide
from jaxdlg.shopping.finder import Finder
from jaxdlg.shopping.policy import Policy
from jaxdlg.shopping.state import Conversation
from jaxdlg.tasks.joined.layout import View
from jaxdlg.tasks.shop.stages import Stages
from jaxdlg.tasks.shop.turns import Utterance

Photo = bytes | pictures.Source | Image.Image
"""A file's content, its path, or a picture."""


@dataclass(frozen=True)
class Reply:
    """An answer, and why it was given."""

    text: str
    items: list[str]  # A new list, in order; empty if there is none.
    selected: list[str]  # The items meant.
    intentions: list[str]
    facts: list[dict[str, Any]]  # `item`, `key` and `value`, which is None if unknown.
    slots: list[dict[str, str]]  # The limits that hold, as `key` and `value`.
    similarities: dict[str, float]  # Cosines of pictures with the looks asked for.
    views: list[str]  # Items whose other pictures were asked for.


class Heard(NamedTuple):
    """A turn that is fit to be answered."""

    state: Conversation
    utterance: Utterance
    photo: np.ndarray | None


class Seen(NamedTuple):
    """A turn as carryover meets it."""

    states: np.ndarray
    found: list[candidates.Candidate]
    view: View
    cosines: dict[str, float]  # Of the pictures that were compared with its words.


class Clerk:
    """Answers shoppers. One thread at a time may call it."""

    MAX_CHARACTERS = 500

    def __init__(self, shop: Shop, stages: Stages, encoder: Callable[[], DualBase]) -> None:
        """`encoder` gives that of the shop's looks. It is not called before one is needed."""
        self.shop, self._stages, self._encoder = shop, stages, encoder
        wording = stages.wording
        finder = Finder(shop.items, wording.is_word, wording.name)
        self.policy = Policy(
            finder, np.asarray(shop.looks, np.float32), functools.lru_cache(256)(self._phrase)
        )

    def conversation(self) -> Conversation:
        """The state of a new shopper."""
        return Conversation()

    def warm_up(self) -> None:
        """Loads the picture encoders and compiles every shape."""
        self._phrase("red")
        self._encoder().picture(Image.new("RGB", (8, 8)))
        for count in (1, 2):
            self.reply_all([(Conversation(), "hello", None) for _ in range(count)])

    def reply(self, conversation: Conversation, text: str, photo: Photo | None = None) -> Reply:
        """Answers one turn, and moves the conversation on."""
        return self._answer([self.hear(conversation, text, photo)])[0]

    def reply_all(
        self, turns: Sequence[tuple[Conversation, str, Photo | None]]
    ) -> list[Reply | InputError]:
        """Answers a turn of each of several conversations together."""
        heard: list[Heard | InputError] = []
        for turn in turns:
            try:
                heard.append(self.hear(*turn))
            except InputError as error:
                heard.append(error)
        replies = iter(self._answer([turn for turn in heard if isinstance(turn, Heard)]))
        return [next(replies) if isinstance(turn, Heard) else turn for turn in heard]

    def hear(self, state: Conversation, text: str, photo: Photo | None) -> Heard:
        """Checks a turn, cuts its text into pieces and embeds its photo."""
        if not isinstance(text, str):
            raise InputError(f"a message should be text, not a {type(text).__name__}")
        if len(text) > self.MAX_CHARACTERS:
            raise InputError(f"a message may have {self.MAX_CHARACTERS} characters at most")
        text = " ".join(text.encode(errors="replace").decode().split())
        if not text and photo is None:
            raise InputError("the message is empty")
        if unknown := [id for id in state.screen if id not in self.shop.row]:
            raise InputError(f"the conversation was shown {unknown[0]!r}, which the shop lacks")
        looks = None if photo is None else self._encoder().picture(self._decoded(photo))
        state.keep_only(self.shop.row)
        return Heard(state, Utterance(text, self._stages.wording), looks)

    def see(self, turns: Sequence[Heard]) -> list[Seen]:
        """Tags each turn and lists its candidates."""
        read, seen = self._stages.read([turn.utterance.tagged() for turn in turns]), []
        for (state, utterance, photo), (states, tags) in zip(turns, read, strict=True):
            spans, cosines = utterance.spans(tags), {}  # type: ignore[var-annotated]
            similarity = functools.partial(self._similarity, cosines)
            found = candidates.gather(utterance.text, spans, state, self.policy.finder, similarity)
            flags = candidates.situation(state, utterance.text, spans, photo is not None)
            seen.append(Seen(states, found, utterance.view(found, flags), cosines))
        return seen

    def _answer(self, turns: Sequence[Heard]) -> list[Reply]:
        texts, seen = [turn.utterance.tagged() for turn in turns], self.see(turns)
        logits = self._stages.carry(texts, [one.states for one in seen], [one.view for one in seen])
        decisions = [decide(one.found, *pair) for one, pair in zip(seen, logits, strict=True)]
        plans = [
            self.policy.act(turn.state, decided, turn.photo)
            for turn, decided in zip(turns, decisions, strict=True)
        ]
        written = iter(self._stages.write([one for plan in plans for one in plan.sentences]))
        return [
            Reply(
                " ".join(next(written) for _ in plan.sentences),
                list(plan.items),
                list(decided.selected),
                list(decided.intentions),
                plan.facts,
                [{"key": slot.key, "value": slot.value} for slot in turn.state.limits],
                one.cosines | plan.similarities,
                plan.views,
            )
            for turn, decided, plan, one in zip(turns, decisions, plans, seen, strict=True)
        ]

    def _decoded(self, photo: Photo) -> Image.Image:
        if isinstance(photo, Image.Image):
            return pictures.as_shown(photo)
        if isinstance(photo, str | os.PathLike):
            return pictures.load(photo, at_least=2 * self._encoder().side)
        return pictures.decode(photo, "the photo", at_least=2 * self._encoder().side)

    def _similarity(self, noted: dict[str, float], phrase: str, rows: Sequence[int]) -> np.ndarray:
        cosines = self.policy.looks[rows] @ self.policy.embed(phrase)
        noted.update(zip((self.shop.items[row].id for row in rows), cosines.tolist(), strict=True))
        return cosines

    def _phrase(self, phrase: str) -> np.ndarray:
        return self._encoder().texts([phrase], keep=False)[0]
