"""SigLIP, CLIP and ALBEF in PyTorch, on the preprocessing that the JAX side has."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from jaxdlg.backbones.dual_base import CLIP_MEAN, CLIP_STD, SIGLIP, DualBase, Side, albef_arrays
from jaxdlg.torch import convert, frozen
from jaxdlg.torch.layers import unit
from jaxdlg.torch.tower import Top


class DualEncoder(DualBase):
    """Runs transformers' towers in float32 on whatever `device()` is at the time.

    The last stage is a `Top`, because transformers cannot pool over a region.
    """

    def __init__(
        self, model: str = SIGLIP, device: Callable[[], torch.device] = torch.get_default_device
    ) -> None:
        """`model` is a hub name or a folder."""
        super().__init__(model, "torch float32")
        self._device = device

    @property
    def platform(self) -> str:  # type: ignore[override]
        return self._device().type

    def top(self, side: Side, top: int) -> Top:
        """A copy of a tower's `top` last stages, which may be trained."""
        params, module = self.top_params(side, top), Top(self.spec(side), top)
        convert.from_flax(module, dict(_leaves(params)), self.model)
        return module

    def forward(self, side: Side, inputs: Tensor, top: int = 0) -> Tensor:
        """Embeddings or states from `tokens` or `pixels`, in float32 and without the cache."""
        tower, last = (module.to(inputs.device) for module in self._modules[side])
        if side == "text":
            mask = None if self.family == "siglip" else inputs >= 0
            ids = torch.where(inputs < 0, 1, inputs)  # SigLIP sees its padding, which is token 1.
            found = tower(ids, attention_mask=mask, output_hidden_states=True)
        else:
            mean, std = (0.5, 0.5) if self.family == "siglip" else (CLIP_MEAN, CLIP_STD)
            pixels = inputs / 255
            pixels = (pixels - pixels.new_tensor(mean)) / pixels.new_tensor(std)
            found = tower(pixels.permute(0, 3, 1, 2), output_hidden_states=True)
        states = found.hidden_states[self.spec(side).stages - (top or 1)]
        if top:
            return states
        if side == "text":
            return embed_texts(last, self.family, states, inputs)
        return embed_pictures(last, states, torch.from_numpy(self.windows).to(states.device))

    def _encode(self, side: Side, top: int, inputs: np.ndarray) -> np.ndarray:
        tensor = torch.tensor(inputs, device=self._device())
        with torch.no_grad(), torch.autocast(tensor.device.type, enabled=False):
            found = self.forward(side, tensor.long() if side == "text" else tensor, top)
        return found.numpy(force=True)

    @functools.cached_property
    def _modules(self) -> dict[Side, tuple[nn.Module, nn.Module]]:
        if self.family == "albef":
            specs = self.spec("text"), self.spec("picture")
            text, picture = frozen.albef(self.model, albef_arrays(self.model), *specs)
        else:
            both = frozen.from_hub(self.model)
            text, picture = both.text_model, both.vision_model
        return {"text": (text, self.top("text", 1)), "picture": (picture, self.top("picture", 1))}


def embed_texts(
    top: nn.Module,
    family: str,
    states: Float[Tensor, "texts length width"],
    ids: Int[Tensor, "texts length"],
) -> Float[Tensor, "texts embedding"]:
    """Embeddings from the states that enter `top`. `ids` are padded with -1."""
    real, length = (ids >= 0)[:, None], ids.shape[1]
    first = ids.new_zeros(len(ids), dtype=torch.long)
    if family == "siglip":
        views = top(states, None, first + length - 1, torch.ones_like(real))
    elif family == "clip":
        views = top(states, real.new_ones(1, length, length).tril(), real.sum((1, 2)) - 1, real)
    else:
        views = top(states, real, first, real)
    return unit(views[:, 0].float())


def embed_pictures(
    top: nn.Module, states: Float[Tensor, "pictures length width"], windows: Tensor | None = None
) -> Float[Tensor, "pictures views embedding"]:
    """Embeddings from the states that enter `top`: of each of `windows`, or else of the whole."""
    if windows is None:
        windows = states.new_ones(1, states.shape[1], dtype=torch.bool)
    first = states.new_zeros(len(states), dtype=torch.long)
    return unit(top(states, None, first, windows[None]).float())


def _leaves(tree: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, node in tree.items():
        yield from (
            _leaves(node, f"{path}{name}/") if isinstance(node, Mapping) else [(path + name, node)]
        )
