"""The candidates before the model, and the search after it."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdlg.record import Item, Slot
from jaxdlg.shopping import candidates
from jaxdlg.shopping.deciding import decide
from jaxdlg.shopping.finder import Finder
from jaxdlg.shopping.mentions import Span
from jaxdlg.shopping.policy import Policy
from jaxdlg.shopping.shopper import Shopper
from jaxdlg.shopping.state import INTENTIONS, LISTS_KEPT, Conversation, Decision


def product(name, kind, colour, price, **more):
    attributes = {"colour": colour, "currency": "USD", **more}
    return Item(name, f"{colour} {kind}".title(), kind, price, (f"{name}.jpg",), attributes)


ITEMS = [
    product("a", "Bags", "Red", 50, brand="Corvo", detail="gold buckle"),
    product("b", "Bags", "Navy Blue", 12999.99, brand="Marlo", detail="brown buckle"),
    product("c", "Bags", "Red; Black", None, brand="Marlo", detail="gold zip"),
    product("d", "T-Shirts", "Black", 20),
    product("e", "Shirts", "Black", 30),
    Item("f", "Green Wool Scarf"),
]
ENGLISH = {"read", "bad", "the", "under"}


def make_policy(items=ITEMS):
    finder = Finder(items, ENGLISH.__contains__, lambda phrase: np.zeros(2))
    looks = np.eye(len(items), dtype=np.float32)
    return Policy(finder, looks, lambda phrase: looks[2])


POLICY = make_policy()


def gathered(text, spans=(), state=None):
    def similarity(phrase, rows):
        return np.array(rows) == 2

    return candidates.gather(text, spans, state or Conversation(), POLICY.finder, similarity)


def decided(intention, selected=(), asks=(), modifiers=(), **limits):
    slots = tuple(Slot(key.replace("not_", "not "), value) for key, value in limits.items())
    return Decision((intention,), tuple(selected), slots, tuple(asks), tuple(modifiers))


def shown(**limits):
    return "".join(POLICY.act(Conversation(), decided("give-criteria", **limits)).items)


@pytest.mark.parametrize(
    ("text", "slot"),
    [
        ("BLAKC bags", Slot("colour", "black")),
        ("a tee", Slot("type", "t-shirt")),
        ("a purse", Slot("type", "bag")),
        ("something crimson", Slot("colour", "red")),
        ("by marlo", Slot("brand", "marlo")),
        ("under $50", Slot("max_price", "49.99")),
        ("I want an elegant one under 50", Slot("max_price", "49.99")),
        ("don't go over 50", Slot("max_price", "50")),
        ("no more than 1,200", Slot("max_price", "1200")),
        ("2k or more", Slot("min_price", "2000")),
        ("about two hundred", Slot("near_price", "200")),
    ],
)
def test_values_become_candidates(text, slot):
    assert slot in [one.slot for one in gathered(text)]


def test_ordinals_and_real_words_are_not_values():
    assert [one for one in gathered("read the 2nd bad") if one.kind == "new"] == []


@pytest.mark.parametrize(
    ("words", "fits"),
    [("gold buckle", "a"), ("marlo", "bc"), ("red marlo", "c"), ("purple", ""), ("tassels", "c")],
)
def test_descriptions_fit_by_words_and_else_by_pictures(words, fits):
    state = Conversation(lists=(("a", "b", "c"),))
    found = gathered(words, [Span("ref", 0, len(words))], state)
    assert "".join(one.slot.value for one in found if "fits the whole" in one.features) == fits


def test_doubtful_logits_keep_a_plain_price_and_drop_a_stray_item():
    found = gathered("red, under 50", state=Conversation(lists=(("a",),)))
    logits = np.array([{"item": 5.0, "new": -9.0}.get(one.kind, -5.0) for one in found])
    asked = {name: np.where(np.array(INTENTIONS) == name, 1.0, -1.0) for name in INTENTIONS}
    assert decide(found, asked["give-criteria"], logits).limits == (Slot("max_price", "49.99"),)
    assert decide(found, asked["off-topic"], logits).selected == ()
    assert decide(found, asked["ask-attribute"], logits).asks == ("colour",)


def test_limits():
    assert shown(type="bag", colour="red") == "ac"
    assert shown(colour="blue") == "b"
    assert shown(type="shirt") == "e"
    assert shown(type="bag", max_price="60") == "a"  # An unknown price keeps no limit.
    assert shown(type="bag", not_brand="marlo") == "a"
    assert shown(type="scarf", colour="green") == "f"
    assert shown(type="bag", brand="gucci") == shown(type="umbrella") == ""
    assert shown(type="bag", gender="women") == "abc"  # The catalogue records no gender.
    assert shown(type="bag", looks="shiny")[0] == "c"


def test_facts_are_the_catalogues_or_are_missing():
    state = Conversation(lists=(("a", "b", "c"),))
    plan = POLICY.act(state, decided("ask-attribute", "bc", ["price"]))
    assert [fact["value"] for fact in plan.facts] == ["12999.99", None]
    assert [one.facts.get("value") for one in plan.sentences] == ["12999.99 USD", None]


def test_an_unclear_reference_is_asked_about_and_remembered():
    state = Conversation(lists=(("a", "b"),))
    plan = POLICY.act(state, decided("ask-attribute", asks=["brand"]))
    assert [one.act for one in plan.sentences] == ["which"]
    assert (state.unanswered, state.asks) == (True, ("brand",))


def test_more_never_repeats_and_cheaper_is_cheaper():
    policy = make_policy([product(str(n), "bag", "red", n + 1) for n in range(8)])
    state = Conversation()
    lists = [
        policy.act(state, decided(intention, type="bag")).items
        for intention in ("give-criteria", "show-more", "show-more")
    ]
    assert list(map("".join, lists)) == ["012345", "67", ""]
    cheaper = decided("give-criteria", "2", modifiers=[Slot("price", "lower")], type="bag")
    assert policy.act(state, cheaper).items == ("0", "1")


@given(
    st.lists(
        st.tuples(st.sampled_from(["red", "blue"]), st.none() | st.integers(0, 9)), min_size=1
    ),
    st.sampled_from(["red", "blue"]),
    st.integers(0, 9),
)
def test_a_list_keeps_its_limits_and_is_empty_only_if_nothing_fits(rows, colour, most):
    policy = make_policy([product(str(n), "bag", *row) for n, row in enumerate(rows)] + ITEMS[3:])
    wish = decided("give-criteria", type="bag", colour=colour, max_price=str(most))
    fits = [str(n) for n, (c, p) in enumerate(rows) if c == colour and p is not None and p <= most]
    assert list(policy.act(Conversation(), wish).items) == fits[:6]


@given(
    st.text(max_size=60) | st.text("0123456789.,k$ \u017ffifty", max_size=30), st.integers(0, 60)
)
def test_any_text_gives_candidates(text, cut):
    spans = [Span("ref", 0, cut), Span("type", cut, len(text))]
    found = gathered(text, spans, Conversation(lists=(("a", "f"),)))
    assert len(candidates.feature_table(found)) < 130


@given(st.integers(0, 10_000), st.sets(st.integers(0, 5), min_size=1))
def test_any_catalogue_can_be_shopped_in_bounded_state(seed, rows):
    policy = make_policy([ITEMS[row] for row in sorted(rows)])
    policy = Policy(policy.finder, policy.looks, lambda phrase: policy.looks[0])
    shopper = Shopper(policy, ["pebble"], random.Random(seed))
    for turn in shopper.play():
        assert turn.plan.sentences
        assert all(turn.text[span.start : span.end].strip() for span in turn.spans)
    assert len(shopper.state.lists) <= LISTS_KEPT
