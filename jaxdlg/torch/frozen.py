"""Frozen pretrained towers, as transformers builds them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from jaxdlg.backbones import hub
from jaxdlg.backbones.spec import Spec
from jaxdlg.errors import InputError

# ALBEF has no class in transformers, but its towers are a BERT and what became BLIP's ViT.
_ALBEF_NAMES = {
    "text_encoder.bert.": "text_encoder.",
    "LayerNorm.gamma": "LayerNorm.weight",
    "LayerNorm.beta": "LayerNorm.bias",
    "cls_token": "embeddings.class_embedding",
    "pos_embed": "embeddings.position_embedding",
    "patch_embed.proj": "embeddings.patch_embedding",
    "visual_encoder.norm.": "visual_encoder.post_layernorm.",
    "blocks.": "encoder.layers.",
    ".attn.qkv": ".self_attn.qkv",
    ".attn.proj": ".self_attn.projection",
    ".norm1": ".layer_norm1",
    ".norm2": ".layer_norm2",
}


def from_hub(model: str, **options: Any) -> Any:
    """The float32 model of a hub name or folder. No request is made if it is already here."""
    import transformers  # It takes seconds, which a model that meets no picture is spared.

    hub.settings(model)
    folder = hub.file(model, hub.WEIGHTS).parent
    options |= {"dtype": torch.float32, "use_safetensors": True, "trust_remote_code": False}
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # Or it lists the unused weights of a classifier.
    try:
        loaded, report = transformers.AutoModel.from_pretrained(
            folder, output_loading_info=True, **options
        )
    finally:
        transformers.logging.set_verbosity(verbosity)
    if report["missing_keys"]:
        raise InputError(f"{model}: the weights have nothing for {min(report['missing_keys'])}")
    return loaded.requires_grad_(False)


def albef(
    model: str, arrays: Mapping[str, np.ndarray], text: Spec, picture: Spec
) -> tuple[nn.Module, nn.Module]:
    """ALBEF's text and picture towers, from its checkpoint's arrays."""
    import transformers

    bert = transformers.BertConfig(
        vocab_size=text.vocabulary, max_position_embeddings=text.positions, **_shape(text)
    )
    vit = transformers.BlipVisionConfig(
        image_size=picture.grid * picture.patch, patch_size=picture.patch, **_shape(picture)
    )
    pair = transformers.BertModel(bert, add_pooling_layer=False), transformers.BlipVisionModel(vit)
    towers = nn.ModuleDict({"text_encoder": pair[0], "visual_encoder": pair[1]})
    state = {}
    for name, array in arrays.items():
        for old, new in _ALBEF_NAMES.items():
            name = name.replace(old, new)
        state[name] = torch.from_numpy(array)
    if missing := towers.load_state_dict(state, strict=False).missing_keys:
        raise InputError(f"{model}: the weights have nothing for {missing[0]}")
    towers.eval().requires_grad_(False)
    return pair


def _shape(spec: Spec) -> dict[str, Any]:
    return {
        "hidden_size": spec.width,
        "intermediate_size": spec.hidden,
        "num_hidden_layers": spec.depth,
        "num_attention_heads": spec.heads,
        "layer_norm_eps": spec.epsilon,
        "hidden_act": spec.activation,
    }
