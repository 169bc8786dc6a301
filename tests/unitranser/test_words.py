"""The word table's savings, against their plain forms."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdlg.models import embedders
from jaxdlg.models.inputs import PAD
from jaxdlg.models.layers import best_index

SIZE, WIDTH = 23, 4
WORDS = embedders.Words(SIZE, 1, WIDTH, jnp.float32)
TABLE, STATES = np.random.default_rng(0).standard_normal((2, SIZE, WIDTH), np.float32)


def call(table, method, *arguments):
    return WORDS.apply({"params": {"table": {"embedding": table}}}, *arguments, method=method)


def assert_same_values_and_gradients(saving, plain, *arguments):
    def measured(function):
        values, pull = jax.vjp(function, *arguments)
        return values, pull(jnp.cos(jnp.arange(values.size)).reshape(values.shape))

    for found, expected in zip(
        *(jax.tree.leaves(measured(f)) for f in (saving, plain)), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(("words_a_part", "parts"), [(5, 5), (SIZE, 1)])
def test_the_vocabulary_in_parts_gives_the_plain_loss(monkeypatch, words_a_part, parts):
    monkeypatch.setattr(embedders, "_WEIGHTS_A_PART", words_a_part * WIDTH)
    labels = jnp.arange(SIZE)
    assert len(call(TABLE, "logit_parts", STATES)) == parts
    np.testing.assert_allclose(call(TABLE, "logits", STATES), STATES @ TABLE.T, atol=1e-5)
    assert_same_values_and_gradients(
        lambda table, states: call(table, "surprise", states, labels),
        lambda table, x: optax.softmax_cross_entropy_with_integer_labels(x @ table.T, labels),
        TABLE,
        STATES,
    )


def test_a_phrase_is_the_scaled_sum_of_its_words():
    phrases = [[3, 7, 3], [9], []]
    tokens = np.array([phrase + [PAD] * (3 - len(phrase)) for phrase in phrases])

    def plain(table):
        sums = jnp.stack([table[np.array(phrase, int)].sum(0) for phrase in phrases])
        return sums * np.sqrt(WIDTH / np.array([[3], [1], [1]]))

    assert_same_values_and_gradients(lambda table: call(table, "pooled", tokens), plain, TABLE)


@given(st.lists(st.sampled_from([-np.inf, -1.0, 0.0, 2.0]), min_size=22, max_size=22))
def test_the_best_index_of_parts_is_argmax_ties_included(scores):
    parts = np.split(np.array([scores], np.float32), [12, 19], axis=1)
    assert best_index(*parts).tolist() == [np.argmax(scores)]
