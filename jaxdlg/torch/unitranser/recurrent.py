"""GRUs over packed rows, which stand in for the Transformers in Table 5's ablations."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.utils import rnn


def read_segments(
    gru: nn.GRU, x: Float[Tensor, "packs length inputs"], segments: Int[Tensor, "packs length"]
) -> Float[Tensor, "packs length width"]:
    """Runs `gru` over each segment, whose places need not be adjacent. Padding is one too."""
    packs, length = segments.shape
    names = segments + 1 + (length + 1) * torch.arange(packs, device=x.device)[:, None]
    names, order = names.flatten().sort(stable=True)
    _, rows, lengths = names.unique_consecutive(return_inverse=True, return_counts=True)
    columns = torch.arange(len(rows), device=x.device) - (lengths.cumsum(0) - lengths)[rows]
    back = order.argsort()
    places = rows[back], columns[back]
    padded = x.new_zeros(len(lengths), int(lengths.max()), x.shape[-1])
    padded = padded.index_put(places, x.flatten(0, 1))
    sequences = rnn.pack_padded_sequence(padded, lengths.cpu(), True, enforce_sorted=False)
    return rnn.pad_packed_sequence(gru(sequences)[0], True)[0][places].view(packs, length, -1)
