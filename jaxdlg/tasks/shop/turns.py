"""A shopper's turn as the joined model's input, and the tagger's output as spans."""

from collections.abc import Sequence

import numpy as np

from jaxdlg.shopping import candidates
from jaxdlg.shopping.mentions import TAGS, Span
from jaxdlg.shopping.policy import TEMPLATES, Sentence
from jaxdlg.shopping.words import words
from jaxdlg.tasks.joined.layout import Clause, Fact, Layout, Text, View
from jaxdlg.tasks.joined.wording import Wording

MAX_TOKENS = 160
REPLY_LENGTH = 20
_RELATIONS = ("item", "attribute", "value", "wish", "order")


def shop_layout(wording: Wording) -> Layout:
    """The layout of a shop's packs."""
    return Layout(wording, len(candidates.FEATURES), candidates.SITUATION, len(_RELATIONS))


class Utterance:
    """A turn cut into word pieces."""

    def __init__(self, text: str, wording: Wording) -> None:
        pieces = wording.pieces(text)
        self.text = text
        self.ids = [wording.start, *pieces.ids[: MAX_TOKENS - 2], wording.end]
        self.offsets = [(0, 0), *pieces.offsets[: MAX_TOKENS - 2], (0, 0)]

    def tokens(self, start: int, end: int) -> list[int]:
        """The pieces within some characters."""
        return [at for at, (a, b) in enumerate(self.offsets) if a < end and start < b]

    def tagged(self, spans: Sequence[Span] = ()) -> Text:
        """The model's text."""
        tags = [0] * len(self.ids)
        for span in spans:
            for token in self.tokens(span.start, span.end):
                tags[token] = TAGS.index(span.key)
        return Text(self.ids, [0] * len(tags), tags)

    def spans(self, logits: np.ndarray) -> list[Span]:
        """Runs of words with one tag. A word has the tag that its pieces favour on average."""
        found: list[Span] = []
        last = ""
        for _, start, end in words(self.text):
            tokens = self.tokens(start, end)
            tag = TAGS[logits[tokens].mean(0).argmax()] if tokens else ""
            if tag and tag == last and "," not in self.text[found[-1].end : start]:
                found[-1] = found[-1]._replace(end=end)
            elif tag:
                found.append(Span(tag, start, end))
            last = tag
        return found

    def view(self, found: Sequence[candidates.Candidate], situation: np.ndarray) -> View:
        """The model's candidates."""
        links = [
            (row, token)
            for row, one in enumerate(found)
            if one.end
            for token in self.tokens(one.start, one.end)
        ]
        return View([one.name for one in found], candidates.feature_table(found), links, situation)


def clause(sentence: Sentence) -> Clause:
    """A sentence's memory. The decoder is told each value's role, and need not read it."""
    facts = [
        Fact(relation, relation, features=[relation == name for name in _RELATIONS])
        for relation in sentence.facts
    ]
    return Clause(list(TEMPLATES).index(sentence.act), facts)
