import numpy as np
import pytest

from jaxdlg.metrics.entities import entity_f1
from jaxdlg.metrics.ranking import ranks, recall_at


def test_entity_f1_pools_and_averages():
    scores = entity_f1(
        ["at 5pm or 6pm 6pm with Tom in room_1", "on monday", "monday 5pm"],
        [["5pm", "tom", "friday"], ["monday"], []],
        entities={"5pm", "6pm", "monday"},
        local=[["room_1"], [], []],
    )
    # Hits, false ones and misses: 2, 2, 1, then 1, 0, 0. The third reply is not scored.
    assert scores == pytest.approx({"entity_f1": 100 * 6 / 9, "entity_f1_macro": 50 * (4 / 7 + 1)})


def test_entity_f1_without_gold_is_zero():
    assert entity_f1(["a"], [[]], {"a"}) == {"entity_f1": 0, "entity_f1_macro": 0}


def test_ties_and_nans_count_against_the_positive():
    positive = np.array([1, 1, 1, np.nan])
    negatives = np.array([[0, 0], [1, 1], [np.nan, 0], [0, 0]])
    places = ranks(positive, negatives)
    assert places.tolist() == [1, 3, 2, np.inf]
    assert recall_at(places) == {"recall1": 0.25, "recall2": 0.5, "recall3": 0.75}


def test_absent_negatives_do_not_count():
    assert ranks(np.zeros(1), np.array([[5.0, 7.0]]), np.array([[True, False]])).tolist() == [2]
