"""The joined model on raw dialogs and their facts."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from jaxdlg.data import raw
from jaxdlg.errors import InputError
from jaxdlg.models.search import Search
from jaxdlg.record import Dialog, Triple, Turn
from jaxdlg.tasks.grounded.consensus import consensus
from jaxdlg.tasks.grounded.examples import example, grounded_layout, reply_turns
from jaxdlg.tasks.joined.layout import Example
from jaxdlg.torch.joined.model import JoinedModel

_BATCH = 16  # Dialogs at a time.


class Answerer(JoinedModel):
    """Writes replies that copy their values from a dialog's facts.

    A dialog is what `raw.Reader.dialog` takes. The loss is over all system turns.
    """

    title = "A dialog model that answers from a table of facts"
    summary = """
        jaxdlg's joined model. Carryover picks the rows and values in play, and the decoder copies
        from them. It splits text at spaces and replies in lower case, so write values as its
        training data does. A dialog may have 2,000 facts.
    """
    usage = """
        facts = [
            {"head": "cafe", "relation": "phone", "tail": "555123"},
            {"head": "bank", "relation": "phone", "tail": "555987"},
        ]
        print(model.generate(["hello", "how can i help ?", "call the bank"], facts))

        # One step of fine-tuning, on every system turn.
        import torch

        optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
        model.train()
        model([{"turns": ["call the cafe", "calling 555123"], "facts": facts}]).backward()
        optimizer.step()
    """
    make_layout = grounded_layout

    def __init__(
        self, config: Mapping[str, Any], assets: Mapping[str, bytes], notice: str = ""
    ) -> None:
        super().__init__(config, assets, notice)
        known, data = json.loads(assets["known.json"]), self.config.data
        self._known = set(known["entities"]), known["intentions"], self.wording
        self.search = Search(length=data.max_words, seed=config["seed"], **config["eval"])

    def generate(self, dialog: Any, facts: Sequence[Any] = (), **search: Any) -> str:
        """The next reply. `facts`, each a `head`, `relation` and `tail`, join the dialog's own.

        Takes `method` (greedy, beam, sample), `beams`, `samples`, `temperature`, `cutoff` and
        `seed`. Of several samples, the one that agrees most with the others is given.
        """
        reader = raw.Reader()
        record, more = reader.dialog(dialog), reader.records(Triple, facts, "facts")
        record = dataclasses.replace(record, facts=(*record.facts, *more))
        return self.respond([record], **search)[0]

    def respond(self, dialogs: Sequence[Any], **search: Any) -> list[str]:
        """The next reply of each of many dialogs. See `generate`."""
        settings = dataclasses.replace(self.search, **search)
        if not 0 < settings.length <= self.search.length:
            raise InputError(f"length must be from 1 to {self.search.length}")
        asked = [
            self._example(
                dataclasses.replace(one, turns=(*one.turns, Turn("system"))), len(one.turns)
            )
            for one in raw.Reader().dialogs(dialogs)
        ]
        order = sorted(range(len(asked)), key=lambda row: len(asked[row].clauses[0].facts))
        texts: dict[int, str] = {}
        for start in range(0, len(order), _BATCH):
            rows = order[start : start + _BATCH]
            texts.update(
                zip(rows, self._write([asked[row] for row in rows], settings), strict=True)
            )
        return [texts[row] for row in range(len(asked))]

    def examples(self, dialogs: Sequence[Any]) -> list[Example]:
        """One for each system turn that has text."""
        return [self._example(*turn) for turn in reply_turns(raw.Reader().dialogs(dialogs))]

    def _example(self, dialog: Dialog, turn: int) -> Example:
        data = self.config.data
        return example(dialog, turn, *self._known, data.max_tokens, data.max_words)

    def _write(self, examples: Sequence[Example], search: Search) -> list[str]:
        tokens, scene, clauses, _ = self.batch(examples)
        with self.inferring():
            grounds = self.network.carry(tokens, self.network.read(tokens)[0], scene).grounds
            # One id for all, so that what is sampled does not depend on a dialog's neighbours.
            drawn = self.network.generate(clauses, grounds, torch.zeros_like(clauses.act), search)
        texts = []
        for replies, one in zip(drawn.numpy(force=True), examples, strict=True):
            best = consensus(replies, len(self.wording.replies))
            values = [fact.value for fact in one.clauses[0].facts]
            texts.append(" ".join(self.wording.written(best, values)))
        return texts
