"""Slot carryover under speech noise, on DSTC2.

python -m jaxdlg.main --config=configs/dstc2.py --config.data.dir=dstc2
"""

from ml_collections import ConfigDict

from jaxdlg.config import load


def get_config(variant: str = "") -> ConfigDict:
    """`:paper` is the paper's base model, which has no evidence but words and distance."""
    config = load(f"carryover:{variant}")
    config.data.reader = "dstc2"
    config.model.update(picture=False, utterance=False)
    if not variant:
        config.train.update(steps=700)
    return config
