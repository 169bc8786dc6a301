"""A small catalogue."""

import numpy as np

from jaxdlg.backbones.dual import DualEncoder
from jaxdlg.data.shop_writer import write_features
from jaxdlg.record import Item

COLOURS = ("red", "blue", "black")


def store(workdir, encoder, types, price):
    rows = [(kind, colour) for kind in types for colour in COLOURS * 2]
    items = [
        Item(f"{kind}{n}", f"<b>{colour}</b> {kind}", kind, price + n, (), {"colour": colour})
        for n, (kind, colour) in enumerate(rows)
    ]
    width = DualEncoder(encoder).texts(["red"], keep=False).shape[1]
    looks = np.random.default_rng(0).normal(size=(len(items), width))
    write_features(items, looks, workdir / "catalog")
