"""The joined model as a shop's assistant.

jaxdlg shop products.csv --workdir shop
"""

from ml_collections import ConfigDict

from jaxdlg.tasks.joined.settings import joined_config


def get_config() -> ConfigDict:
    """Trains within a quarter of an hour on two cores with bfloat16 instructions."""
    config = joined_config("shop")
    config.data.update(encoder="google/siglip-base-patch16-224", turns=96_000)
    config.model.update(encoder_layers=6, encoder_rate=0.05, dropout=0.05)
    config.model.update(carry_layers=2, decoder_layers=1, hops=1)
    config.model.loss_weights = {"tags": 3.0, "intention": 1.0, "carryover": 1.0, "text": 1.0}
    config.train.update(steps=3000, checkpoint_every=1500)
    return config.lock()
