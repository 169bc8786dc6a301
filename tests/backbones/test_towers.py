"""Each backbone against its PyTorch reference, in float32."""

import jax
import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from jaxdlg.backbones import hub, pretrained, resnet
from jaxdlg.backbones.dual import DualEncoder
from jaxdlg.backbones.dual_base import SIGLIP
from jaxdlg.backbones.tower import ACTIVATIONS, Tower
from jaxdlg.errors import InputError
from jaxdlg.torch import dual
from tests.tiny_encoders import SHAPE, save_dual, save_tokenizer, shaken

TEXTS = ["the red one", "i want a blue dress with the black bag"]
CLIP_PIXELS = transformers.image_utils.OPENAI_CLIP_MEAN, transformers.image_utils.OPENAI_CLIP_STD


@pytest.fixture(autouse=True)
def exact():
    with torch.no_grad(), jax.default_matmul_precision("highest"):
        yield


def assert_close(ours, theirs):
    assert np.abs(np.asarray(ours) - theirs.numpy()).max() < 1e-4


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def channels_first(pixels, mean=0.5, std=0.5):
    return torch.tensor((pixels / 255 - mean) / std, dtype=torch.float32).permute(0, 3, 1, 2)


def forward(encoder, side, inputs):
    return jax.jit(lambda p, x: encoder.forward(side, p, x))(encoder.params(side), inputs)


def normalised(x):
    return torch.nn.functional.normalize(x, dim=-1)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name):
    x = torch.linspace(-5, 5, 201)
    theirs = transformers.activations.ACT2FN[name](x).numpy()
    for other, function in ACTIVATIONS.items():
        assert (np.abs(function(x.numpy()) - theirs).max() < 1e-5) == (other == name)


@pytest.mark.parametrize("for_cpu", [True, False])
def test_released_resnet_on_even_and_odd_sizes(for_cpu):
    name = "microsoft/resnet-50"
    module, params = resnet.load(name)
    reference = transformers.ResNetModel.from_pretrained(hub.file(name, hub.WEIGHTS).parent)
    pixels = channels_first(noise(4, 56, 75, 3))
    slices = pixels.permute(0, 2, 3, 1).numpy().reshape(2, 2, 56, 75, 3)
    ours = jax.jit(resnet.pooled, static_argnums=0)(module.clone(for_cpu=for_cpu), params, slices)
    assert_close(ours, reference(pixels).pooler_output.reshape(2, 2, -1))


def test_released_minilm_on_a_packed_row():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    spec, params = pretrained.load(name)
    reference = transformers.BertModel.from_pretrained(hub.file(name, hub.WEIGHTS).parent)
    rows = [hub.tokenizer(name).encode(text).ids for text in TEXTS]
    segments = np.concatenate([np.full(len(row), i) for i, row in enumerate(rows)])
    positions = np.concatenate([np.arange(len(row)) for row in rows])
    inputs = np.concatenate(rows), segments[:, None] == segments, positions
    ours = jax.jit(Tower(spec).apply)({"params": params}, *inputs)
    assert_close(ours, torch.cat([reference(torch.tensor([row]))[0][0] for row in rows]))


def test_vit(tmp_path):
    config = transformers.ViTConfig(**SHAPE, image_size=32, patch_size=8)
    model = shaken(transformers.ViTForImageClassification(config))
    model.save_pretrained(tmp_path)
    spec, params = pretrained.load(str(tmp_path))
    pixels = noise(2, 32, 32, 3)
    ours = jax.jit(Tower(spec).apply)({"params": params}, pixels / 127.5 - 1)
    assert_close(ours, model.vit(channels_first(pixels)).last_hidden_state)


def test_released_siglip_from_text_and_picture():
    encoder = DualEncoder(SIGLIP, "float32")
    folder = hub.file(SIGLIP, hub.WEIGHTS).parent
    picture = Image.fromarray(noise(300, 410, 3))
    resized = picture.resize((224, 224), Image.Resampling.BICUBIC)
    # transformers' SiglipTokenizer gives these for "Red SHOES!", padded to the trained length.
    ids = torch.tensor([[1226, 3163] + [1] * 62])
    theirs = transformers.SiglipModel.from_pretrained(folder)(
        input_ids=ids, pixel_values=channels_first(np.asarray(resized)[None])
    )
    assert_close(forward(encoder, "text", encoder.tokens(["Red SHOES!"])), theirs.text_embeds)
    views = forward(encoder, "picture", encoder.pixels(picture)[None])
    assert_close(views[:, 0], theirs.image_embeds)


