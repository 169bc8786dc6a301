"""A shop's conversations, around a joined model and a picture encoder of either framework."""

import functools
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
from jaxdlg.tasks.shop.stages import Stages
from jaxdlg.tasks.shop.turns import Utterance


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


class _Turn(NamedTuple):
    state: Conversation
    utterance: Utterance
    photo: np.ndarray | None


class Clerk:
    """Answers shoppers. One thread at a time may call it."""

    MAX_CHARACTERS = 500

    def __init__(self, shop: Shop, stages: Stages, open_encoder: Callable[[str], DualBase]) -> None:
        """`open_encoder` is given the name of the shop's encoder, once one is needed."""
        self.shop, self._stages, self._open_encoder = shop, stages, open_encoder
        wording = stages.wording
        self._finder = Finder(self.shop.items, wording.is_word, wording.name)
        self._looks = np.asarray(self.shop.looks, np.float32)
        self._embed = functools.lru_cache(256)(self._phrase)
        self._policy = Policy(self._finder, self._looks, self._embed)

    def conversation(self) -> Conversation:
        """The state of a new shopper."""
        return Conversation()

    def warm_up(self) -> None:
        """Loads the picture encoders and compiles every shape."""
        self._phrase("red")
        self._encoder.picture(Image.new("RGB", (8, 8)))
        for count in (1, 2):
            self.reply_all([(Conversation(), "hello", None) for _ in range(count)])

    def reply(self, conversation: Conversation, text: str, photo: bytes | None = None) -> Reply:
        """Answers one turn, and moves the conversation on."""
        (reply,) = self.reply_all([(conversation, text, photo)])
        if isinstance(reply, InputError):
            raise reply
        return reply

    def reply_all(
        self, turns: Sequence[tuple[Conversation, str, bytes | None]]
    ) -> list[Reply | InputError]:
        """Answers a turn of each of several conversations together."""
        read = [self._read(*turn) for turn in turns]
        replies = iter(self._answer([turn for turn in read if isinstance(turn, _Turn)]))
        return [next(replies) if isinstance(turn, _Turn) else turn for turn in read]

    def _read(self, state: Conversation, text: str, photo: bytes | None) -> _Turn | InputError:
        if len(text) > self.MAX_CHARACTERS:
            return InputError(f"a message may have {self.MAX_CHARACTERS} characters at most")
        text = " ".join(text.encode(errors="replace").decode().split())
        if not text and photo is None:
            return InputError("the message is empty")
        looks = None
        if photo is not None:
            try:
                picture = pictures.decode(photo, "the photo", at_least=2 * self._encoder.side)
            except InputError as error:
                return error
            looks = self._encoder.picture(picture)
        return _Turn(state, Utterance(text, self._stages.wording), looks)

    def _answer(self, turns: Sequence[_Turn]) -> list[Reply]:
        texts = [turn.utterance.tagged() for turn in turns]
        read = self._stages.read(texts)
        found, views, compared = [], [], []
        for (state, utterance, photo), (_, tags) in zip(turns, read, strict=True):
            spans, cosines = utterance.spans(tags), {}  # type: ignore[var-annotated]
            similarity = functools.partial(self._similarity, cosines)
            found.append(candidates.gather(utterance.text, spans, state, self._finder, similarity))
            flags = candidates.situation(state, utterance.text, spans, photo is not None)
            views.append(utterance.view(found[-1], flags))
            compared.append(cosines)
        logits = self._stages.carry(texts, [states for states, _ in read], views)
        decisions = [decide(some, *pair) for some, pair in zip(found, logits, strict=True)]
        plans = [
            self._policy.act(turn.state, decided, turn.photo)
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
                cosines | plan.similarities,
                plan.views,
            )
            for turn, decided, plan, cosines in zip(turns, decisions, plans, compared, strict=True)
        ]

    def _similarity(self, noted: dict[str, float], phrase: str, rows: Sequence[int]) -> np.ndarray:
        cosines = self._looks[rows] @ self._embed(phrase)
        noted.update(zip((self.shop.items[row].id for row in rows), cosines.tolist(), strict=True))
        return cosines

    def _phrase(self, phrase: str) -> np.ndarray:
        return self._encoder.texts([phrase], keep=False)[0]

    @functools.cached_property
    def _encoder(self) -> DualBase:
        return self._open_encoder(self.shop.encoder)
