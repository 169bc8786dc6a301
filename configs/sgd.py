"""Carryover between services, on Schema-Guided Dialogue.

python -m jaxdlg.main --config=configs/sgd.py --config.data.dir=dstc8-schema-guided-dialogue
"""

from ml_collections import ConfigDict

from jaxdlg.config import load


def get_config() -> ConfigDict:
    """Keys are known by their descriptions, so that services unseen in training can be served."""
    config = load("carryover")
    config.data.reader = "sgd"
    config.model.update(sentence_encoder="sentence-transformers/all-MiniLM-L6-v2", tagger=False)
    config.model.update(width=96, dropout=0.35, word_dropout=0.15)
    config.train.update(steps=1000, batch_size=32, pack_size=4, checkpoint_every=250)
    config.train.update(learning_rate=2e-3, weight_decay=0.5)
    return config
