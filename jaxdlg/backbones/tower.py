"""The one Transformer encoder behind BERT, ViT, CLIP, SigLIP and ALBEF."""

import functools
from collections.abc import Callable, Mapping

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdlg.backbones.spec import Spec
from jaxdlg.models.layers import MASKED, Dense, Dropout, DType, attend

ACTIVATIONS: Mapping[str, Callable[[Array], Array]] = {
    "gelu": functools.partial(nn.gelu, approximate=False),
    "gelu_pytorch_tanh": functools.partial(nn.gelu, approximate=True),
    "quick_gelu": lambda x: x * nn.sigmoid(1.702 * x),
}
Mask = Bool[Array, "*#batch #length length"]


class Layer(nn.Module):
    """Attention, then a feed-forward layer."""

    spec: Spec
    dtype: DType
    dropout: float = 0.0
    probe: bool = False  # SigLIP's pooling head: no norm before attention, and no sum after it.

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "*batch length width"],
        allowed: Bool[Array, "*#batch #queries length"] | None,
        queries: Float[Array, "*batch queries width"] | None = None,
    ) -> Float[Array, "*batch queries width"]:
        """The outputs at `queries`, by default at every place."""
        spec, drop = self.spec, Dropout(self.dropout)
        dense = functools.partial(Dense, dtype=self.dtype)
        attention_norm = nn.LayerNorm(spec.epsilon, name="attention_norm")
        feed_norm = nn.LayerNorm(spec.epsilon, name="feed_norm")
        y = x if queries is None else queries
        seen, asking = x, y
        if not (spec.post_norm or self.probe):
            seen = attention_norm(x)
            asking = seen if queries is None else attention_norm(y)
        asking = dense(spec.width, name="query")(asking)
        if queries is not None and queries.shape[-2] == 1 and not self.is_initializing():
            mixed = self._attend_once(asking, seen, allowed)
        else:
            keys, values = (dense(spec.width, name=name)(seen) for name in ("key", "value"))
            mixed = attend(asking, keys, values, allowed, spec.heads)
        mixed = drop(dense(spec.width, name="out")(mixed))
        y = mixed if self.probe else y + mixed
        y = attention_norm(y) if spec.post_norm else y
        hidden = dense(spec.hidden, name="up")(y if spec.post_norm else feed_norm(y))
        y += drop(dense(spec.width, name="down")(ACTIVATIONS[spec.activation](hidden)))
        return feed_norm(y) if spec.post_norm else y

    def _attend_once(self, query: Array, seen: Array, allowed: Array | None) -> Array:
        """Attention for one query, with no key or value made for any token.

        The key matrix is applied to the query, and the value matrix after the weighted sum, which
        divides the work by a head's width. The softmax cancels the keys' bias.
        """
        key, value = (self.variables["params"][name] for name in ("key", "value"))
        heads = (self.spec.heads, self.spec.width // self.spec.heads)
        split = query.reshape(*query.shape[:-2], *heads) * heads[1] ** -0.5
        probes = jnp.einsum("...hd,whd->...hw", split, key["kernel"].reshape(-1, *heads))
        scores = probes @ seen.swapaxes(-1, -2)
        pooled = (
            nn.softmax(scores if allowed is None else jnp.where(allowed, scores, MASKED)) @ seen
        )
        mixed = jnp.einsum("...hw,whd->...hd", pooled, value["kernel"].reshape(-1, *heads))
        return mixed.reshape(query.shape) + value["bias"]


class Tower(nn.Module):
    """Token ids, or normalised pixels, to a vector a token.

    `pretrained.load` gives its spec and first parameters. Dropout is on exactly when `apply` has
    a "dropout" key; unlike BERT's, it leaves the attention weights alone.
    """

    spec: Spec
    dtype: DType = jnp.float32
    dropout: float = 0.0

    def setup(self) -> None:
        spec, small = self.spec, nn.initializers.normal(0.02)
        if spec.vocabulary:
            self.words = nn.Embed(spec.vocabulary, spec.width, embedding_init=small)
        else:
            self.patches = Dense(spec.width, self.dtype)
            self.first = nn.Embed(1, spec.width, embedding_init=small)  # Class token, or probe.
        self.places = nn.Embed(spec.positions, spec.width, embedding_init=small)
        self.input_norm, self.final_norm = nn.LayerNorm(spec.epsilon), nn.LayerNorm(spec.epsilon)
        self.layers = [
            Layer(spec, self.dtype, self.dropout, probe=stage == spec.depth)
            for stage in range(spec.stages)
        ]
        self.projection = Dense(spec.projection, self.dtype)
        self.drop = Dropout(self.dropout)

    def __call__(
        self,
        inputs: Int[Array, "*batch length"] | Float[Array, "*batch h w 3"],
        allowed: Mask | None = None,
        positions: Int[Array, "*#batch length"] | None = None,
    ) -> Float[Array, "*batch length width"]:
        """The last hidden states. A packed row gives its own mask and restarting `positions`."""
        x = self.lower(inputs, allowed, positions, top=self.spec.stages - self.spec.depth)
        return x if self.spec.post_norm else self.final_norm(x)

    def lower(
        self,
        inputs: Array,
        allowed: Mask | None = None,
        positions: Int[Array, "*#batch length"] | None = None,
        top: int = 1,
    ) -> Float[Array, "*batch length width"]:
        """The states that enter the `top` last stages."""
        x = self.words(inputs) if self.spec.vocabulary else self._patch_tokens(inputs)
        x += self.places(jnp.arange(x.shape[-2]) if positions is None else positions)
        x = self.drop(self.input_norm(x) if self.spec.input_norm else x)
        for layer in self.layers[: self.spec.stages - top]:
            x = layer(x, allowed)
        return x

    def upper(
        self,
        x: Float[Array, "*batch length width"],
        allowed: Mask | None,
        place: Int[Array, "*batch"],
        windows: Bool[Array, "*#batch views length"],
        top: int = 1,
    ) -> Float[Array, "*batch views embedding"]:
        """From `lower`'s states to embeddings, each pooled over one of the `windows`.

        Only the token at `place`, or the probe, goes through the last stage.
        """
        spec = self.spec
        for layer in self.layers[spec.stages - top : -1]:
            x = layer(x, allowed)
        if spec.pooling == "probe":
            x, query = self.final_norm(x), self.first.embedding
        else:
            query = jnp.take_along_axis(x, place[..., None, None], axis=-2)
        queries = jnp.broadcast_to(query, (*x.shape[:-2], windows.shape[-2], spec.width))
        y = self.layers[-1](x, windows, queries)
        if spec.pooling == "token" and not spec.post_norm:
            y = self.final_norm(y)
        return self.projection(y) if spec.projection else y

    def _patch_tokens(self, pixels: Float[Array, "*batch h w 3"]) -> Array:
        batch, grid, patch = pixels.shape[:-3], self.spec.grid, self.spec.patch
        pixels = pixels[..., : grid * patch, : grid * patch, :]
        cells = pixels.reshape(*batch, grid, patch, grid, patch * 3).swapaxes(-2, -3)
        x = self.patches(cells.reshape(*batch, grid * grid, -1))
        if self.spec.pooling == "probe":
            return x
        first = jnp.broadcast_to(self.first.embedding, (*batch, 1, self.spec.width))
        return jnp.concatenate([first, x], axis=-2)
