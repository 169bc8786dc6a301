import json
import pickle
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdlg.data import mmd, mmd_writer
from jaxdlg.data.corpus import Skipped
from jaxdlg.errors import InputError
from jaxdlg.record import INTENTIONS, Dialog, Item, Slot, Triple, Turn

HELLO = [{"speaker": "user", "type": "greeting", "utterance": {"nlg": "Hi"}}]


def run(jobs):
    return [found for job in jobs for found in pickle.loads(pickle.dumps(job))()]


def put(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        (root / name).write_text(text, encoding="utf-8")


@pytest.fixture
def official(tmp_path):
    names = [f"dataset/{v}/{s}/{v}.json" for v in ("v1", "v2") for s in ("train", "valid", "test")]
    put(tmp_path / "mmd", dict.fromkeys(names, HELLO))
    return tmp_path / "mmd"


def test_official_dialogs(official):
    shown = {"nlg": None, "images": ["a", None], "false images": ["b", None, "a", "b", "c"]}
    turns = [
        {"speaker": "user", "type": "question", "utterance": {"nlg": "Bags?", "images": None}},
        None,
        [{"speaker": "system", "type": "answer", "utterance": shown}],
        {"speaker": "system", "type": "answer", "utterance": {"nlg": "Red.", "false nlg": "x"}},
        {"speaker": "user", "type": "question", "question-type": "do_not_like_n_show_result"},
        {"speaker": "user", "type": "repeat-question", "question-type": "go_with"},
    ]
    put(official, {"dataset/v1/train/v1.json": turns})
    assert run(mmd.read(official).dialogs["train"])[0].turns == (
        Turn("user", "Bags?", intentions=("give-criteria",)),
        Turn("system", images=("a",), negatives=("b", "c"), intentions=("show-image",)),
        Turn("system", "Red.", intentions=("give-description",)),
        Turn("user", intentions=("show-more",)),
        Turn("user", intentions=("goes-with",)),
    )


def test_official_products_and_knowledge_are_found_from_v2(official):
    product = {
        "id": "p",
        "name": "Red 3/4 Tote",
        "taxonomy": "women/bags/red 3/4 tote",
        "price": 750,
        "color": "background:#CA1F7B",
        "material": " leather",
        "care": "long " * 30,
        "image_filename": "u1",
        "image_filename_all": {"front": ["u1"], "back": ["u2"], "left": []},
    }
    tastes = {"cel_1": {"hat": {"fit": {"a": 0.1}}, "bag": {"fit": {"a": 0.1, "b": 0.1}}}}
    tips = {"bag": {"hat": 1, "shoe": 5}}
    files = {
        "raw_catalog/public_jsons (2)/p_front.json": product,
        "meta_data/styletip/goes_with_synset_per_synset_women_final.json": tips,
        "meta_data/celebrity_profile/synset_distribution_over_celebrity_men.json": tastes,
    }
    put(official, files)
    corpus = mmd.read(official / "dataset" / "v2")
    assert run(corpus.dialogs["dev"])[0].id == "valid/v2"
    assert run(corpus.products) == [
        Item("p", "Red 3/4 Tote", "bag", 750, ("u1", "u2"), {"material": "leather"})
    ]
    assert [f"{triple.head} {triple.tail}" for triple in corpus.knowledge] == [
        *("bag shoe", "shoe bag", "bag hat", "hat bag", "cel_1 bag", "cel_1 hat")
    ]


def test_magic_joins_products_through_the_url_table(tmp_path):
    files = {f"dialogs/{split}/1.json": HELLO for split in ("train", "valid", "test")}
    files["knowledge/products/X.json"] = {"name": "Hat", "price": "1,200"}
    put(tmp_path, files | {"url2img.txt": "http://s.example/a%2B.jpg X.jpg\n", "images/X.jpg": ""})
    corpus = mmd.read(tmp_path)
    assert run(corpus.products) == [Item("X", "Hat", "", 1200, ("http://s.example/a%2B.jpg",))]
    pictures = pickle.loads(pickle.dumps(corpus.pictures))
    assert pictures.path("http://s.example/a%2B.jpg") == pictures.path("X.jpg") is not None
    assert pictures.path("../url2img.txt") is pictures.path("Y.jpg") is None


def test_bad_files_are_skipped_with_their_place(official):
    bad = {"cut": '[{"speaker":\n"us', "object": {}, "who": [{"speaker": "?"}], "deep": "[" * 9999}
    put(official, {f"dataset/v1/train/{name}.json": content for name, content in bad.items()})
    put(official, {"knowledge/styletips_synset.txt": "a , b , 1\nnonsense"})
    corpus = mmd.read(official)
    *skipped, good, last = run(corpus.dialogs["train"])
    assert isinstance(good, Dialog)
    assert [type(found) for found in (*skipped, last)] == [Skipped] * 4
    assert "cut.json, line 2" in skipped[0].place
    assert "styletips_synset.txt, line 2" in run(corpus.products)[0].place


def test_empty_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="no MMD dialog files"):
        mmd.read(tmp_path)
    put(tmp_path, {"dialogs/train/1.json": HELLO})
    with pytest.raises(InputError, match="valid/, test/"):
        mmd.read(tmp_path)


