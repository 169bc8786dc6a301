"""The arrays that the joined model reads: one pack, in which an `owner` of -1 is padding."""

from typing import NamedTuple

from jaxtyping import Bool, Float, Int

from jaxdlg.models.inputs import Data, Replies

AGES = 8


class Tokens(NamedTuple):
    """The examples' text: [CLS], the history, then the user's turn."""

    vectors: Float[Data, "tokens encoder"]  # Word plus position.
    age: Int[Data, " tokens"]  # How many utterances ago.
    owner: Int[Data, " tokens"]


class Candidates(NamedTuple):
    """Slots and items that may be in play."""

    names: Float[Data, "candidates encoder"]
    features: Float[Data, "candidates features"]
    links: Bool[Data, "candidates tokens"]  # The words that name each.
    owner: Int[Data, " candidates"]


class Scene(NamedTuple):
    """All that carryover sees beside the text."""

    candidates: Candidates
    situation: Float[Data, "examples features"]


class Clauses(NamedTuple):
    """The sentences to be written, and the facts that each may state."""

    act: Int[Data, " clauses"]
    example: Int[Data, " clauses"]
    relations: Float[Data, "facts encoder"]
    values: Float[Data, "facts encoder"]
    features: Float[Data, "facts features"]
    head: Int[Data, " facts"]  # The candidate that the fact is about.
    cell: Int[Data, " facts"]  # The first fact about the same part of that candidate.
    first: Int[Data, " facts"]  # The clause's first fact with the same value.
    owner: Int[Data, " facts"]


class Labels(NamedTuple):
    """What training adds. A label of -1 is not learnt from."""

    tags: Int[Data, " tokens"]
    intentions: Int[Data, "examples intentions"]
    carried: Int[Data, " candidates"]
    stated: Int[Data, " facts"]
    replies: Replies
