"""Maps a network's weights to and from Flax's tree, by their names.

`encoder.text.0.query.weight` is `encoder/text_0/query/kernel`. A module whose children are named
otherwise in Flax says so in a dictionary `flax_names`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from jaxdlg.errors import InputError


class _Rule(NamedTuple):
    """Parameters, the Flax arrays that hold the same, and the way there and back."""

    parameters: Sequence[torch.Tensor]
    names: Sequence[str]
    to_flax: Callable[..., Sequence[np.ndarray]] = lambda x: [x]
    to_torch: Callable[..., Sequence[np.ndarray]] = lambda x: [x]


def _kernel(weight: torch.Tensor, *names: str) -> _Rule:
    """A matrix that Flax keeps transposed, and perhaps cut into gates."""
    return _Rule(
        [weight], names, lambda x: np.hsplit(x.T, len(names)), lambda *xs: [np.hstack(xs).T]
    )


def _lstm(lstm: nn.LSTM, path: str) -> Iterator[_Rule]:
    yield _kernel(lstm.weight_ih_l0, *(f"{path}i{gate}/kernel" for gate in "ifgo"))  # type: ignore[arg-type]
    yield _kernel(lstm.weight_hh_l0, *(f"{path}h{gate}/kernel" for gate in "ifgo"))  # type: ignore[arg-type]
    # PyTorch adds two biases where Flax has one. Adding -0.0 changes no bit.
    yield _Rule(
        [lstm.bias_ih_l0, lstm.bias_hh_l0],  # type: ignore[list-item]
        [f"{path}h{gate}/bias" for gate in "ifgo"],
        lambda first, second: np.split(first + second, 4),
        lambda *xs: [np.full_like(np.hstack(xs), -0.0), np.hstack(xs)],
    )


def _gru(gru: nn.GRU, path: str) -> Iterator[_Rule]:
    ways = {"": "forward/", "_reverse": "backward/"} if gru.bidirectional else {"": ""}
    for suffix, way in ways.items():
        for side, folder in (("ih", f"{path}{way}input/"), ("hh", path + way)):
            yield _kernel(getattr(gru, f"weight_{side}_l0{suffix}"), f"{folder}kernel")
            yield _Rule([getattr(gru, f"bias_{side}_l0{suffix}")], [f"{folder}bias"])


def _rules(module: nn.Module, path: str = "") -> Iterator[_Rule]:
    renamed = getattr(module, "flax_names", {})
    if isinstance(module, nn.LSTM):
        yield from _lstm(module, path)
    elif isinstance(module, nn.GRU):
        yield from _gru(module, path)
    else:
        for name, parameter in module.named_parameters(recurse=False):
            if name == "weight" and isinstance(module, nn.Linear):
                yield _kernel(parameter, f"{path}kernel")
            elif name == "weight" and isinstance(module, nn.Embedding | nn.LayerNorm):
                leaf = "embedding" if isinstance(module, nn.Embedding) else "scale"
                yield _Rule([parameter], [path + leaf])
            else:
                yield _Rule([parameter], [path + renamed.get(name, name)])
    start = f"{path[:-1]}_" if isinstance(module, nn.ModuleList) else path
    for name, child in module.named_children():
        yield from _rules(child, f"{start}{renamed.get(name, name)}/")


def check_tensors(
    given: Mapping[str, np.ndarray | torch.Tensor],
    wanted: Mapping[str, np.ndarray | torch.Tensor],
    source: object,
) -> None:
    """Names every tensor that is left over, missing or of another shape."""
    faults = [f"{name} is unmapped" for name in sorted(given.keys() - wanted.keys())]
    faults += [f"{name} is missing" for name in sorted(wanted.keys() - given.keys())]
    faults += [
        f"{name} has shape {tuple(given[name].shape)}, not {tuple(wanted[name].shape)}"
        for name in sorted(given.keys() & wanted.keys())
        if tuple(given[name].shape) != tuple(wanted[name].shape)
    ]
    if faults:
        raise InputError(f"{source} does not fit the model's config: {'; '.join(faults)}")


def to_flax(network: nn.Module, gradients: bool = False) -> dict[str, np.ndarray]:
    """The weights, or their gradients, under names like `encoder/text_0/query/kernel`."""

    def read(parameter: torch.Tensor) -> np.ndarray:
        tensor = parameter.grad if gradients else parameter
        return (torch.zeros_like(parameter) if tensor is None else tensor).float().numpy(force=True)

    arrays: dict[str, np.ndarray] = {}
    for rule in _rules(network):
        values = rule.to_flax(*map(read, rule.parameters))
        # An LSTM's two biases have the same gradient, which is that of their sum.
        share = len(rule.parameters) if gradients else 1
        arrays |= {name: x / share for name, x in zip(rule.names, values, strict=True)}
    return arrays


@torch.no_grad()
def from_flax(
    network: nn.Module, arrays: Mapping[str, np.ndarray], source: object = "the checkpoint"
) -> None:
    """Sets every weight of `network` from the arrays that `to_flax` would give."""
    check_tensors(arrays, to_flax(network), source)
    for rule in _rules(network):
        values = rule.to_torch(*(np.asarray(arrays[name]) for name in rule.names))
        for parameter, value in zip(rule.parameters, values, strict=True):
            parameter.copy_(torch.tensor(value))
