"""Picture files to the features of their four slices, by a ResNet-50 with random weights."""

import functools
from typing import TYPE_CHECKING, Any

from benchmarks import photos
from benchmarks.work import OURS, Contender, Setting, Work, torch_variants
from jaxdlg.allocator import keep_memory

if TYPE_CHECKING:
    from benchmarks.torch_mode import Mode

FLOPS = 8.2e9  # Of a whole 224x224 picture. Slices take more, as their odd heights round up.


def _prepare(count: int, setting: Setting) -> None:
    import transformers

    transformers.ResNetModel(transformers.ResNetConfig()).save_pretrained(setting.folder)
    photos.write(setting, count)


def _ours(setting: Setting) -> Contender:
    from jaxdlg import device
    from jaxdlg.backbones.slices import slice_features

    device.keep_scratch()
    run = photos.ours(setting, lambda files: slice_features(files, str(setting.folder)))
    return Contender(run, flops=FLOPS, dtype=str(device.resolve_dtype()))


def baseline(setting: Setting, mode: "Mode") -> Contender:
    """transformers' model and processor, with weights in the precision and channels last."""
    import torch
    import transformers

    from jaxdlg.backbones.slicing import MEAN, SIDE, SLICES, STD

    keep_memory()
    form: Any = {"dtype": getattr(torch, mode.dtype), "memory_format": torch.channels_last}
    model: Any = transformers.ResNetModel.from_pretrained(setting.folder)
    model.to(mode.device, **form)
    processor = transformers.ViTImageProcessorPil(image_mean=MEAN, image_std=STD, resample=3)

    def prepare(picture: Any) -> torch.Tensor:
        pixels = processor(picture, return_tensors="pt").pixel_values[0]
        return torch.stack(pixels.split(SIDE // SLICES, dim=1))

    @torch.inference_mode()
    def encode(some: Any) -> torch.Tensor:
        pooled = model(torch.cat(some).to(mode.device, **form)).pooler_output
        return pooled.reshape(len(some), SLICES, -1)

    return Contender(photos.theirs(setting, prepare, encode), flops=FLOPS)


def works(setting: Setting) -> list[Work]:
    return [
        Work(
            name="resnet",
            title="Picture files to ResNet-50 features",
            unit="pictures",
            prepare=functools.partial(_prepare, 48 if setting.platform == "cpu" else 1024),
            contenders={OURS: {"": _ours}, "transformers": torch_variants(f"{__name__}:baseline")},
            targets={"transformers": 1.5},
        )
    ]
