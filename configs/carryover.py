"""Multimodal context carryover.

python -m jaxdlg.main --config=configs/carryover.py                      # The built-in shop.
python -m jaxdlg.main --config=configs/carryover.py --config.data.dir=products.csv
python -m jaxdlg.main --config=configs/carryover.py:screens --config.data.dir=FOLDER
python -m jaxdlg.main --config=configs/carryover.py:paper                # Or :screens,paper
"""

from ml_collections import ConfigDict

from jaxdlg.config import base_config
from jaxdlg.errors import InputError

VARIANTS = ("screens", "paper")


def get_config(variant: str = "") -> ConfigDict:
    """`variant` is any of `VARIANTS`, with commas between."""
    config = base_config("carryover")
    config.data.update(
        reader="catalog",  # Or screens, dstc2, sgd, simmc2.
        joint_dir="",  # A second corpus to train on.
        joint_reader="dstc2",
        train_on="both",  # Or "joint" alone.
        dialogs=1500,  # Simulated from a catalogue.
        top_k=5,
        filter="attributes",  # Of phrases about people: none, attributes or people.
        filter_file="",
        slot_map_file="",  # JSON: from a key to the other keys that its value may fill.
    )
    config.model.update(
        encoder="google/siglip-base-patch16-224",  # Or a CLIP or an ALBEF; "" for none.
        picture=False,  # The paper's three augmentations.
        utterance=False,
        similarity=True,
        evidence=True,  # Regions, references and mentions, and a start from the simple rules.
        crops=False,  # Close-ups of pictures with no plain ground, at five times their cost.
        unfrozen=0,  # Top layers of both towers to train.
        contrastive=0.0,  # The weight of Eq. 3,
        balance=0.5,  # its lambda
        temperature=0.02,  # and its tau.
        sentence_encoder="",  # A frozen BERT that reads keys' descriptions.
        tagger=True,
        vocabulary=4000,
        embedding=32,
        dialog_length=24,
        width=48,
        heads=12,
        layers=1,
        dropout=0.1,
        word_dropout=0.08,  # Trains the unknown word, which new values and titles are.
    )
    config.eval.update(threshold=0.5, best_guess=True)
    config.train.update(
        steps=600,
        pack_size=16,
        learning_rate=3e-3,
        prior_rate_scale=3.0,
        unfrozen_rate=1e-5,
        weight_decay=0.05,
        checkpoint_every=100,
        eval_at_start=True,
    )
    variants = set(variant.split(",")) - {""}
    if unknown := variants - set(VARIANTS):
        raise InputError(f"carryover has no variant {min(unknown)}; it has {', '.join(VARIANTS)}")
    if "screens" in variants:
        config.data.reader, config.model.crops = "screens", True
        config.train.update(steps=400, learning_rate=3e-4, prior_rate_scale=30.0)
    if "paper" in variants:
        # A.7. Its 100 epochs were 821,000 steps; 516 is 512 rounded up to heads.
        config.model.update(picture=True, utterance=True, evidence=False, crops=False, tagger=False)
        config.model.update(embedding=300, width=516, dialog_length=64, vocabulary=30_000)
        config.eval.best_guess = False
        config.train.update(batch_size=160, learning_rate=1e-3, schedule="constant", warmup_steps=0)
        config.train.update(steps=3000, weight_decay=0.0, clip_norm=0.0, checkpoint_every=250)
    return config
