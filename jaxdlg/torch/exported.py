"""What all exported models share."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import nn

from jaxdlg.errors import InputError
from jaxdlg.lazy import Lazy


class Settings(dict[str, Any]):
    """Nested settings whose keys are attributes too."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__({key: _setting(value) for key, value in values.items()})

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"the config has no key {key}")
        return self[key]


def _setting(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_setting, value))
    return Settings(value) if isinstance(value, Mapping) else value


class Exported(Lazy, nn.Module):
    """A network with the settings and files that turn raw input into its tensors.

    A subclass builds `network`, which holds every trained weight once and nothing frozen.
    """

    title: ClassVar[str]
    summary: ClassVar[str]  # For the model card, in Markdown: what it does, and its paper.
    usage: ClassVar[str]  # For the model card: Python that runs as it is, given `model`.
    folders: ClassVar[tuple[str, ...]] = ()  # Those of `home` that go wherever the weights go.
    home: Path  # The workdir or exported folder that it was read from; set after `__init__`.
    network: nn.Module

    def __init__(
        self, config: Mapping[str, Any], assets: Mapping[str, bytes], notice: str = ""
    ) -> None:
        super().__init__()
        self.config, self.assets, self.notice = Settings(config), dict(assets), notice

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return next(self.network.parameters()).device

    @property
    def pretrained(self) -> Mapping[str, str]:
        """For the model card: the hub name of each pretrained part, and what it serves for."""
        return {}

    @contextlib.contextmanager
    def inferring(self) -> Iterator[None]:
        """No dropout and no gradients for a while, also in the middle of fine-tuning."""
        modes = {module: module.training for module in self.modules()}
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            for module, mode in modes.items():
                module.training = mode

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a new folder that `load` and `jaxdlg import` read."""
        from jaxdlg.torch.folder import save

        save(self, folder)

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        """`to`, `half` and their like all pass through here."""
        if (dtype := fn(torch.zeros(1, dtype=torch.float32)).dtype) != torch.float32:
            raise InputError(
                f"the weights stay in float32, not {dtype}; for half precision use torch.autocast"
            )
        return super()._apply(fn, recurse)
