"""Where the default model starts: the similarities of a screen's items, as probabilities."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from jaxdlg.models.carryover_inputs import MARGINS
from jaxdlg.models.layers import MASKED
from jaxdlg.models.losses import summed


def item_logits(
    scores: Float[Array, " candidates"],
    segments: Int[Array, " candidates"],
    is_item: Bool[Array, " candidates"],
    support: Float[Array, " examples"],
    several: Bool[Array, " examples"],
) -> Float[Array, " candidates"]:
    """The log-odds that each item is meant. `support` is the log-odds that any is.

    Where one item is meant, the items share that chance by a softmax. Where `several` are, each
    has it in full if its score is nearer the best than the worst, within `MARGINS`.
    """
    member = (segments == jnp.arange(len(support))[:, None]) & is_item
    own = jnp.minimum(segments, len(support) - 1)
    shown = jnp.where(member, scores, MASKED)
    best, worst = shown.max(-1), jnp.where(member, scores, -MASKED).min(-1)
    bar = best - jnp.clip((best - worst) / 2, *MARGINS)
    # `logsumexp` would round away the rivals of a sure item, on which its log-odds depend.
    behind = shown - best[:, None]
    leads = behind == 0
    rivals = (jnp.exp(behind) - leads).sum(-1) + (leads.sum(-1) - 1)
    one = scores - best[own] - jnp.log1p(rivals)[own]
    chance = jnp.where(several[own], jax.nn.log_sigmoid(scores - bar[own]), one)
    chance = jnp.minimum(chance + jax.nn.log_sigmoid(support)[own], -1e-6)
    return jnp.where(is_item, chance - jnp.log(-jnp.expm1(chance)), 0)


def contrastive_loss(
    pictures: Float[Array, "pairs width"],
    texts: Float[Array, "pairs width"],
    names: Int[Array, " pairs"],
    temperature: float,
    balance: float,
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Eqs. 1 to 3 as (sum, pairs), on embeddings of length one; `balance` is lambda.

    `names` tells pictures apart, and is -1 for padding. Departure: two phrases about one picture
    are not each other's negatives.
    """
    pairs, real = jnp.arange(len(names)), names >= 0
    allowed = (real & (names[:, None] != names)) | (pairs[:, None] == pairs)
    logits = pictures @ texts.T / temperature
    to_text, to_picture = (
        optax.softmax_cross_entropy_with_integer_labels(jnp.where(allowed, side, MASKED), pairs)
        for side in (logits, logits.T)
    )
    return summed(balance * to_text + (1 - balance) * to_picture, real)
