"""UniTranSeR's picture features, from transformers' ResNet."""

import functools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import Image

from jaxdlg.backbones import hub, pictures, slicing
from jaxdlg.backbones.slicing import MEAN, SIDE, SLICES, STD
from jaxdlg.data.cuts import EXTRAS
from jaxdlg.errors import InputError
from jaxdlg.lazy import Lazy
from jaxdlg.torch import frozen

_BATCH = 4
Features = Float[np.ndarray, "slices features_and_extras"]


class PictureEncoder(Lazy):
    """Loads the backbone when it first meets a picture. `size` is what the network reads."""

    def __init__(self, backbone: str, size: int) -> None:
        self.backbone, self.size = backbone, size

    @functools.cached_property
    def _resnet(self) -> Any:
        return frozen.from_hub(self.backbone)

    def __call__(self, sources: Mapping[str, Any], device: torch.device) -> dict[str, Features]:
        """By name, the features of files, of PIL images, and of whole pictures' vectors."""
        encode = functools.partial(self._encode, device=device)
        found, files = {}, {}
        for name, source in sources.items():
            if isinstance(source, np.ndarray):
                if source.shape != (self.size,):
                    wanted = f"{self.size} features, not an array of shape {source.shape}"
                    raise InputError(f"{name}: give a file, a PIL image or a vector of {wanted}")
                found[name] = np.tile(np.append(source, [0, 0, 1]), (SLICES, 1))
            elif self.size == 1:
                raise InputError(f"{name}: this model was trained without pictures")
            elif isinstance(source, Image.Image):
                pixels, geometry = slicing.sliced(pictures.as_shown(source))
                found[name] = np.hstack([encode(pixels[None])[0], geometry])
            elif "://" in source:
                raise InputError(f"{name}: download the picture, and give its path")
            elif not os.path.exists(source):
                raise InputError(f"{name} is neither a file nor an id given to set_catalog")
            else:
                files[name] = source
        if files:
            identity = hub.identity(self.backbone)
            results = slicing.features(list(files.values()), encode, identity, "torch", _BATCH)
            for name, result in zip(files, results, strict=True):
                if isinstance(result, InputError):
                    raise result
                found[name] = result
        for name, features in found.items():
            if features.shape[1] != self.size + EXTRAS:
                raise InputError(
                    f"{name}: this model was trained on its corpus's own picture features; "
                    f"give a vector of {self.size} of those in place of each picture"
                )
        return {name: features.astype(np.float16) for name, features in found.items()}

    @torch.no_grad()
    def _encode(self, pixels: UInt8[np.ndarray, "batch h w 3"], device: torch.device) -> np.ndarray:
        x = torch.tensor((pixels / 255 - MEAN) / STD, dtype=torch.float32, device=device)
        x = x.view(-1, SIDE // SLICES, SIDE, 3).permute(0, 3, 1, 2)
        with torch.autocast(device.type, enabled=False):  # The cache holds one precision.
            pooled = self._resnet.to(device)(x).pooler_output
        return pooled.view(len(pixels), SLICES, -1).numpy(force=True)
