"""A frozen bottleneck ResNet (He et al. 2016), with batch norm folded into the convolutions."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxdlg.backbones import hub
from jaxdlg.errors import InputError
from jaxdlg.models.layers import DType
from jaxdlg.models.products import matmul


class Conv(nn.Module):
    """A convolution with PyTorch's symmetric padding, as a matrix product for each tap.

    On CPUs, XLA's matrix products use bfloat16 instructions and its convolutions do not.
    """

    features: int
    size: int
    stride: int
    dtype: DType

    @nn.compact
    def __call__(self, x: Float[Array, "batch h w inputs"]) -> Float[Array, "batch y x features"]:
        size, stride, (_, height, width, inputs) = self.size, self.stride, x.shape
        shape = (size, size, inputs, self.features)
        kernel = self.param("kernel", nn.initializers.he_normal(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        padding = [(size // 2, size // 2)] * 2
        if size > 3:
            numbers = ("NHWC", "HWIO", "NHWC")
            kernel = kernel.astype(x.dtype)
            return bias + jax.lax.conv_general_dilated(
                x, kernel, (stride, stride), padding, dimension_numbers=numbers
            )
        x = jnp.pad(x, [(0, 0), *padding, (0, 0)])
        for top, left in np.ndindex(size, size):
            shifted = x[:, top : top + height : stride, left : left + width : stride]
            bias = bias + matmul(shifted, kernel[top, left], self.dtype)
        return bias


class ResNet(nn.Module):
    """Normalised pixels to the mean of the last feature map. Strides are on the 3x3 layers."""

    stem: int = 64
    widths: tuple[int, ...] = (256, 512, 1024, 2048)
    depths: tuple[int, ...] = (3, 4, 6, 3)
    dtype: DType = jnp.float32

    @nn.compact
    def __call__(self, pixels: Float[Array, "batch h w 3"]) -> Float[Array, "batch features"]:
        x = nn.relu(Conv(self.stem, 7, 2, self.dtype, name="stem")(pixels))
        x = nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))
        for stage, (width, depth) in enumerate(zip(self.widths, self.depths, strict=True)):
            for block in range(depth):
                name, stride = f"{stage}_{block}", 2 if stage and not block else 1
                y = nn.relu(Conv(width // 4, 1, 1, self.dtype, name=f"{name}_0")(x))
                y = nn.relu(Conv(width // 4, 3, stride, self.dtype, name=f"{name}_1")(y))
                y = Conv(width, 1, 1, self.dtype, name=f"{name}_2")(y)
                if stride > 1 or x.shape[-1] != width:
                    x = Conv(width, 1, stride, self.dtype, name=f"{name}_shortcut")(x)
                x = nn.relu(x + y)
        return x.mean(axis=(1, 2))


def load(model: str, dtype: DType = jnp.float32) -> tuple[ResNet, dict[str, Any]]:
    """The module and parameters of a transformers ResNet."""
    config = hub.settings(model)
    variant = config.get("downsample_in_first_stage") or config.get("downsample_in_bottleneck")
    if config.get("layer_type") != "bottleneck" or variant:
        raise InputError(f"{model}: not a ResNet laid out as microsoft/resnet-50 is")
    state = {name.removeprefix("resnet."): array for name, array in hub.weights(model).items()}
    params = {}
    for name in state:
        if name.endswith(".convolution.weight"):
            layer = name.removesuffix(".convolution.weight")
            parts = [part for part in layer.split(".") if part.isdigit() or part == "shortcut"]
            params["_".join(parts) or "stem"] = _folded(state, layer, dtype)
    sizes = config["embedding_size"], tuple(config["hidden_sizes"]), tuple(config["depths"])
    return ResNet(*sizes, dtype), jax.device_put(params)


def _folded(state: Mapping[str, np.ndarray], layer: str, dtype: DType) -> dict[str, np.ndarray]:
    norm = f"{layer}.normalization"
    scale = state[f"{norm}.weight"] / np.sqrt(state[f"{norm}.running_var"] + 1e-5)
    kernel = state[f"{layer}.convolution.weight"].transpose(2, 3, 1, 0) * scale
    bias = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * scale
    return {"kernel": kernel.astype(dtype), "bias": bias}
