"""The works' contenders are given what the tables say."""

import importlib
import pickle

import numpy as np
import pytest

from benchmarks import mmd_files
from benchmarks.work import OURS, Setting
from benchmarks.works import NAMES, search
from jaxdlg.data import mmd


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_every_work_can_be_sent_to_a_process(platform, tmp_path):
    modules = [importlib.import_module(f"benchmarks.works.{name}") for name in NAMES]
    works = [work for module in modules for work in module.works(Setting(tmp_path, platform))]
    assert len({work.title for work in works}) == len(works)
    for work in pickle.loads(pickle.dumps(works)):
        assert {OURS, *work.targets} <= set(work.contenders)


def test_both_searches_find_what_faiss_finds(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "PRODUCTS", 5000)
    monkeypatch.setattr(search, "_PART", 1000)
    for work in search.works(Setting(tmp_path)):
        ours, faiss = (variants[""](Setting(tmp_path)) for variants in work.contenders.values())
        assert ours.round(1) == faiss.round(1)
        assert ours.figures() == faiss.figures() and len(ours.figures()["best_rows"]) == 10


def test_made_up_files_have_mmds_sizes(tmp_path):
    mmd_files.write(tmp_path, 300)
    corpus = mmd.read(tmp_path)
    turns = [turn for job in corpus.dialogs["train"] for dialog in job() for turn in dialog.turns]
    assert len(turns) == 210 * 40
    for speaker, words in ("user", 12), ("system", 14):
        lengths = [len(turn.text.split()) for turn in turns if turn.speaker == speaker]
        assert np.mean(lengths) == pytest.approx(words, abs=0.5)
    pictures = {name for job in corpus.products for item in job() for name in item.images}
    assert pictures >= {name for turn in turns for name in turn.images + turn.negatives} > set()
