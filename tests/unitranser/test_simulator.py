import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdlg.data.catalog import read_catalog
from jaxdlg.data.sample_shop import sample_shop
from jaxdlg.data.simulator.corpus import simulate
from jaxdlg.data.simulator.grammar import Grammar, fill
from jaxdlg.record import INTENTIONS, Item


@pytest.fixture(scope="module")
def shop():
    items = read_catalog(sample_shop()).items
    splits = {name: list(dialogs) for name, dialogs in simulate(items, 400, 0)[0].items()}
    turns = {name: [t for dialog in some for t in dialog.turns] for name, some in splits.items()}
    return {picture: item for item in items for picture in item.images}, turns


def test_all_seventeen_intentions_occur(shop):
    assert {label for turn in shop[1]["train"] for label in turn.intentions} == set(INTENTIONS)


def test_training_never_sees_the_test_products(shop):
    product, turns = shop
    trained = {product[name].id for turn in turns["train"] for name in turn.images + turn.negatives}
    tested = {product[name].id for turn in turns["test"] for name in turn.images}
    assert tested
    assert not trained & tested


def test_training_never_sees_the_test_phrasings():
    grammar, rng = Grammar("mmd.txt"), random.Random(0)
    for section in ("greeting", "give-criteria", "sort-results"):
        train, test = (
            {grammar.phrasing(section, rng, split) for _ in range(300)}
            for split in ("train", "test")
        )
        assert len(test) > 5
        assert not train & test


def test_negatives_share_the_type_and_miss_one_wanted_value(shop):
    product, turns = shop
    lists = [turn for turn in turns["test"] if turn.negatives]
    assert len(lists) > 50
    for turn in lists:
        for item in map(product.get, turn.negatives):
            words = set(" ".join([item.type, *item.attributes.values()]).lower().split())
            assert item.type == product[turn.images[0]].type
            assert 1 <= len(set(turn.entities) - words) <= 2  # A brand may be two words.


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["", "bag", "<ref>"]),
            st.none() | st.floats(0, 99),
            st.dictionaries(st.sampled_from(["colour", "brand", "size"]), st.text(max_size=4)),
        ),
        min_size=5,
        max_size=12,
    )
)
def test_any_catalogue_can_be_simulated(rows):
    items = [
        Item(str(n), "", kind, price, (str(n),), facts)
        for n, (kind, price, facts) in enumerate(rows)
    ]
    for dialogs in simulate(items, 3, 0)[0].values():
        assert all(any(turn.images for turn in dialog.turns) for dialog in dialogs)


def test_what_fills_a_gap_stays_text():
    assert fill("a <value>", value="<ref> {x|y}") == "a <ref> {x|y}"
