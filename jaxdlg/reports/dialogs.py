"""The report's sections on replies."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from etils import epath

from jaxdlg.reports.rendering import templates


class Said(NamedTuple):
    """A turn. A picture that is not on hand is None."""

    speaker: str
    text: str
    pictures: Sequence[epath.Path | None] = ()


class Sample(NamedTuple):
    """An example with the model's answer, and each hop's strongest triples."""

    context: Sequence[Said]
    reference: Said
    prediction: Mapping[str, Any]
    hops: Sequence[Sequence[tuple[str, float]]]


class Alignment(NamedTuple):
    """How much each word attends to each slice of a picture."""

    picture: epath.Path | None
    words: Sequence[str]
    weights: Sequence[Sequence[float]]  # A row a slice, from the top.


def _macros() -> Any:
    return templates.get_template("dialogs.html").module


def samples(examples: Sequence[Sample]) -> str:
    """Dialogs, replies and the memory hops behind them."""
    return str(_macros().samples(examples))


def attention(alignments: Sequence[Alignment]) -> str:
    """Word-to-patch attention, as in UniTranSeR's Figure 4."""
    return str(_macros().attention(alignments)) if alignments else ""


def confusion(names: Sequence[str], pairs: Sequence[tuple[str, str]]) -> str:
    """Counts of (true, predicted) intentions."""
    counts = collections.Counter(pairs)
    rows = [(true, [counts[true, guess] for guess in names]) for true in names]
    return str(_macros().confusion(names, rows)) if pairs else ""
