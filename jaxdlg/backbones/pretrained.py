"""Reads PyTorch checkpoints into `Tower`s."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxdlg.backbones import hub
from jaxdlg.backbones.spec import ACTIVATIONS, Spec
from jaxdlg.errors import InputError

Params = dict[str, Any]
State = Mapping[str, np.ndarray]
Loaded = tuple[Spec, Params]

_PARTS = ("query", "key", "value", "out", "attention_norm", "up", "down", "feed_norm")
# Where each family keeps a layer's parts, in that order. A name that repeats is a fused matrix.
_LAYERS = {
    "bert": "attention.self.query attention.self.key attention.self.value attention.output.dense"
    " attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
    "vit": "attention.attention.query attention.attention.key attention.attention.value"
    " attention.output.dense layernorm_before intermediate.dense output.dense layernorm_after",
    "clip": "self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.out_proj"
    " layer_norm1 mlp.fc1 mlp.fc2 layer_norm2",
    "timm": "attn.qkv attn.qkv attn.qkv attn.proj norm1 mlp.fc1 mlp.fc2 norm2",
    "probe": "attention.in_proj attention.in_proj attention.in_proj attention.out_proj"
    " - mlp.fc1 mlp.fc2 layernorm",
}
# Config files leave out what equals transformers' default: heads, epsilon, activation.
_DEFAULTS = {
    "bert": (12, 1e-12, "gelu"),
    "vit": (12, 1e-12, "gelu"),
    "siglip": (12, 1e-6, "gelu_pytorch_tanh"),
    "clip_text": (8, 1e-5, "quick_gelu"),
    "clip_vision": (12, 1e-5, "quick_gelu"),
}


class _State(dict[str, np.ndarray]):
    """A checkpoint's float32 arrays under a prefix. A missing one is the user's error."""

    def __init__(self, model: str, arrays: State, *prefixes: str) -> None:
        self.model = model
        for name, array in arrays.items():
            for prefix in prefixes:
                name = name.removeprefix(prefix)
            for old, new in ((".gamma", ".weight"), (".beta", ".bias"), ("proj_", "proj.")):
                name = name.replace(old, new)
            self[name] = array.astype(np.float32, copy=False)

    def __missing__(self, name: str) -> np.ndarray:
        raise InputError(f"{self.model}: the weights have no {name}")

    def dense(self, name: str) -> Params:
        weight = self[f"{name}.weight"]
        if weight.ndim == 4:  # A convolution over patches.
            weight = weight.transpose(0, 2, 3, 1).reshape(len(weight), -1)
        zeros = np.zeros(len(weight), np.float32)
        return {"kernel": weight.T, "bias": self.get(f"{name}.bias", zeros)}

    def norm(self, name: str) -> Params:
        return {"scale": self[f"{name}.weight"], "bias": self[f"{name}.bias"]}

    def table(self, name: str) -> Params:
        return {"embedding": self[name].reshape(-1, self[name].shape[-1])}

    def layer(self, prefix: str, family: str) -> Params:
        names = _LAYERS[family].split()
        params = {
            part: (self.norm if part.endswith("norm") else self.dense)(f"{prefix}.{name}")
            for part, name in zip(_PARTS, names, strict=True)
            if name != "-"
        }
        if names[0] == names[1]:
            for third, part in enumerate(_PARTS[:3]):
                params[part] = {k: np.split(v, 3, -1)[third] for k, v in params[part].items()}
        return params

    def layers(self, prefix: str, family: str, most: int | None = None) -> Params:
        below = [name.removeprefix(f"{prefix}.") for name in self if name.startswith(f"{prefix}.")]
        depth = len({name.partition(".")[0] for name in below}) or 1
        return {f"layers_{i}": self.layer(f"{prefix}.{i}", family) for i in range(depth)[:most]}


def load(model: str) -> Loaded:
    """The tower of a transformers BERT (MiniLM is one) or ViT, without any task's head."""
    config = hub.settings(model)
    kind = config.get("model_type")
    if kind not in ("bert", "vit"):
        raise InputError(f"{model}: a model of type {kind}, where a BERT or a ViT is needed")
    state = _State(model, hub.weights(model), f"{kind}.")
    if kind == "bert":
        return _described(model, _bert(state), config, kind, post_norm=True)
    params = state.layers("encoder.layer", "vit") | {
        "patches": state.dense("embeddings.patch_embeddings.projection"),
        "first": state.table("embeddings.cls_token"),
        "places": state.table("embeddings.position_embeddings"),
        "final_norm": state.norm("layernorm"),
    }
    return _described(model, params, config, kind)


