"""Feature alignment and the fused query (section 3.2.1)."""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdlg.models import inputs
from jaxdlg.models.layers import Dense, DType, identity, layer_norm, masked_softmax, unit
from jaxdlg.models.losses import summed
from jaxdlg.models.states import Encoded


def word_patch_cosines(
    encoded: Encoded, utterances: inputs.Utterances
) -> Float[Array, "words slices"]:
    """Eq. 7's cosine of each word with the patches of its own utterance; 0 without a picture."""
    own = (utterances.word_owner[:, None] == utterances.picture_owner) & (
        utterances.picture_owner >= 0
    )
    cosines = jnp.einsum("wd,psd->wps", unit(encoded.words), unit(encoded.patches))
    return jnp.sum(cosines * own[..., None], axis=1)


def alignment_loss(
    cosines: Float[Array, "words slices"], table: Int[Array, "words slices"]
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """WPA, Eq. 7, plus one so that it is never negative.

    Departure: Eq. 7 alone is least when all states are equal, so sampled negatives cost their
    cosine where it is positive.
    """
    return summed(jnp.where(table > 0, 1 - cosines, nn.relu(cosines)), table != 0)


def aligned_entities(
    encoded: Encoded, utterances: inputs.Utterances
) -> Float[Array, "utterances width"]:
    """Each utterance's words, weighted by how well they align with any of its patches."""
    own = jnp.arange(len(utterances.speaker))[:, None] == utterances.word_owner
    best = word_patch_cosines(encoded, utterances).max(-1)
    return masked_softmax(best * inputs.SHARPNESS, own) @ encoded.words


class QueryFusion(nn.Module):
    """Q: f([CLS]) fused with the aligned entities of the last round and of those before it."""

    width: int
    dtype: DType

    @nn.compact
    def __call__(
        self, encoded: Sequence[Encoded], rounds: Sequence[inputs.Utterances]
    ) -> Float[Array, "examples width"]:
        *earlier, last = map(aligned_entities, encoded, rounds)
        entities = jnp.concatenate([last, sum(earlier)], -1) if earlier else last
        fused = Dense(self.width, self.dtype, kernel_init=identity, name="fuse")(entities)
        return layer_norm("norm")(encoded[-1].cls + fused)
