"""The shape of a Transformer encoder, whichever framework runs it."""

import dataclasses
from typing import Literal

ACTIVATIONS = ("gelu", "gelu_pytorch_tanh", "quick_gelu")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spec:
    """A tower's shape. It reads text if it has a vocabulary, and pictures otherwise."""

    width: int
    depth: int
    heads: int
    hidden: int
    positions: int
    epsilon: float
    activation: str
    vocabulary: int = 0
    patch: int = 0
    post_norm: bool = False  # BERT normalises after each sum, and not again at the end.
    input_norm: bool = False
    pooling: Literal["token", "probe"] = "token"  # One token's output, or a learnt query's.
    projection: int = 0

    @property
    def stages(self) -> int:
        """The layers, counting a probe as one."""
        return self.depth + (self.pooling == "probe")

    @property
    def grid(self) -> int:
        """Patches along a picture's side."""
        return int(self.positions**0.5)