def load_pair(model: str, config: Mapping[str, Any]) -> tuple[Loaded, Loaded]:
    """The text and picture towers of a transformers SigLIP or CLIP."""
    state = _State(model, hub.weights(model))
    text = state.layers("text_model.encoder.layers", "clip") | {
        "words": state.table("text_model.embeddings.token_embedding.weight"),
        "places": state.table("text_model.embeddings.position_embedding.weight"),
        "final_norm": state.norm("text_model.final_layer_norm"),
    }
    vision = state.layers("vision_model.encoder.layers", "clip")
    depth = len(vision)
    vision |= {
        "patches": state.dense("vision_model.embeddings.patch_embedding"),
        "places": state.table("vision_model.embeddings.position_embedding.weight"),
        "final_norm": state.norm("vision_model.post_layernorm"),
    }
    text_config, vision_config = config.get("text_config", {}), config.get("vision_config", {})
    if config["model_type"] == "siglip":
        text["projection"] = state.dense("text_model.head")
        vision["first"] = state.table("vision_model.head.probe")
        vision[f"layers_{depth}"] = state.layer("vision_model.head", "probe")
        return (
            _described(model, text, text_config, "siglip"),
            _described(model, vision, vision_config, "siglip", pooling="probe"),
        )
    text["projection"] = state.dense("text_projection")
    vision["projection"] = state.dense("visual_projection")
    vision["first"] = state.table("vision_model.embeddings.class_embedding")
    vision["input_norm"] = state.norm("vision_model.pre_layrnorm")  # Spelt so in the checkpoints.
    return (
        _described(model, text, text_config, "clip_text"),
        _described(model, vision, vision_config, "clip_vision"),
    )


def load_albef(model: str, arrays: State) -> tuple[Loaded, Loaded]:
    """ALBEF's unimodal towers: the first six layers of its BERT, and its timm ViT."""
    state = _State(model, arrays, "text_encoder.", "bert.")
    text = _bert(state, most=6) | {"projection": state.dense("text_proj")}
    vision = state.layers("visual_encoder.blocks", "timm") | {
        "patches": state.dense("visual_encoder.patch_embed.proj"),
        "first": state.table("visual_encoder.cls_token"),
        "places": state.table("visual_encoder.pos_embed"),
        "final_norm": state.norm("visual_encoder.norm"),
        "projection": state.dense("vision_proj"),
    }
    heads = {"num_attention_heads": text["places"]["embedding"].shape[1] // 64}
    return (
        _described(model, text, heads, "bert", post_norm=True),
        _described(model, vision, heads | {"layer_norm_eps": 1e-6}, "vit"),
    )


def _bert(state: _State, most: int | None = None) -> Params:
    # Every token has type 0, so that type's vector is folded into the positions.
    places = state["embeddings.position_embeddings.weight"]
    return state.layers("encoder.layer", "bert", most) | {
        "words": state.table("embeddings.word_embeddings.weight"),
        "places": {"embedding": places + state["embeddings.token_type_embeddings.weight"][0]},
        "input_norm": state.norm("embeddings.LayerNorm"),
    }


def _described(
    model: str, params: Params, config: Mapping[str, Any], family: str, **given: Any
) -> Loaded:
    heads, epsilon, activation = _DEFAULTS[family]
    if (activation := config.get("hidden_act", activation)) not in ACTIVATIONS:
        raise InputError(f"{model}: the activation {activation} is not one of {[*ACTIVATIONS]}")
    width, hidden = params["layers_0"]["up"]["kernel"].shape
    spec = Spec(
        width=width,
        depth=sum(name.startswith("layers_") for name in params) - ("pooling" in given),
        heads=config.get("num_attention_heads", heads),
        hidden=hidden,
        positions=len(params["places"]["embedding"]),
        epsilon=config.get("layer_norm_eps", epsilon),
        activation=activation,
        vocabulary=len(params["words"]["embedding"]) if "words" in params else 0,
        patch=round((len(params["patches"]["kernel"]) / 3) ** 0.5) if "patches" in params else 0,
        input_norm="input_norm" in params,
        projection=len(params["projection"]["bias"]) if "projection" in params else 0,
        **given,
    )
    return spec, params
