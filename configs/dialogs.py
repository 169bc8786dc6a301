"""Your own dialogs, in the JSON Lines form of docs/own-dialogs.md.

python -m jaxdlg.main --config=configs/dialogs.py --config.data.dir=my-dialogs
"""

from ml_collections import ConfigDict

from jaxdlg.config import load
from jaxdlg.errors import InputError
from jaxdlg.tasks.joined.settings import joined_config


def get_config(variant: str = "") -> ConfigDict:
    """The joined model or, as `unitranser`, the paper's, which also reads and shows pictures."""
    if variant == "unitranser":
        config = load("mmd")
        config.data.update(reader="jsonl", context=3, vocab_size=2048)
        config.model.update(width=128, heads=4, decoder_layers=2, dropout=0.15)
        config.train.update(steps=2000, batch_size=32, learning_rate=2e-3)
        config.train.checkpoint_every = 500
        return config
    if variant:
        raise InputError(f"the config has no variant {variant!r}; it has unitranser")
    config = joined_config("grounded")
    config.data.update(reader="jsonl", max_tokens=192, max_words=48, least_count=2)
    config.model.loss_weights = {"intention": 0.1, "carryover": 0.2, "plan": 0.2, "text": 1.0}
    config.eval.update(method="sample", samples=32, temperature=1.0, cutoff=0.1, beams=4)
    config.train.update(steps=1600, checkpoint_every=200, weight_decay=0.05)
    return config.lock()
