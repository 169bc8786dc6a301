"""KVRET, Stanford's in-car dialogs, in GLMP's text form.

python -m jaxdlg.main --config=configs/kvret.py --config.data.dir=KVR
"""

from ml_collections import ConfigDict

from jaxdlg.config import load


def get_config(variant: str = "") -> ConfigDict:
    """The joined model or, as `unitranser`, the paper's with no pictures."""
    config = load(f"dialogs:{variant}")
    config.data.reader = "kvret"
    return config
