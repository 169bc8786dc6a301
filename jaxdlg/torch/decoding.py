"""Greedy, beam and sampled decoding."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor

from jaxdlg.models.inputs import CLS, EOS, PAD, Replies
from jaxdlg.models.search import Search
from jaxdlg.torch.layers import MASKED
from jaxdlg.torch.tensors import map_tree

Step = Callable[[Any, Tensor, int], tuple[Tensor, Any]]
"""(cache, last tokens, place) -> (logits, cache), with a leading row for each hypothesis."""


def fed_tokens(replies: Replies) -> Int[Tensor, "packs places"]:
    """Each place's input in training: the target before it, or [CLS] at the start of a reply."""
    return torch.where(replies.position == 0, CLS, replies.targets.roll(1, -1))


def _select(tree: Any, rows: Tensor) -> Any:
    return map_tree(lambda x: x.index_select(0, rows), tree)


@torch.no_grad()
def decode(
    step: Step, cache: Any, ids: Int[Tensor, " replies"], search: Search, shrink: bool = False
) -> Int[Tensor, "replies length"]:
    """Writes a reply for each of `ids`, padded after its [EOS]; none where the id is negative.

    Sampled replies, `search.samples` rows for each id, depend on the seed and the id, not on
    their neighbours. Beams are compared at the end by log-probability per token. With `shrink`,
    finished replies leave the batch, so `step` must find all that it knows of a row in the cache.
    """
    count, width, device = len(ids), search.width, ids.device
    rows = torch.arange(count * width, device=device)
    tokens = torch.full((len(rows), search.length), PAD, device=device)
    scores = torch.where(rows % width == 0, 0.0, MASKED)
    done, chosen = (ids < 0).repeat_interleave(width), torch.full_like(rows, CLS)
    if search.method == "sample":
        streams = (np.random.default_rng((search.seed, abs(one))) for one in ids.tolist())
        uniform = np.concatenate([rng.random((width, search.length)) for rng in streams])
        draws = torch.tensor(uniform).to(scores)
    for place in range(search.length):
        going = ~done.view(-1, width).all(-1)
        left = int(going.sum())
        if not left:
            break
        if shrink and left <= 0.75 * len(going):  # Copying the cache must be worth its cost.
            kept = going.repeat_interleave(width).nonzero()[:, 0]
            rows, done, chosen, cache = _select((rows, done, chosen, cache), kept)
        logits, cache = step(cache, chosen, place)
        logits[:, :EOS] = -torch.inf
        if search.method == "beam":
            gains = torch.where(done[:, None], MASKED, logits.float().log_softmax(-1))
            gains[:, PAD] = torch.where(done, 0.0, MASKED)
            totals, best = (scores[rows, None] + gains).view(len(rows) // width, -1).topk(width)
            firsts = torch.arange(0, len(rows), width, device=device)[:, None]
            parents = (best // logits.shape[-1] + firsts).flatten()
            scores[rows], tokens[rows] = totals.flatten(), tokens[rows[parents]]
            done, cache = _select((done, cache), parents)
            chosen = best.flatten() % logits.shape[-1]
        elif search.method == "sample":
            weights = ((logits.float() - logits.amax(-1, True)) / search.temperature).exp()
            below = (weights * (weights >= search.cutoff)).cumsum(-1)
            chosen = (below < (1 - draws[rows, place, None]) * below[:, -1:]).sum(-1)
        else:
            chosen = logits.max(-1).indices  # On a CPU, `argmax` takes five times as long.
        tokens[rows, place] = chosen = torch.where(done, PAD, chosen)
        done = done | (chosen == EOS)
    if search.method != "beam":
        return tokens
    per_token = (scores / (tokens != PAD).sum(-1).clamp(min=1)).view(count, width)
    return tokens[per_token.argmax(-1) + width * torch.arange(count, device=device)]
