"""What all contenders are given: settings, data, and the questions of a round."""

from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from benchmarks import kvret_like, mmd_like
from benchmarks.work import Setting
from jaxdlg import config as configs
from jaxdlg.data.corpus import Corpus


def job(name: str) -> tuple[ConfigDict, Corpus]:
    """`mmd:paper` or `kvret:unitranser`, with made-up dialogs of that corpus's lengths."""
    paper = mmd_like.config()
    if name == "mmd":
        return paper, mmd_like.corpus()
    config = configs.load("kvret:unitranser")
    config.data.tokenizer = paper.data.tokenizer
    return config, kvret_like.corpus()


def folder(setting: Setting, name: str, kind: str) -> Path:
    """Where the untrained model's `workdir` or `export` lies."""
    return setting.folder / f"{name}-{kind}"


def asked(examples: int, count: int) -> np.ndarray:
    """The examples that are answered: the same spread of them for every contender."""
    return np.random.default_rng(0).permutation(examples)[:count]
