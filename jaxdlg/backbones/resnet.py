"""A frozen bottleneck ResNet (He et al. 2016), with batch norm folded into the convolutions."""

import functools
from collections.abc import Iterator, Mapping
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

Maps = Float[Array, "batch height width channels"]
_LOW = 4  # In maps of so few rows, the products with padding are worth leaving out.
_EARLY = 2  # The stages whose maps are larger than their weights.


class Conv(nn.Module):
    """A convolution with PyTorch's symmetric padding.

    On CPUs, XLA's matrix products use bfloat16 instructions and its convolutions do not, so there
    it is a matrix product for each row of the kernel.
    """

    features: int
    size: int
    stride: int
    dtype: DType
    for_cpu: bool

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        size, stride = self.size, self.stride
        shape = (size, size, x.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.he_normal(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        if size == 1:
            return bias + matmul(x[:, ::stride, ::stride], kernel[0, 0], self.dtype)
        if size == 3 and self.for_cpu:
            return sum(self._by_kernel_row(x, kernel), bias)
        dtype = jnp.float32 if self.for_cpu else self.dtype
        return bias + jax.lax.conv_general_dilated(
            x.astype(dtype),
            kernel.astype(dtype),
            (stride, stride),
            [(size // 2, size // 2)] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )

    def _by_kernel_row(self, x: Maps, kernel: Array) -> Iterator[Maps]:
        stride, (batch, height, width, inputs) = self.stride, x.shape
        x = jnp.pad(x, ((0, 0), (0, 0), (1, 1), (0, 0)))
        x = jnp.stack([x[:, :, left : left + width : stride] for left in range(3)], axis=3)
        x = x.reshape(batch, height, -1, 3 * inputs)  # Each place, between its two neighbours.
        for top, weights in enumerate(kernel.reshape(3, 3 * inputs, -1)):
            wanted = range(top - 1, top - 1 + height, stride)
            above, below = int(wanted[0] < 0), int(wanted[-1] == height)
            rows = slice(wanted.start + above * stride, wanted.stop, stride)
            if stride == 1 and height > _LOW:  # The three products then share one input.
                y = matmul(x, weights, self.dtype)[:, rows]
            else:
                y = matmul(x[:, rows], weights, self.dtype)
            yield jnp.pad(y, ((0, 0), (above, below), (0, 0), (0, 0)))


class ResNet(nn.Module):
    """Normalised pixels to the last feature map. Strides are on the 3x3 layers."""

    stem: int = 64
    widths: tuple[int, ...] = (256, 512, 1024, 2048)
    depths: tuple[int, ...] = (3, 4, 6, 3)
    dtype: DType = jnp.float32
    for_cpu: bool = True  # Changes the order of the arithmetic, and nothing else.

    @nn.compact
    def __call__(self, x: Maps, start: int = 0, stop: int | None = None) -> Maps:
        """Runs the stages from `start` up to `stop`. The stem goes with stage 0."""
        conv = functools.partial(Conv, dtype=self.dtype, for_cpu=self.for_cpu)
        if start == 0:
            x = _max_pool(nn.relu(conv(self.stem, 7, 2, name="stem")(x)))
        for stage, width in list(enumerate(self.widths))[start:stop]:
            for block in range(self.depths[stage]):
                name, stride = f"{stage}_{block}", 2 if stage and not block else 1
                y = nn.relu(conv(width // 4, 1, 1, name=f"{name}_0")(x))
                y = nn.relu(conv(width // 4, 3, stride, name=f"{name}_1")(y))
                y = conv(width, 1, 1, name=f"{name}_2")(y)
                if stride > 1 or x.shape[-1] != width:
                    x = conv(width, 1, stride, name=f"{name}_shortcut")(x)
                x = nn.relu(x + y).astype(self.dtype)  # Half the memory to pass through.
        return x


def _max_pool(x: Maps) -> Maps:
    """3x3 at stride 2, of values that are not negative. `nn.max_pool` is slow on CPUs."""
    height, width = x.shape[1:3]
    x = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    taps = (x[:, i : i + height : 2, j : j + width : 2] for i, j in np.ndindex(3, 3))
    return functools.reduce(jnp.maximum, taps)


def pooled(
    module: ResNet, params: Mapping[str, Any], pixels: Float[Array, "pictures slices h w 3"]
) -> Float[Array, "pictures slices features"]:
    """The mean of each slice's last feature map.

    A CPU takes the early stages a picture at a time, so that their maps stay in its cache.
    """
    apply: Any = functools.partial(module.apply, {"params": params})
    if module.for_cpu:
        maps = jax.lax.map(functools.partial(apply, stop=_EARLY), pixels)
        maps = apply(jax.lax.collapse(maps, 0, 2), start=_EARLY)
    else:
        maps = apply(jax.lax.collapse(pixels, 0, 2))
    return maps.mean(axis=(1, 2), dtype=jnp.float32).reshape(*pixels.shape[:2], -1)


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
    return ResNet(*sizes, dtype, jax.default_backend() == "cpu"), jax.device_put(params)


def _folded(state: Mapping[str, np.ndarray], layer: str, dtype: DType) -> dict[str, np.ndarray]:
    norm = f"{layer}.normalization"
    scale = state[f"{norm}.weight"] / np.sqrt(state[f"{norm}.running_var"] + 1e-5)
    kernel = state[f"{layer}.convolution.weight"].transpose(2, 3, 1, 0) * scale
    bias = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * scale
    return {"kernel": kernel.astype(dtype), "bias": bias}
