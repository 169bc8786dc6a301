"""Frozen sentence vectors from a BERT, in PyTorch."""

import functools
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from jaxdlg.backbones.sentences_base import SentencesBase
from jaxdlg.torch import frozen
from jaxdlg.torch.layers import unit


class SentenceEncoder(SentencesBase):
    """Runs transformers' BERT in float32 on whatever `device()` is at the time."""

    def __init__(
        self, model: str, device: Callable[[], torch.device] = torch.get_default_device
    ) -> None:
        super().__init__(model, "torch float32")
        self._device = device

    def _encode(self, ids: np.ndarray) -> np.ndarray:
        tokens = torch.tensor(ids, dtype=torch.long, device=self._device())
        real = tokens >= 0
        with torch.no_grad(), torch.autocast(tokens.device.type, enabled=False):
            states = self._bert.to(tokens.device)(tokens * real, attention_mask=real)[0]
        return unit((states * real[..., None]).sum(1)).numpy(force=True)

    @functools.cached_property
    def _bert(self) -> nn.Module:
        return frozen.from_hub(self.model, add_pooling_layer=False)