def test_fingerprint_follows_content_not_place(official, tmp_path):
    moved = shutil.copytree(official, tmp_path / "moved", copy_function=shutil.copyfile)
    assert mmd.read(moved).fingerprint == mmd.read(official).fingerprint
    put(moved, {"dataset/v1/test/v1.json": json.dumps(HELLO).replace("Hi", "Ho")})
    assert mmd.read(moved).fingerprint != mmd.read(official).fingerprint


def save_index(folder, header, rows):
    vectors = np.random.default_rng(0).random((3, 4096), np.float32)
    nodes = np.zeros((5, header + 4096), np.float32)
    nodes[:3, header:] = vectors
    nodes.view(np.int32)[:, 0] = [1, 1, 1, 3, 3]
    nodes.tofile(folder / "annoy.ann")
    (folder / "ImageUrlToIndex.pkl").write_bytes(pickle.dumps(rows, protocol=0))
    return vectors


@pytest.mark.parametrize("header", [3, 4], ids=["angular", "euclidean"])
def test_annoy_features(official, header):
    vectors = save_index(official, header, {"u": 2, "tree node": 3})
    corpus = mmd.read(official)
    assert corpus.pictures.feature_size == 4096
    assert "four" in corpus.notice
    np.testing.assert_array_equal(corpus.pictures.features("u"), vectors[2])
    assert corpus.pictures.features("tree node") is corpus.pictures.features("other") is None
    (official / "annoy.ann").write_bytes((official / "annoy.ann").read_bytes()[:-4])
    with pytest.raises(InputError, match="cut off"):
        mmd.read(official)


def test_the_pickle_may_name_no_code(official):
    save_index(official, 3, {"u": len})
    with pytest.raises(InputError, match="asks to load"):
        mmd.read(official).pictures.features("u")


def test_real_samples(real_data):
    corpus = mmd.read(real_data("mmd-samples"))
    splits = {split: run(jobs) for split, jobs in corpus.dialogs.items()}
    assert {split: len(found) for split, found in splits.items()} == {
        "train": 6,
        "dev": 1,
        "test": 1,
    }
    assert "without a split" in corpus.notice
    assert all(turn.intentions for turn in splits["test"][0].turns if turn.speaker == "user")
    names = {name for found in splits.values() for d in found for t in d.turns for name in t.images}
    assert sum(corpus.pictures.path(name) is not None for name in names) == 143
    assert sum(triple.relation == "match" for triple in corpus.knowledge) == 2 * 4827 - 11
    assert [item.attributes.get("colour") for item in run(corpus.products)] == ["Magenta", None]


@given(st.text(min_size=1).map(str.strip))
def test_what_is_written_is_read(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("written")
    (folder / "a b.png").write_bytes(b"picture")
    slots = (Slot("colour", text),)
    turns = [Turn("user", text, intentions=(name,)) for name in INTENTIONS]
    turns.append(Turn("user", "x", slots=slots, intentions=("buy", "exit"), selected=("1",)))
    turns.append(Turn("system", images=("a b.png",), negatives=("u",), entities=(text,)))
    splits = {split: [Dialog(text, tuple(turns))] for split in ("train", "dev", "test")}
    products = [
        Item("b/1", text, "Hats, caps", 9.5, ("u", "a b.png"), {"name": text, "z": "long " * 40}),
        Item("a"),
    ]
    pairs = [("Hats, caps", "bag"), ("bag", "shoe"), ("bag", "Hats, caps"), ("shoe", "bag")]
    knowledge = [Triple(head, "match", tail) for head, tail in pairs]
    knowledge += [Triple("cel_1", "celebrity", tail) for tail in ("shoe", "bag")]
    pictures = {"a b.png": folder / "a b.png"}
    mmd_writer.write(folder / "out", splits, products, knowledge, pictures=pictures)
    corpus = mmd.read(folder / "out")
    assert {split: run(jobs) for split, jobs in corpus.dialogs.items()} == splits
    assert (run(corpus.products), corpus.knowledge) == (products, knowledge)
    assert corpus.pictures.path("a b.png").read_bytes() == b"picture"