def test_clip(tmp_path):
    model = save_dual(tmp_path, "clip")
    encoder = DualEncoder(str(tmp_path), "float32")
    ids, pixels = encoder.tokens(TEXTS), noise(2, 32, 32, 3)
    theirs = model(torch.tensor(ids).abs().long(), channels_first(pixels, *CLIP_PIXELS))
    assert_close(forward(encoder, "text", ids), theirs.text_embeds)
    assert_close(forward(encoder, "picture", pixels)[:, 0], theirs.image_embeds)


def test_albef_from_its_checkpoint_layout(tmp_path):
    shape = {"hidden_size": 64, "intermediate_size": 32, "num_attention_heads": 1}
    bert = shaken(
        transformers.BertModel(transformers.BertConfig(vocab_size=40, num_hidden_layers=7, **shape))
    )
    block = torch.nn.TransformerEncoderLayer(64, 1, 32, 0, "gelu", 1e-6, True, True)
    parts = {
        "visual_encoder.patch_embed.proj": torch.nn.Conv2d(3, 64, 8, 8),
        "visual_encoder.norm": torch.nn.LayerNorm(64, 1e-6),
        "vision_proj": torch.nn.Linear(64, 16),
        "text_proj": torch.nn.Linear(64, 16),
        "visual_encoder.blocks.0": block,
    }
    state = {f"text_encoder.bert.{name}": array for name, array in bert.state_dict().items()}
    timm = {"self_attn.in_proj_": "attn.qkv.", "self_attn.out_": "attn.", "linear": "mlp.fc"}
    for prefix, part in parts.items():
        for name, array in shaken(part).state_dict().items():
            for old, new in timm.items():
                name = name.replace(old, new)
            state[f"{prefix}.{name}"] = array
    first, places = torch.randn(1, 1, 64), torch.randn(1, 17, 64)
    state |= {"visual_encoder.cls_token": first, "visual_encoder.pos_embed": places}
    torch.save({"model": state}, tmp_path / "ALBEF.pth")
    save_tokenizer(tmp_path)

    encoder = DualEncoder(str(tmp_path), "float32")
    ids, pixels = encoder.tokens(TEXTS), noise(1, 32, 32, 3)
    patches, norm, vision_proj, text_proj, _ = parts.values()
    text = bert(torch.tensor(ids).abs().long(), torch.tensor(ids >= 0), output_hidden_states=True)
    assert_close(forward(encoder, "text", ids), normalised(text_proj(text.hidden_states[6][:, 0])))
    tokens = patches(channels_first(pixels, *CLIP_PIXELS)).flatten(2).mT
    picture = vision_proj(norm(block(torch.cat([first, tokens], 1) + places))[:, 0])
    assert_close(forward(encoder, "picture", pixels)[:, 0], normalised(picture))

    exported = dual.DualEncoder(str(tmp_path))
    for side, inputs in (("text", ids), ("picture", pixels)):
        assert_close(forward(encoder, side, inputs), exported.forward(side, torch.tensor(inputs)))


def test_a_checkpoint_with_code_is_refused(tmp_path):
    torch.save({"model": print}, tmp_path / "ALBEF.pth")
    with pytest.raises(InputError, match="not a checkpoint of plain tensors"):
        DualEncoder(str(tmp_path)).params("text")


@pytest.mark.parametrize("family", ["siglip", "clip"])
def test_unfrozen_top_layers_start_as_the_frozen_encoder(tmp_path, monkeypatch, family):
    monkeypatch.setenv("JAXDLG_CACHE", str(tmp_path / "cache"))
    save_dual(tmp_path, family)
    encoder = DualEncoder(str(tmp_path), "float32")
    finish = jax.jit(encoder.finish, static_argnums=(0, 3))
    states, ids = encoder.texts(TEXTS, top=2), encoder.tokens(TEXTS)
    finished = finish("text", encoder.top_params("text", 2), states, 2, ids)
    np.testing.assert_allclose(finished, encoder.texts(TEXTS), atol=2e-3)
    np.testing.assert_allclose(finished[:1], encoder.texts(TEXTS[:1], keep=False), atol=2e-3)


def test_only_scenes_get_close_ups(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXDLG_CACHE", str(tmp_path / "cache"))
    save_dual(tmp_path)
    scene, product = Image.fromarray(noise(40, 60, 3)), Image.new("RGB", (90, 90), "white")
    product.paste(scene, (10, 10))
    scene.save(tmp_path / "scene.png")
    product.save(tmp_path / "product.png")
    found = DualEncoder(str(tmp_path)).crops([tmp_path / "product.png", tmp_path / "scene.png"])
    assert [len(views) for views in found] == [0, 4]
