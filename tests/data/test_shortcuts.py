"""Quicker ways to the same result, each against the plain way."""

import string

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from jaxdlg.data.vocabulary import Vocabulary
from jaxdlg.shopping.search import first

LETTERS = string.ascii_lowercase + "σς中"
PIECES = [*LETTERS, *(f"##{letter}" for letter in LETTERS), "ab", "##ab"]
VOCABULARY = Vocabulary.cut(PIECES, {"abab": 1, "σς中": 1}, 200)


@given(st.lists(st.text("abAÉΣ中 \t\n\x00\x1c\x85\xa0\u0301?")))
@example(["a" * 50, "ab" * 60, "[PAD] [UNK]"])
def test_remembered_words_give_the_tokenizers_ids(texts):
    plain = [each.ids for each in Tokenizer.from_str(VOCABULARY.stored).encode_batch(texts)]
    assert VOCABULARY.encode(texts) == VOCABULARY.encode(texts) == plain


@given(st.integers(0, 99), st.integers(0, 3000), st.floats(0, 1), st.integers(1, 12))
@example(0, 3000, 0.9, 10)
def test_a_shops_best_rows_are_those_of_a_full_sort(seed, size, share, count):
    rng = np.random.default_rng(seed)
    rows, scores = rng.random(size) < share, rng.integers(0, 1 + seed**2, size).astype(np.float32)
    scores[rng.random(size) < 0.1] = -np.inf
    order = np.argsort(-scores, kind="stable")
    assert first(rows, scores, count).tolist() == order[rows[order]][:count].tolist()
