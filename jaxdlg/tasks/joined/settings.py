"""The settings that the joined model's configs start from."""

from ml_collections import ConfigDict

from jaxdlg.config import base_config


def joined_config(task: str) -> ConfigDict:
    """Returns all but the task's own `data.*`, `eval.*` and `model.loss_weights`."""
    config = base_config(task)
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
    )
    config.train.update(batch_size=32, pack_size=4, learning_rate=2e-3, warmup_steps=100)
    return config
