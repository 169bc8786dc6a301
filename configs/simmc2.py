"""Which objects a shopper means, on SIMMC 2.

python -m jaxdlg.main --config=configs/simmc2.py --config.data.dir=simmc2
"""

from ml_collections import ConfigDict

from jaxdlg.config import load


def get_config() -> ConfigDict:
    """No pictures are read. `data.visual_attributes` gives colours and types as text."""
    config = load("carryover").unlock()
    config.data.update(reader="simmc2", visual_attributes=False, filter="none")
    config.model.update(encoder="", tagger=False, dialog_length=40)
    config.eval.update(threshold=0.4, best_guess=False)
    config.train.update(steps=1500, batch_size=32, pack_size=2, checkpoint_every=250)
    return config
