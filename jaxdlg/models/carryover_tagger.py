"""A small stand-in for the upstream system whose slots and intents the paper takes as given."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdlg.models.carryover_inputs import TAGGER_DROPOUT, TAGGER_WIDTH, WINDOW
from jaxdlg.models.layers import Dense, Dropout


class Tagger(nn.Module):
    """Logits of each word's slot key (0 for none), and of the utterance's intentions."""

    vocabulary: int
    keys: int
    intentions: int
    width: int = TAGGER_WIDTH

    @nn.compact
    def __call__(
        self, words: Int[Array, "examples length"]
    ) -> tuple[Float[Array, "examples length keys"], Float[Array, "examples intentions"]]:
        real, length = (words > 0)[..., None], words.shape[1]
        embed = nn.Embed(self.vocabulary, self.width // 2, embedding_init=nn.initializers.normal(1))
        x = jnp.pad(embed(words) * real, ((0, 0), (WINDOW // 2, WINDOW // 2), (0, 0)))
        x = jnp.concatenate([x[:, at : at + length] for at in range(WINDOW)], axis=-1)
        x = nn.relu(Dense(self.width, name="window")(Dropout(TAGGER_DROPOUT)(x))) * real
        tags = Dense(self.keys + 1, name="key")(x)
        return tags, Dense(self.intentions or 1, name="intention")(x.max(axis=1))
