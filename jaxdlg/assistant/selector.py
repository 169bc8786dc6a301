"""Picks the items and slots that an utterance means."""

import dataclasses
import itertools
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from jaxdlg import config as configs
from jaxdlg import device
from jaxdlg.data.carryover import candidates, screens
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Item, Slot, Turn
from jaxdlg.tasks.carryover import deciding, encoding, network, task
from jaxdlg.tasks.carryover.deciding import Calibration, Selection
from jaxdlg.tasks.carryover.examples import Examples
from jaxdlg.tasks.carryover.lexicon import Lexicon, words
from jaxdlg.training import workdir as workdirs

SHORTLIST = 256  # Items that the decoder compares, each with all.
TAGGED_WORDS = 64


class Selector:
    """A trained carryover model, or without `workdir` the pretrained encoder and simple rules."""

    def __init__(
        self,
        workdir: str | os.PathLike[str] | None = None,
        *,
        encoder: str | None = None,
        threshold: float | None = None,
        dtype: str = "auto",
    ) -> None:
        """`encoder` is a hub name or folder; with `workdir`, where its own encoder now lies."""
        device.keep_compilations()
        self._lexicon, self._calibration, self._bank = Lexicon(), Calibration(), None
        if workdir is None:
            config, params = configs.load("carryover"), network.UNTRAINED
        else:
            config = workdirs.load_config(workdir)
            if config.task != "carryover":
                raise InputError(f"{workdir} holds a {config.task} model, not a carryover one")
            params, assets = workdirs.load_params(workdir), workdirs.load_assets(workdir)
            if missing := {task.LEXICON, task.BANK} - set(assets):
                raise InputError(f"{workdir} is incomplete: it has no {min(missing)}")
            self._lexicon = Lexicon.loads(assets[task.LEXICON])
            self._bank = safetensors.numpy.load(assets[task.BANK])["phrases"]
            if task.CALIBRATION in assets:  # A run that was stopped has none yet.
                self._calibration = Calibration.loads(assets[task.CALIBRATION])
        config.model.encoder = encoder or config.model.encoder
        self._threshold = config.eval.threshold if threshold is None else threshold
        if not 0 < self._threshold < 1:
            raise InputError(f"the threshold is {self._threshold}, but must lie between 0 and 1")
        self._best_guess, self._params = config.eval.best_guess, jax.device_put(params)
        self._encoder = encoding.Encoder(config.model, dtype)
        model = network.Network(self._encoder, self._lexicon, device.resolve_dtype(dtype))
        self._logits, self._tag = jax.jit(model.logits), jax.jit(model.tagger.apply)

    def select(
        self,
        utterance: str,
        items: Sequence[Mapping[str, Any] | Item] = (),
        history: Sequence[Mapping[str, Any] | Turn | str] = (),
        **fields: Any,
    ) -> Selection:
        """The arguments are the fields of a line of `jaxdlg select`."""
        fields |= {"utterance": utterance, "items": items, "history": history}
        try:
            dialog = screens.parse(json.dumps(fields, default=_plain), "", 1)
        except InputError as error:
            raise InputError(str(error).removeprefix(", line 1: ")) from None
        return self.resolve(dataclasses.replace(dialog, id="select"))

    __call__ = select

    def check(self, dialog: Dialog) -> None:
        """Refuses features of the caller's own that this model cannot take."""
        self._lexicon.check_width(dialog.id, len(dialog.turns[-1].features))

    def resolve(self, dialog: Dialog) -> Selection:
        """What the dialog's last turn means. The screen is the list that was shown last."""
        turns = [self._tagged(turn) for turn in dialog.turns]
        case = candidates.make_case(dialog.id, turns, self._lexicon.slot_map)
        if not (turns[-1].text.strip() or turns[-1].features):
            scores = {item.id: 0.0 for item in case.items}
            return Selection([], scores, {}, [], ["the utterance is empty"])
        if not (case.items or case.slots):
            return Selection([], {}, {}, [], ["the screen is empty"])
        looks = self._encoder.look([case], keep=False)
        [whole] = self._encoder.encode([case], self._lexicon, looks, self._bank, keep=False)
        rows = self._shortlist(whole)
        example = whole if len(rows) == len(whole.labels) else whole.only(rows)
        examples = Examples([example], self._encoder, self._lexicon, looks)
        size = max(16, 1 << (len(rows) - 1).bit_length())  # Few sizes, so few compilations.
        capacity = {"candidates": size, "items": size, "screens": 1}
        logits = np.full(len(whole.labels), -np.inf)
        found = self._logits(self._params, examples.pack(np.zeros(1, int), capacity, None))
        logits[rows] = np.asarray(found)[: len(rows)]
        chances = self._calibration.chances(case, logits)
        taken = deciding.decide(case, chances, self._threshold, self._best_guess)
        selection = deciding.selection(case, chances, taken)
        return dataclasses.replace(selection, problems=list(looks.problems.values()))

    def _shortlist(self, example: encoding.Example) -> np.ndarray:
        """The rows of the latest slots, and of the items with the best evidence."""
        case, rows = example.case, np.arange(len(example.labels))
        if "carryover" not in self._params:
            return rows
        scores = (
            example.features[len(case.slots) :, encoding.ITEM]
            @ network.UNTRAINED["prior"]["weights"]
        )
        best = np.lexsort(([item.id for item in case.items], -scores))[:SHORTLIST]
        return np.concatenate(
            [rows[: len(case.slots)][:SHORTLIST], len(case.slots) + np.sort(best)]
        )

    def _tagged(self, turn: Turn) -> Turn:
        """Fills in the slots and intentions of a user turn that came with neither."""
        if "tagger" not in self._params or turn.speaker != "user" or turn.slots or turn.intentions:
            return turn
        lexicon = self._lexicon
        ids = np.array([lexicon.ids(encoding.tagger_tokens(turn.text), TAGGED_WORDS)])
        [tags], [intentions] = jax.device_get(self._tag({"params": self._params["tagger"]}, ids))
        tagged = zip(words(turn.text), tags.argmax(-1), strict=False)
        slots = [
            Slot(lexicon.keys[tag - 1], " ".join(word for word, _ in run))
            for tag, run in itertools.groupby(tagged, key=lambda pair: pair[1])
            if tag
        ]
        named = [
            name for name, logit in zip(lexicon.intentions, intentions, strict=False) if logit > 0
        ]
        return dataclasses.replace(turn, slots=tuple(slots), intentions=tuple(named))


def _plain(value: Any) -> Any:
    """What JSON has no form for."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise InputError(f"a {type(value).__name__} is not text, a number, a list or a path")
