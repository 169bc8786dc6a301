"""Small, randomly initialised dual encoders, saved as transformers saves the released ones."""

import tokenizers
import torch
import transformers

WORDS = (
    "the one a red green blue black white shoes bag dress shirt first second third last not that "
    "with left right darker cheaper please i want show me"
)
SHAPE = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
SHAPE |= {"num_attention_heads": 2}


def shaken(model):
    """Moves biases and norms off 0 and 1, where mixing them up would go unseen."""
    torch.manual_seed(0)
    with torch.no_grad():
        for weights in model.parameters():
            weights.copy_(torch.randn_like(weights) * 0.2 + (weights == 1))
    return model.eval()


def save_tokenizer(folder):
    """Whole words, followed by the end token, which has id 3."""
    names = ["<unk>", "<pad>", "<s>", "</s>", *WORDS.split()]
    model = tokenizers.models.WordLevel({name: i for i, name in enumerate(names)}, "<unk>")
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A </s>", special_tokens=[("</s>", 3)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))


def save_dual(folder, family="siglip"):
    """Returns the PyTorch model that was saved."""
    text = SHAPE | {"vocab_size": 40, "max_position_embeddings": 12}
    text |= {"bos_token_id": 2, "eos_token_id": 3}
    vision = SHAPE | {"image_size": 32, "patch_size": 8}
    if family == "siglip":
        model = transformers.SiglipModel(
            transformers.SiglipConfig(text_config=text, vision_config=vision)
        )
    else:
        model = transformers.CLIPModel(
            transformers.CLIPConfig(text_config=text, vision_config=vision, projection_dim=24)
        )
    shaken(model).save_pretrained(folder)
    save_tokenizer(folder)
    return model
