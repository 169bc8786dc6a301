"""What the parts of a model hand each other, in either framework.

Shapes are those of one pack. In PyTorch each has a leading axis of packs.
"""

from typing import NamedTuple

from jaxtyping import Bool, Float, Int

from jaxdlg.models.inputs import Data


class Memory(NamedTuple):
    """Embedded triples."""

    keys: Float[Data, "triples width"]
    values: Float[Data, "triples width"]


class Reading(NamedTuple):
    """What the hops over a memory found."""

    value: Float[Data, "queries width"]  # V_T, summed over hops.
    query: Float[Data, "queries width"]  # For the hop after the last.
    weights: Float[Data, "queries hops triples"]


class Encoded(NamedTuple):
    """H of UniTranSeR's Eq. 2, by part."""

    cls: Float[Data, "utterances width"]
    words: Float[Data, "words width"]
    patches: Float[Data, "pictures slices width"]


class Grounds(NamedTuple):
    """What carryover hands the joined model's decoder."""

    query: Float[Data, "examples width"]
    words: Float[Data, "tokens width"]
    word_owner: Int[Data, " tokens"]
    candidates: Float[Data, "candidates width"]
    carried: Float[Data, " candidates"]  # Logits.


class Plan(NamedTuple):
    """What is decided before a reply's first word."""

    logits: Float[Data, " facts"]  # Whether the reply states each fact.
    notes: Float[Data, "facts width"]  # What the decoder is told while a fact is still due.
    sources: Float[Data, "facts facts"]  # From a value to the facts that it was likely taken from.
    same_value: Float[Data, "facts facts"]
    same_part: Float[Data, "2 facts facts"]  # The candidate, and the cell.


class Source(NamedTuple):
    """All that stays the same while the clauses are written."""

    condition: Float[Data, "clauses width"]
    memory: Memory
    pointers: Float[Data, "facts width"]
    allowed: Bool[Data, "clauses facts"]
    groups: Float[Data, "facts facts"]  # From each fact to the first with its value.
    copies: Float[Data, "facts width"]  # The input that follows a copy.
    words: list[Memory]  # The dialog, for each layer; empty without grounds.
    words_allowed: Bool[Data, "clauses tokens"] | None
    plan: Plan | None
