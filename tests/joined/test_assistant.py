"""A small assistant, trained for a moment: what must hold however little it has learnt."""

import io
import shutil

import pytest
from PIL import Image

import jaxdlg
from jaxdlg.errors import InputError
from jaxdlg.shopping.policy import Sentence
from tests.joined.shops import store


@pytest.fixture(scope="module")
def assistant(trained):
    return jaxdlg.Assistant(trained[0])


def test_it_beats_the_commonest_intention_and_writes_its_sentences(trained):
    dev = trained[2]
    assert dev["intention_accuracy"] > dev["intention_accuracy_rule"] + 0.1
    assert dev["reply_accuracy"] > 0.95


def test_values_are_copied_whole_and_missing_ones_are_admitted(assistant):
    asked = {"item": "A . <b>Hat</b>", "attribute": "price"}
    sentences = [Sentence("fact", asked | {"value": "1,299.50 EUR"}), Sentence("no-fact", asked)]
    assert assistant._stages.write(sentences * 5) == 5 * [
        "The price of A . <b>Hat</b> is 1,299.50 EUR.",
        "The catalogue does not give the price of A . <b>Hat</b>.",
    ]


def test_a_new_catalogue_needs_no_training(trained, tmp_path):
    moved = shutil.copytree(trained[0], tmp_path / "moved")
    store(moved, trained[1], ("jacket", "watch"), 500)
    assistant = jaxdlg.Assistant(moved)
    reply = assistant.reply(assistant.conversation(), "show me red jackets")
    assert sorted(reply.items) == ["jacket0", "jacket3"]


def test_a_list_of_unknown_products_is_named(assistant):
    (talk := assistant.conversation()).show(("bag0", "gone"))
    with pytest.raises(InputError, match="'gone', which the shop lacks"):
        assistant.reply(talk, "the first one")
    talk.show(("bag1",))
    assert assistant.reply(talk, "hello").text
    assert talk.lists == (("bag1",),)


def test_a_batch_answers_as_each_turn_alone(assistant):
    texts = ["red bags", "hello", "", "blue hats under 20", "x" * 501, "hat, " * 100, None] * 3
    together = assistant.reply_all([(assistant.conversation(), text, None) for text in texts])
    for text, reply in zip(texts, together, strict=True):
        if text and len(text) <= assistant.MAX_CHARACTERS:
            assert reply == assistant.reply(assistant.conversation(), text)
        else:
            assert isinstance(reply, InputError)


def test_a_photo_orders_the_list_and_a_broken_one_changes_nothing(assistant):
    Image.new("RGB", (40, 40), "red").save(photo := io.BytesIO(), "PNG")
    state = assistant.conversation()
    with pytest.raises(InputError, match="photo"):
        assistant.reply(state, "like this", photo.getvalue()[:30])
    assert state == assistant.conversation()
    reply = assistant.reply(state, "", photo.getvalue())
    cosines = [reply.similarities[name] for name in reply.items]
    assert len(cosines) == 6
    assert state.like.base is None  # The conversation holds one vector, and nothing behind it.
    assert cosines == sorted(cosines, reverse=True)
