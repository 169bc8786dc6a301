"""Picture files to embeddings, by SigLIP base with random weights.

Ours also embeds 34 regions of each picture, which transformers does not.
"""

import functools
from typing import TYPE_CHECKING, Any

from benchmarks import photos
from benchmarks.work import OURS, Contender, Setting, Work, torch_variants
from jaxdlg.allocator import keep_memory

if TYPE_CHECKING:
    from benchmarks.torch_mode import Mode

FLOPS = 35.4e9  # Of one picture, without the regions.


def _prepare(count: int, setting: Setting) -> None:
    import transformers

    unused = {"num_hidden_layers": 1, "vocab_size": 8, "bos_token_id": 0, "eos_token_id": 0}
    config = transformers.SiglipConfig(text_config=unused)
    transformers.SiglipModel(config).save_pretrained(setting.folder)
    photos.write(setting, count)


def _ours(setting: Setting) -> Contender:
    from jaxdlg import device
    from jaxdlg.backbones.dual import DualEncoder

    device.keep_scratch()
    encoder = DualEncoder(str(setting.folder))
    return Contender(photos.ours(setting, encoder.pictures), flops=FLOPS, dtype=str(encoder.dtype))


def baseline(setting: Setting, mode: "Mode") -> Contender:
    """transformers' model and processor, with SDPA and weights in the precision."""
    import torch
    import transformers

    keep_memory()
    dtype = getattr(torch, mode.dtype)
    model: Any = transformers.SiglipModel.from_pretrained(setting.folder, dtype=dtype)
    tower, processor = model.vision_model.to(mode.device), transformers.SiglipImageProcessorPil()

    def prepare(picture: Any) -> torch.Tensor:
        return processor(picture, return_tensors="pt").pixel_values

    @torch.inference_mode()
    def encode(some: Any) -> torch.Tensor:
        return tower(torch.cat(some).to(mode.device, dtype)).pooler_output

    return Contender(photos.theirs(setting, prepare, encode), flops=FLOPS)


def works(setting: Setting) -> list[Work]:
    on_cpu = setting.platform == "cpu"
    return [
        Work(
            name="siglip",
            title="Picture files to SigLIP features",
            unit="pictures",
            prepare=functools.partial(_prepare, 16 if on_cpu else 1024),
            contenders={OURS: {"": _ours}, "transformers": torch_variants(f"{__name__}:baseline")},
            targets={"transformers": 1.2 if on_cpu else 1.5},
        )
    ]
