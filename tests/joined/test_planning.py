"""The plan of a reply, and the choice among sampled replies."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxdlg.models import planning
from jaxdlg.models.inputs import EOS, PAD
from jaxdlg.tasks.grounded.consensus import consensus

FACTS = 3


@given(st.lists(st.integers(-2, FACTS - 1), min_size=4, max_size=4))
def test_the_trail_of_whole_replies_is_the_one_that_decoding_builds(tokens):
    copies, owner = np.array([-1, *tokens[:2], -1, *tokens[2:]]), np.repeat([0, 1], 3)
    whole = planning.trails(copies, np.tril(owner[:, None] == owner), FACTS).reshape(2, 3, 2, FACTS)
    trail = np.zeros((2, 2, FACTS))
    for place, now in enumerate(copies.reshape(2, 3).T):
        trail = planning.extended(trail, now)
        np.testing.assert_array_equal(trail, whole[:, place])


def test_a_copied_value_is_no_longer_due_from_any_fact():
    same_value = np.array([[1, 0, 1], [0, 1, 0], [0, 0, 0]])  # Facts 0 and 2 agree.
    plan = planning.Plan(np.full(FACTS, 30.0), np.eye(FACTS), None, same_value, None)
    trail = planning.extended(np.zeros((2, 2, FACTS)), np.array([-1, 0]))
    assert planning.pending(plan, trail, True).tolist() == [[1, 1, 1], [0, 1, 0]]


def test_consensus_states_what_most_replies_state():
    word, other, address, distance = EOS + 1, EOS + 2, 100, 101
    replies = np.array(
        [
            [word, EOS, PAD, PAD],  # The commonest reply.
            [word, EOS, PAD, PAD],
            [word, address, EOS, PAD],
            [other, address, EOS, PAD],
            [word, address, distance, EOS],
        ]
    )
    assert consensus(replies, 100).tolist() == [word, address, EOS, PAD]
