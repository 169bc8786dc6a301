"""References and the filter of phrases about people."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdlg.data.carryover.references import Reference, parse
from jaxdlg.data.carryover.sensitive import make_filter


@pytest.mark.parametrize(
    ("utterance", "expected"),
    [
        ("Do you have the RED bag?", Reference("the red bag?")),
        ("I'll take the 2nd one, please", Reference(named={1})),
        ("number three", Reference(named={2})),
        ("the second to last", Reference(named={3})),
        ("the one on the left", Reference(named={0})),
        ("the middle one", Reference(named={2})),
        ("the first and the last", Reference(named={0, 4}, several=True)),
        ("the last two", Reference(named={3, 4}, several=True)),
        ("not the first one", Reference(excluded={0})),
        ("like the first one but blue", Reference("like the one but blue", excluded={0})),
        ("are black, not brown", Reference("black, ", "brown")),
        ("all but the red one", Reference(unwanted="the red one", several=True)),
        ("the blue ones", Reference("the blue ones", several=True)),
        ("all of them", Reference(several=True)),
        ("the least expensive", Reference(price=-1)),
        ("dearer than the third", Reference(excluded={2}, price=1)),
        ("No, none of these", Reference(nothing=True)),
        ("all black", Reference("all black")),
        ("both talking on cell phones", Reference("both talking on cell phones")),
        ("first one is a dog on a bus", Reference("first one is a dog on a bus")),
        ("a lamp on the left", Reference("a lamp on the left")),
    ],
)
def test_references(utterance, expected):
    found = parse(utterance, 5)
    assert found.wanted == expected.wanted.strip()
    assert found == Reference(
        found.wanted, *(getattr(expected, f) for f in Reference.__slots__[1:])
    )


PIECES = ["not ", "the ", "first ", "last ", "0th ", "99 ", "ones ", "#", "²", "than ", ",", "and "]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map("".join), st.integers(0, 9))
def test_letter_case_and_spacing_change_no_reference(text, count):
    assert parse(f"  {text.lower()}\t", count) == parse(text, count)


@pytest.mark.parametrize(
    ("phrase", "dropped_from"),
    [
        ("Two OLD ladies on a bench", "attributes"),
        ("the blonde with a cake", "attributes"),
        ("an asian looking couple", "attributes"),
        ("black shirt man", "people"),
        ("kids with an old truck", "people"),
        ("white plate of asian food", None),
    ],
)
def test_filter(phrase, dropped_from):
    levels = ("none", "attributes", "people")
    assert next((level for level in levels if make_filter(level)(phrase)), None) == dropped_from


def test_a_word_list_of_ones_own(tmp_path):
    (tmp_path / "words.txt").write_text("Pirate  # Not ninja.\n")
    drops = make_filter("attributes", str(tmp_path / "words.txt"))
    assert [drops(text) for text in ("two pirates", "a ninja", "old man")] == [True, False, False]
