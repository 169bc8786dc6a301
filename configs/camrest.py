"""CamRest676, in CDNet's split.

python -m jaxdlg.main --config=configs/camrest.py --config.data.dir=CamRest
"""

from ml_collections import ConfigDict

from jaxdlg.config import load


def get_config(variant: str = "") -> ConfigDict:
    """The joined model or, as `unitranser`, the paper's with no pictures."""
    config = load(f"dialogs:{variant}")
    config.data.reader = "camrest"
    if variant:
        config.train.update(steps=800, checkpoint_every=100)
    else:
        config.model.dropout = 0.2
        config.train.update(steps=1400, batch_size=16, learning_rate=1.5e-3)
    return config
