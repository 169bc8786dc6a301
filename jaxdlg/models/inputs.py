"""The arrays that UniTranSeR reads: one pack of examples, laid end to end.

An `owner` says which row of the enclosing structure a place belongs to; -1 is padding.
"""

import enum
from typing import Any, NamedTuple, TypeAlias

from jaxtyping import Bool, Float, Int

Data: TypeAlias = Any
"""An array that is NumPy's while it is laid out, and JAX's inside the model."""

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[TXT]", "[IMG]", "[KNG]", "[MASK]", "[URL]", "[EOS]")
PAD, UNK, CLS, TXT, IMG, KNG, MASK, URL, EOS = range(len(SPECIAL_TOKENS))
"""Table 7's tokens, and one that ends a reply."""

SLICES = 4
RELATION_TOKENS, TAIL_TOKENS, NAME_TOKENS = 3, 6, 16
MAX_RANK = 10
PICTURE_SHARE = 0.25
"""Of a head. At full weight, the model learns pictures by heart before it learns attributes."""
SHARPNESS = 4.0
"""Turns cosines of words and patches into attention scores."""


class Kind(enum.IntEnum):
    """Kinds of triple. An utterance has one [KNG] token for each kind that it is linked to."""

    ATTRIBUTE = 0
    MATCH = 1
    CELEBRITY = 2
    PICTURE = 3


class Entities(NamedTuple):
    """Heads of triples: products, product types, celebrities, rows of a table."""

    names: Int[Data, "*entities name"]  # The tokens of its name and values.
    pictures: Float[Data, "*entities features"]  # Mean over slices; zeros without a picture.
    ranks: Int[Data, " *entities"]  # Place in the list on the screen, from 1; else 0.


class Triples(NamedTuple):
    """The knowledge within the examples' reach."""

    entities: Entities
    head: Int[Data, " triples"]
    tokens: Int[Data, "triples relation_and_tail"]
    kind: Int[Data, " triples"]
    owner: Int[Data, " triples"]


class Utterances(NamedTuple):
    """Utterances that are encoded side by side, each with at most one picture."""

    speaker: Int[Data, " utterances"]  # 0 where there is none, 1 user, 2 system.
    words: Int[Data, " words"]
    word_position: Int[Data, " words"]
    word_owner: Int[Data, " words"]
    patches: Float[Data, "pictures slices features"]
    geometry: Float[Data, "pictures slices 4"]  # Picture index, slice index, width, height.
    picture_owner: Int[Data, " pictures"]
    links: Bool[Data, "knowledge triples"]  # The triples behind each [KNG] token.
    link_owner: Int[Data, " knowledge"]


class Context(NamedTuple):
    """All that a prediction may depend on. Row i of each round belongs to example i."""

    rounds: tuple[Utterances, ...]  # Oldest first; short dialogs lack the early ones.
    triples: Triples


class Replies(NamedTuple):
    """Target replies. A place is fed the previous place's target, or [CLS] at position 0."""

    targets: Int[Data, " places"]
    position: Int[Data, " places"]
    owner: Int[Data, " places"]
    guessed: Int[Data, " guesses"]  # Places whose successor is fed the model's guess; or -1.


class Rankings(NamedTuple):
    """For each example that shows pictures, the right candidate followed by wrong ones."""

    candidates: Entities
    present: Bool[Data, "rankings candidates"]
    owner: Int[Data, " rankings"]


class Corrupted(NamedTuple):
    """Masked or mismatched copies of context utterances, and what was done to them."""

    utterances: Utterances
    masked_words: Int[Data, " masks"]  # Places in `words`; or -1.
    true_words: Int[Data, " masks"]
    masked_patches: Bool[Data, "pictures slices"]
    matched: Int[Data, " utterances"]  # 1 true pair, 0 replaced picture, -1 not a pair.
    alignment: Int[Data, "words slices"]  # Table T: 1 pull together, -1 push apart, 0 neither.
    paired_words: Int[Data, " paired"]  # The places in `words` where T is not all 0; or -1.


class Targets(NamedTuple):
    """What training adds to a context."""

    intention: Int[Data, " examples"]  # -1 without a label.
    route: Int[Data, " examples"]
    replies: Replies
    rankings: Rankings
    corrupted: Corrupted
