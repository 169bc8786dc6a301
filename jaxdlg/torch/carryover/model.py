"""The exported carryover model, on raw utterances, items, pictures and videos."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from jaxdlg.data.carryover import arguments
from jaxdlg.data.raw import listed
from jaxdlg.record import Dialog
from jaxdlg.tasks.carryover import settings
from jaxdlg.tasks.carryover.deciding import Selection
from jaxdlg.tasks.carryover.encoding import Encoder
from jaxdlg.tasks.carryover.selecting import Selecting
from jaxdlg.torch import tensors
from jaxdlg.torch.carryover.network import Batch, Network
from jaxdlg.torch.dual import DualEncoder
from jaxdlg.torch.exported import Exported
from jaxdlg.torch.losses import total_loss
from jaxdlg.torch.sentences import SentenceEncoder

Screens = Iterable[Mapping[str, Any]]


class Selector(Exported, Selecting):
    """`select` is that of `jaxdlg.Selector`. Calling the module gives a training loss."""

    title = "Multimodal context carryover"
    summary = (
        "Decides which items on the screen and which earlier slots an utterance means. It follows"
        ' Wanigasekara et al., "Multimodal Context Carryover" (2022), and reads English. An item'
        " has an `id`, and may have an `image` (a path, a URL or a PIL image), a `video`, a"
        " `title`, a `type`, a `price` and `attributes`."
    )
    usage = """\
items = [{"id": "a", "title": "Red bag"}, {"id": "b", "title": "Blue shoes"}]
history = [{"text": "something cheap", "slots": {"price": "cheap"}}]
found = model.select("the second one", items, history)
print(found.selected, found.scores, found.carried)

# Fine-tuning: a screen has the same fields, and the right answer.
screen = {"utterance": "the second one", "items": items, "history": history}
loss = model.train()([screen | {"target": "b", "carried": {"price": "cheap"}}])
loss.backward()
"""
    network: Network

    def __init__(
        self, config: Mapping[str, Any], assets: Mapping[str, bytes], notice: str = ""
    ) -> None:
        Exported.__init__(self, config, assets, notice)
        encoder = Encoder(self.config.model, self._dual, self._sentences)
        Selecting.__init__(self, self.config, self.assets, encoder, "the model")
        self.network = Network(encoder, self._lexicon)

    @property
    def pretrained(self) -> Mapping[str, str]:
        model = self.config.model
        parts = {
            model.encoder: "embeds pictures, videos, titles and utterances",
            model.sentence_encoder: "embeds utterances and the descriptions of keys",
        }
        return {name: use for name, use in parts.items() if name}

    def resolve(self, dialog: Dialog) -> Selection:
        """What the dialog's last turn means. There is no dropout, whatever the module's mode."""
        with self.inferring():
            return super().resolve(dialog)

    def batch(self, screens: Screens) -> Batch:
        """The tensors that `network` takes. In training mode some words become unknown.

        A screen is a line of a training file: `select`'s arguments, with `target` and `carried`.
        """
        named = {f"screens[{at}]": screen for at, screen in enumerate(listed(screens, "screens"))}
        with arguments.screens(named, labelled=True) as dialogs:
            examples, size = self.examples(dialogs), self.config.train.pack_size
            draw = tensors.fresh_draw(len(examples)) if self.training else None
            return tensors.lay_out(examples, range(len(examples)), size, draw, self.device)

    def forward(self, screens: Screens) -> Tensor:
        """The training loss of `screens`, which are those of `batch`."""
        weights = settings.loss_weights(self.config.model)
        return total_loss(self.network(self.batch(screens)), weights)

    def _logits(self, pack: Any) -> np.ndarray:
        return tensors.to_numpy(self.network.logits(tensors.stack([pack], self.device))[0])

    def _tag(self, words: np.ndarray) -> Any:
        return tensors.to_numpy(self.network.tagger(tensors.to_tensors(words, self.device)))

    def _dual(self, name: str) -> DualEncoder:
        return DualEncoder(name, self._place)

    def _sentences(self, name: str) -> SentenceEncoder:
        return SentenceEncoder(name, self._place)

    def _place(self) -> torch.device:
        """The frozen encoders are no part of the module, but follow it to its device."""
        return self.device
