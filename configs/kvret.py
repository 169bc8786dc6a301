"""KVRET, Stanford's in-car dialogs, in GLMP's text form.

python -m jaxdlg.main --config=configs/kvret.py --config.data.dir=KVR
"""

from ml_collections import ConfigDict

from jaxdlg.config import load


def get_config(variant: str = "") -> ConfigDict:
    """UniTranSeR with no pictures."""
    config = load("mmd")
    config.data.update(reader="kvret", context=3, vocab_size=2048)
    config.model.update(width=128, heads=4, decoder_layers=2, dropout=0.15)
    config.train.update(steps=2000, batch_size=32, learning_rate=2e-3, checkpoint_every=500)
    return config
