"""The image and knowledge embedders (section 3.1)."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn

from jaxdlg.models import inputs
from jaxdlg.models.states import Memory
from jaxdlg.torch.layers import Words, unit
from jaxdlg.torch.tensors import take


class ImageEmbedder(nn.Module):
    """LN(FC(ResNet features) + FC(position features)). Features are scaled to one length."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.visual, self.position = nn.Linear(features, width), nn.Linear(4, width, bias=False)
        self.norm = nn.LayerNorm(width)

    def forward(
        self, features: Float[Tensor, "*shape features"], geometry: Float[Tensor, "*shape 4"]
    ) -> Float[Tensor, "*shape width"]:
        return self.norm(self.whole(features) + self.position(geometry * 0.25))

    def whole(self, features: Float[Tensor, "*shape features"]) -> Float[Tensor, "*shape width"]:
        """The visual half alone, for a picture that stands in a triple."""
        return self.visual(unit(features) * math.sqrt(features.shape[-1]))


class KnowledgeEmbedder(nn.Module):
    """Keys from a linear fusion of head and relation; values from tails."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rank = nn.Embedding(inputs.MAX_RANK + 1, width)
        self.head, self.relation = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.key_norm, self.value_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, words: Words, images: ImageEmbedder, triples: inputs.Triples) -> Memory:
        heads, pictures = self._heads(words, images, triples.entities)
        relations = words.pooled(triples.tokens[..., : inputs.RELATION_TOKENS])
        tails = words.pooled(triples.tokens[..., inputs.RELATION_TOKENS :])
        is_picture = (triples.kind == int(inputs.Kind.PICTURE))[..., None]
        return Memory(
            keys=self.key_norm(take(heads, triples.head) + self.relation(relations)),
            values=self.value_norm(torch.where(is_picture, take(pictures, triples.head), tails)),
        )

    def picture_keys(
        self, words: Words, images: ImageEmbedder, products: inputs.Entities
    ) -> Float[Tensor, "*products width"]:
        """The key of each product's triple (product, [URL], picture)."""
        relation = self.relation(words.markers(inputs.URL)[0])
        return self.key_norm(self._heads(words, images, products)[0] + relation)

    def _heads(
        self, words: Words, images: ImageEmbedder, entities: inputs.Entities
    ) -> tuple[Tensor, Tensor]:
        pictures = images.whole(entities.pictures)
        named = words.pooled(entities.names) + self.rank(entities.ranks) * math.sqrt(words.width)
        return self.head(named + inputs.PICTURE_SHARE * pictures), pictures
