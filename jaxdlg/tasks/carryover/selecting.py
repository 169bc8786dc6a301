"""From an utterance and its screen to a selection, around a network of either framework."""

import abc
import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import safetensors.numpy
from jaxtyping import Float, Int

from jaxdlg.data.carryover import arguments, candidates
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Item, Slot, Turn
from jaxdlg.tasks.carryover import deciding, encoding
from jaxdlg.tasks.carryover.deciding import Calibration, Selection
from jaxdlg.tasks.carryover.examples import Examples
from jaxdlg.tasks.carryover.lexicon import Lexicon, words
from jaxdlg.tasks.carryover.settings import PRIOR_WEIGHTS

LEXICON, BANK, CALIBRATION = "lexicon.json", "phrases.safetensors", "calibration.json"
SHORTLIST = 256  # Items that the decoder compares, each with all.
TAGGED_WORDS = 64


class Selecting(abc.ABC):
    """All of a selector but its network."""

    def __init__(
        self,
        config: Any,
        assets: Mapping[str, bytes] | None,
        encoder: encoding.Encoder,
        source: object,
    ) -> None:
        """`assets` are those of a trained model, and `source` is their place, for messages."""
        self._encoder, self._decision, self._trained = encoder, config.eval, assets is not None
        if not 0 < (threshold := config.eval.threshold) < 1:
            raise InputError(f"the threshold is {threshold}, but must lie between 0 and 1")
        self._lexicon, self._calibration, self._bank = Lexicon(), Calibration(), None
        if assets is not None:
            if missing := {LEXICON, BANK} - set(assets):
                raise InputError(f"{source} is incomplete: it has no {min(missing)}")
            self._lexicon = Lexicon.loads(assets[LEXICON])
            self._bank = safetensors.numpy.load(assets[BANK])["phrases"]
            if CALIBRATION in assets:  # A run that was stopped has none yet.
                self._calibration = Calibration.loads(assets[CALIBRATION])

    @abc.abstractmethod
    def _logits(self, pack: Any) -> Float[np.ndarray, " candidates"]:
        """The network's output for one pack."""

    @abc.abstractmethod
    def _tag(self, words: Int[np.ndarray, "turns length"]) -> tuple[np.ndarray, np.ndarray]:
        """The tagger's output."""

    def select(
        self,
        utterance: str,
        items: Sequence[Mapping[str, Any] | Item] = (),
        history: Sequence[Mapping[str, Any] | Turn | str] = (),
        **fields: Any,
    ) -> Selection:
        """The arguments are the fields of a line of `jaxdlg select`; a picture may be PIL's."""
        fields |= {"utterance": utterance, "items": items, "history": history}
        with arguments.screens({"select": fields}) as [dialog]:
            return self.resolve(dialog)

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
        logits = np.full(len(whole.labels), -np.inf)
        pack = examples.pack(np.zeros(1, int), examples.room(size), None)
        logits[rows] = self._logits(pack)[: len(rows)]
        selection = self.decide(case, logits)
        return dataclasses.replace(selection, problems=list(looks.problems.values()))

    def examples(self, dialogs: Iterable[Dialog]) -> Examples:
        """The arrays of the dialogs' last turns, as training has them. Nothing is tagged."""
        cases = [candidates.make_case(d.id, d.turns, self._lexicon.slot_map) for d in dialogs]
        if not (cases := [case for case in cases if case.slots or case.items]):
            raise InputError("no screen has an item or a slot to decide on")
        looks = self._encoder.look(cases)
        if looks.problems:
            raise InputError(next(iter(looks.problems.values())))
        encoded = self._encoder.encode(cases, self._lexicon, looks, self._bank)
        return Examples(encoded, self._encoder, self._lexicon, looks)

    def decide(self, case: candidates.Case, logits: Float[np.ndarray, " candidates"]) -> Selection:
        """From the network's output to a selection."""
        chances = self._calibration.chances(case, logits)
        taken = deciding.decide(case, chances, self._decision.threshold, self._decision.best_guess)
        return deciding.selection(case, chances, taken)

    def _shortlist(self, example: encoding.Example) -> np.ndarray:
        """The rows of the latest slots, and of the items with the best evidence."""
        case, rows = example.case, np.arange(len(example.labels))
        if not self._trained:
            return rows
        scores = example.features[len(case.slots) :, encoding.ITEM] @ PRIOR_WEIGHTS
        best = np.lexsort(([item.id for item in case.items], -scores))[:SHORTLIST]
        return np.concatenate(
            [rows[: len(case.slots)][:SHORTLIST], len(case.slots) + np.sort(best)]
        )

    def _tagged(self, turn: Turn) -> Turn:
        """Fills in the slots and intentions of a user turn that came with neither."""
        if not self._lexicon.keys or turn.speaker != "user" or turn.slots or turn.intentions:
            return turn
        lexicon = self._lexicon
        ids = np.array([lexicon.ids(encoding.tagger_tokens(turn.text), TAGGED_WORDS)])
        [tags], [intentions] = self._tag(ids)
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
