"""Your own dialogs, in the JSON Lines form of docs/own-dialogs.md.

python -m jaxdlg.main --config=configs/dialogs.py --config.data.dir=my-dialogs
"""

from ml_collections import ConfigDict

from jaxdlg.config import base_config, load
from jaxdlg.errors import InputError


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
    config = base_config("grounded")
    config.data.update(reader="jsonl", max_tokens=192, max_words=48, least_count=2)
    config.model.update(
        encoder="sentence-transformers/all-MiniLM-L6-v2",
        encoder_layers=3,
        encoder_rate=0.1,  # Times train.learning_rate.
        width=128,
        heads=4,
        carry_layers=1,
        decoder_layers=2,
        hops=2,
        dropout=0.1,
        loss_weights={"intention": 0.1, "carryover": 0.2, "plan": 0.2, "text": 1.0},
    )
    config.eval.update(method="sample", samples=32, temperature=1.0, cutoff=0.1, beams=4)
    config.train.update(steps=1600, batch_size=32, pack_size=4, learning_rate=2e-3)
    config.train.update(warmup_steps=100, checkpoint_every=200, weight_decay=0.05)
    return config.lock()
