"""What the joined model's two exports share."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Float
from torch import Tensor

from jaxdlg.errors import InputError
from jaxdlg.tasks.joined.layout import SHAPE, Example, Examples, Layout, Pack
from jaxdlg.tasks.joined.wording import Wording
from jaxdlg.torch.exported import Exported
from jaxdlg.torch.joined.network import Joined
from jaxdlg.torch.losses import total_loss
from jaxdlg.torch.tensors import lay_out


class JoinedModel(Exported):
    """The network and its vocabularies. A subclass makes examples of raw dialogs."""

    make_layout: ClassVar[Callable[[Wording], Layout]]
    network: Joined

    def __init__(
        self, config: Mapping[str, Any], assets: Mapping[str, bytes], notice: str = ""
    ) -> None:
        super().__init__(config, assets, notice)
        self.wording = Wording(assets)
        self._layout = type(self).make_layout(self.wording)
        self.network = Joined(json.loads(assets[SHAPE]), self._layout)

    @property
    def pretrained(self) -> Mapping[str, str]:
        """See `Exported`."""
        return {
            self.config.model.encoder: "its word table and fine-tuned layers are in this folder"
        }

    def examples(self, dialogs: Sequence[Any]) -> list[Example]:
        """What there is to learn from raw dialogs."""
        raise NotImplementedError

    def batch(self, examples: Sequence[Example]) -> Pack:
        """The arguments of `network`: a row an example, padded to the longest."""
        split = Examples(self._layout, examples)
        return lay_out(split, np.arange(len(examples)), 1, None, self.device)

    def loss(self, examples: Sequence[Example]) -> Float[Tensor, ""]:
        """What training minimises."""
        if not examples:
            raise InputError("the dialogs have no turn to learn from")
        losses, weights = self.network(*self.batch(examples)), self.config.model.loss_weights
        return total_loss({name: losses[name] for name in weights}, weights)

    def forward(self, dialogs: Sequence[Any]) -> Float[Tensor, ""]:
        """The training loss of raw dialogs."""
        return self.loss(self.examples(dialogs))
