"""UniTranSeR on MMD's layout, on a catalogue, or on the built-in sample.

python -m jaxdlg.main --config=configs/mmd.py
python -m jaxdlg.main --config=configs/mmd.py:paper --config.data.dir=MMD
"""

from ml_collections import ConfigDict

from jaxdlg.config import base_config
from jaxdlg.errors import InputError


def get_config(variant: str = "") -> ConfigDict:
    """A model that trains in minutes on a laptop or, as `paper`, Table 6."""
    config = base_config("unitranser")
    config.data.update(
        reader="mmd",
        simulated_dialogs=4000,  # Where `dir` is a catalogue or empty.
        tokenizer="google-bert/bert-base-uncased",
        vocab_size=1536,
        backbone="microsoft/resnet-50",
        context=2,
        pictures_per_turn=1,
        max_words=48,
        facts_per_entity=8,
    )
    config.model.update(
        width=96,
        heads=2,
        text_layers=1,
        unified_layers=1,
        decoder_layers=1,
        hops=2,
        dropout=0.05,
        teacher_forcing=1.0,
        mask_length=6,
        mask_probability=0.15,
        replace_probability=0.15,
        catalog_negatives=4,
        loss_weights=(0.30, 0.35, 0.35),  # Encoder, FAIR layer, decoder.
        # Table 5's ablations: turn one off.
        uts_transformer=True,
        htr_transformer=True,
        itm=True,
        wpa=True,
        reasoning=True,
    )
    config.eval.update(method="greedy", beams=4, temperature=1.0, dev_examples=4096)
    config.train.update(steps=3000, learning_rate=3e-3, checkpoint_every=1000)
    if variant == "paper":
        config.data.vocab_size = 26_422
        config.model.update(width=512, heads=8, unified_layers=2, decoder_layers=2, hops=1)
        config.model.update(dropout=0.15, teacher_forcing=0.9)
        config.train.update(learning_rate=1e-4, schedule="constant", warmup_steps=0, clip_norm=0.0)
        # Table 6's 10,000 epochs are a ceiling; this is ten of MMD's.
        config.train.update(batch_size=64, steps=380_000, checkpoint_every=5000)
    elif variant:
        raise InputError(f"configs/mmd.py has no variant {variant!r}; it has paper")
    return config.lock()
