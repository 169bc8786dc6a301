"""From dialogs to packs."""

import dataclasses
import functools
import json
import shutil
import uuid

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdlg.data import mmd, prepare
from jaxdlg.data.corpus import Corpus
from jaxdlg.data.cutting import Options
from jaxdlg.data.prepared import Split
from jaxdlg.record import INTENTIONS, Dialog, Item, Triple, Turn
from jaxdlg.tasks.draw import Draw
from jaxdlg.tasks.unitranser.batches import Questions
from tests.unitranser import tiny

OPTIONS = Options("google-bert/bert-base-uncased", 400, "microsoft/resnet-50", 2, 1, 24, 8)
ITEMS = [
    Item(name, type="bag", images=(name, f"{name}-back"), attributes={"colour": name})
    for name in ("red", "blue", "green")
]
START = (
    Turn("user", "a bag for cel_1", intentions=("give-criteria",)),
    Turn("system", images=("red", "blue"), negatives=("green", "red", "gone")),
    Turn("user", "the back of the 2nd", intentions=("show-orientation",)),
    Turn("system", images=("blue-back",)),
    Turn("user", "what colour is the 1st?", intentions=("ask-attribute",)),
)


def corpus_of(*dialogs, jobs=None):
    readers = jobs or [functools.partial(list, [Dialog("d", turns) for turns in dialogs])]
    knowledge = [Triple("bag", "match", "hat"), Triple("cel_1", "celebrity", "bag")]
    products = [functools.partial(list, ITEMS)]
    return Corpus(uuid.uuid4().hex, {"train": readers}, INTENTIONS, products, knowledge)


@pytest.fixture
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("JAXDLG_CACHE", str(tmp_path))


def test_changing_the_target_changes_no_input(own_cache):
    endings = [
        (Turn("system", "it is red", entities=("red",)),),
        (Turn("system", "a hat", ("green",), negatives=("red",)), Turn("user", "cel_1")),
    ]
    split = Split(prepare.prepare(corpus_of(*(START + end for end in endings)), OPTIONS), "train")
    questions = Questions(split, np.array([2, 5]))
    capacity = tiny.capacity(questions, np.arange(2))
    first, second = (questions.pack(np.array([at]), capacity, None).context for at in (0, 1))
    assert split[2].reply.tolist() != split[5].reply.tolist()
    jax.tree.map(np.testing.assert_array_equal, first, second)


def test_the_list_outlives_the_context_and_other_views(own_cache):
    split = Split(prepare.prepare(corpus_of((*START, Turn("system", "red"))), OPTIONS), "train")
    ids = split.prepared.product_ids
    assert {rank: ids[e - 1] for e, _, rank, _ in split[2].memory if rank} == {1: "red", 2: "blue"}
    assert [ids[entity - 1] for entity, _ in split[0].negatives] == ["green"]
    tails = [split.prepared.knowledge.facts(entity)[0, 4:] for entity, *_ in split[0].memory]
    assert [split.prepared.vocabulary.decode(tail) for tail in tails] == ["hat", "bag"]


def test_a_turn_unrolls_into_an_utterance_a_picture(own_cache):
    options = dataclasses.replace(OPTIONS, context=3, pictures_per_turn=2)
    split = Split(prepare.prepare(corpus_of(START), options), "train")
    assert [(u.product, u.picture_index) for u in split[1].context] == [(1, 0), (2, 1), (0, 0)]


def test_interrupted_preparation_carries_on(own_cache):
    calls = []

    def job(name):
        calls.append(name)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return [Dialog(name, START)]

    corpus = corpus_of(jobs=[functools.partial(job, name) for name in "ab"])
    with pytest.raises(KeyboardInterrupt):
        prepare.prepare(corpus, OPTIONS)
    split = Split(prepare.prepare(corpus, OPTIONS), "train")
    assert "".join(calls) == "ab" + "b" + "ab"  # The survey of a is not repeated.
    assert [json.loads(split[at].original.tobytes())[0] for at in range(4)] == list("aabb")
    prepare.prepare(corpus, OPTIONS)
    assert len(calls) == 5


def test_many_jobs_keep_their_order_over_processes(own_cache):
    jobs = [functools.partial(list, [Dialog(str(number), START[:2])]) for number in range(12)]
    split = Split(prepare.prepare(corpus_of(jobs=jobs), OPTIONS), "train")
    names = [json.loads(split[at].original.tobytes())[0] for at in range(len(split))]
    assert names == [str(number) for number in range(12)]


def test_a_cut_off_file_and_a_broken_picture_are_named(corpus_folder, tmp_path, caplog):

    folder = shutil.copytree(corpus_folder, tmp_path / "mmd")
    dialog = folder / "dialogs/train/0000003.json"
    picture = next(folder.glob("images/0000001.*"))
    dialog.write_bytes(dialog.read_bytes()[:100])
    picture.write_bytes(picture.read_bytes()[:100])
    corpus = dataclasses.replace(mmd.read(folder), fingerprint=uuid.uuid4().hex)
    shutil.rmtree(prepare.prepare(corpus, OPTIONS).folder)
    for path in (dialog, picture):
        assert sum(str(path) in message for message in caplog.messages) == 1


@given(st.text(st.sampled_from("abcxyz019_'.,-?$[] "), max_size=40) | st.just("[mask] [eos]"))
def test_the_vocabulary_gives_text_back(trial, text):
    vocabulary = trial.task.train.split.prepared.vocabulary
    assert len(vocabulary) == 400
    assert vocabulary.decode(vocabulary.encode([text])[0]).split() == text.split()


@given(st.lists(st.integers(-1, 250), min_size=1, max_size=6), st.integers(0, 99))
def test_costs_are_room_enough_and_masks_keep_their_limits(trial, ids, step):
    train, ids = trial.task.train, np.array(ids)
    context, targets = train.pack(ids, tiny.capacity(train, ids), Draw(0, step, trial.ids))
    real = ids[ids >= 0]
    assert (context.triples.owner >= 0).sum() == train.costs["triples"][real].sum()
    assert (targets.replies.owner >= 0).sum() == train.costs["reply"][real].sum()
    masked = targets.corrupted.masked_words
    owners = targets.corrupted.utterances.word_owner[masked[masked >= 0]]
    assert np.bincount(owners, minlength=1).max() <= 6
    assert set(owners) == set(np.flatnonzero(ids >= 0))
