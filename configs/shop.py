"""The joined model as a shop's assistant.

jaxdlg shop products.csv --workdir shop
"""

from ml_collections import ConfigDict

from jaxdlg.config import base_config


def get_config() -> ConfigDict:
    """Trains within a quarter of an hour on two cores."""
    config = base_config("shop")
    config.data.update(encoder="google/siglip-base-patch16-224", turns=96_000)
    config.model.update(
        encoder="sentence-transformers/all-MiniLM-L6-v2",
        encoder_layers=6,
        encoder_rate=0.05,  # Times train.learning_rate.
        width=128,
        heads=4,
        carry_layers=2,
        decoder_layers=1,
        hops=1,
        dropout=0.05,
        loss_weights={"tags": 3.0, "intention": 1.0, "carryover": 1.0, "text": 1.0},
    )
    config.train.update(steps=3000, batch_size=32, pack_size=4, learning_rate=2e-3)
    config.train.update(warmup_steps=100, checkpoint_every=1500)
    return config.lock()
