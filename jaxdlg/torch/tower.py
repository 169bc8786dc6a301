"""The layers of a pretrained Transformer encoder that may be trained."""

import functools
from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from jaxdlg.backbones.spec import Spec
from jaxdlg.torch.layers import attend

ACTIVATIONS: Mapping[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_pytorch_tanh": functools.partial(F.gelu, approximate="tanh"),
    "quick_gelu": lambda x: x * torch.sigmoid(1.702 * x),
}


class Layer(nn.Module):
    """Attention, then a feed-forward layer.

    A `probe` is SigLIP's pooling head: no norm before attention, and no sum after it.
    """

    def __init__(self, spec: Spec, dropout: float = 0.0, probe: bool = False) -> None:
        super().__init__()
        self.spec, self.probe, width = spec, probe, spec.width
        self.attention_norm = nn.Identity() if probe else nn.LayerNorm(width, spec.epsilon)
        self.feed_norm = nn.LayerNorm(width, spec.epsilon)
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.up, self.down = nn.Linear(width, spec.hidden), nn.Linear(spec.hidden, width)
        self.drop = nn.Dropout(dropout)

    def forward(
        self,
        x: Float[Tensor, "batch length width"],
        allowed: Bool[Tensor, "#batch #queries length"] | None,
        queries: Float[Tensor, "batch queries width"] | None = None,
    ) -> Float[Tensor, "batch queries width"]:
        """The outputs at `queries`, by default at every place."""
        spec, y = self.spec, x if queries is None else queries
        seen, asking = x, y
        if not spec.post_norm:
            seen = self.attention_norm(x)
            asking = seen if queries is None else self.attention_norm(y)
        mixed = attend(self.query(asking), self.key(seen), self.value(seen), allowed, spec.heads)
        mixed = self.drop(self.out(mixed))
        y = mixed if self.probe else y + mixed
        y = self.attention_norm(y) if spec.post_norm else y
        hidden = self.up(y if spec.post_norm else self.feed_norm(y))
        y = y + self.drop(self.down(ACTIVATIONS[spec.activation](hidden)))
        return self.feed_norm(y) if spec.post_norm else y


class Top(nn.Module):
    """A tower's `top` last stages, which end in an embedding."""

    def __init__(self, spec: Spec, top: int) -> None:
        super().__init__()
        self.spec, stages = spec, range(spec.stages - top, spec.stages)
        self.layers = nn.ModuleList(Layer(spec, probe=stage == spec.depth) for stage in stages)
        self.layers.flax_names = {str(at): str(stage) for at, stage in enumerate(stages)}  # type: ignore[assignment]
        width = spec.width
        if spec.pooling == "probe":
            self.first = nn.Embedding(1, width)
        self.final_norm = nn.Identity() if spec.post_norm else nn.LayerNorm(width, spec.epsilon)
        self.projection = nn.Linear(width, spec.projection) if spec.projection else nn.Identity()

    def forward(
        self,
        x: Float[Tensor, "batch length width"],
        allowed: Bool[Tensor, "#batch #length length"] | None,
        place: Int[Tensor, " batch"],
        windows: Bool[Tensor, "#batch views length"],
    ) -> Float[Tensor, "batch views embedding"]:
        """Embeddings, each pooled over one of the `windows`.

        Only the token at `place`, or the probe, goes through the last stage.
        """
        *lower, last = self.layers
        for layer in lower:
            x = layer(x, allowed)
        if self.spec.pooling == "probe":
            x, query = self.final_norm(x), self.first.weight
        else:
            query = x.take_along_dim(place[:, None, None], 1)
        y = last(x, windows, query.expand(len(x), windows.shape[-2], -1))
        return self.projection(y if self.spec.pooling == "probe" else self.final_norm(y))
