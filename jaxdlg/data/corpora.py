"""Finds the reader that `config.data` asks for."""

import dataclasses
import importlib
import logging

from etils import epath
from ml_collections import ConfigDict

from jaxdlg.data import mmd
from jaxdlg.data.catalog import read_catalog
from jaxdlg.data.corpus import Corpus
from jaxdlg.data.fetch import fetch_pictures
from jaxdlg.data.sample_shop import sample_shop
from jaxdlg.data.simulator.corpus import simulated_folder
from jaxdlg.errors import InputError

logger = logging.getLogger(__name__)

SAMPLE_NOTICE = (
    "This is the built-in sample: simulated dialogs about a small drawn shop, not MMD. "
    "Set --config.data.dir for your own data."
)


def open_corpus(data: ConfigDict) -> Corpus:
    """Reads `data.dir` with the module `data.reader`.

    MMD's reader also takes a catalogue, a folder with `products.csv`, or nothing for the built-in
    shop; dialogs are then simulated.
    """
    if data.reader != "mmd":
        if not data.dir:
            raise InputError(f"set --config.data.dir to the {data.reader} corpus's folder")
        module = data.reader if "." in data.reader else f"jaxdlg.data.{data.reader}"
        return importlib.import_module(module).read(data.dir)
    path = epath.Path(data.dir or sample_shop())
    if (path / "products.csv").exists():
        path = path / "products.csv"
    if path.is_dir() or not path.exists():
        return mmd.read(path)
    catalog = read_catalog(path)
    items = catalog.items
    if data.dir:
        logger.info("%s", catalog.summary())
        items = fetch_pictures(items)
    folder = simulated_folder(items, data.simulated_dialogs, 0, str(path))
    notice = "These dialogs are simulated over the catalogue." if data.dir else SAMPLE_NOTICE
    return dataclasses.replace(mmd.read(folder), notice=notice)
