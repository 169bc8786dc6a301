"""Marked-up text from the simulator, as a hurried shopper would type it."""

import random
import re

from jaxdlg.shopping.mentions import Span

_MARK = re.compile("\x01([^\x02]*)\x02([^\x03]*)\x03")
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")


def marked(key: str, text: str) -> str:
    """Text that `typed` will report as a span."""
    text = " ".join(re.sub("[\x01-\x03]", "", text).split())
    return f"\x01{key}\x02{text}\x03"


def marked_parts(text: str) -> list[str]:
    """The words inside the marks."""
    return [part for _, part in _MARK.findall(text)]


def _slip(word: str, rng: random.Random) -> str:
    at = rng.randrange(1, len(word) - 1)
    return rng.choice(
        [
            word[:at] + word[at + 1 :],
            word[:at] + word[at + 1] + word[at] + word[at + 2 :],
            word[:at] + word[at] + word[at:],
            word[:at] + rng.choice("aeiourstn") + word[at + 1 :],
            word[:-1],
        ]
    )


def typed(text: str, rng: random.Random) -> tuple[str, list[Span]]:
    """The text with some typos and without its marks, and where the marked parts now are."""
    rate, apostrophes = rng.choice((0, 0, 0.03, 0.15)), rng.random() < 0.5
    pieces = _MARK.split(re.sub(r" (?=[?,.!])", "", " ".join(text.split())))
    result, spans = "", []
    for index, piece in enumerate(pieces):
        if index % 3 != 1:
            piece = _LONG_WORD.sub(
                lambda m: _slip(m[0], rng) if rng.random() < rate else m[0], piece
            )
            piece = piece if apostrophes else piece.replace("'", "")
            if index % 3 == 2:
                spans.append(Span(pieces[index - 1], len(result), len(result) + len(piece)))
            result += piece
    return result, spans
