"""Feeds a compiled encoder batches of one shape."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import tokenizers
from jaxtyping import Float, Int

from jaxdlg.backbones.cache import FeatureCache
from jaxdlg.errors import InputError

MAX_CHARACTERS = 2000  # Far more than a tower's tokens hold.


def encode_rows(
    jobs: Iterable[tuple[bytes, Any]],
    prepare: Callable[[bytes, Any], np.ndarray],
    encode: Callable[[np.ndarray], Any],
    batch: int,
) -> list[np.ndarray | InputError]:
    """For each job, the float16 encodings of the rows that `prepare` makes of it, or its error.

    `encode` is given `batch` rows, or a single row where there is only one. It returns before it
    has finished, so the next job is prepared meanwhile.
    """
    counts: list[int | InputError] = []
    rows: list[np.ndarray] = []
    outputs = []
    for job in jobs:
        try:
            prepared = prepare(*job)
        except InputError as error:
            counts.append(error)
            continue
        counts.append(len(prepared))
        rows.extend(prepared)
        while len(rows) >= batch:
            outputs.append(encode(np.stack(rows[:batch])))
            del rows[:batch]
    if rows:
        padding = batch - len(rows) if outputs or len(rows) > 1 else 0
        outputs.append(encode(np.stack(rows + rows[:1] * padding)))
    encoded = (row for output in outputs for row in np.asarray(output).astype(np.float16))
    return [
        count if isinstance(count, InputError) else np.array([next(encoded) for _ in range(count)])
        for count in counts
    ]


def token_ids(
    tokenizer: tokenizers.Tokenizer, texts: Sequence[str]
) -> Int[np.ndarray, "texts length"]:
    """Lower-cased texts' ids, padded with -1 to the length at which the tokenizer cuts."""
    assert tokenizer.truncation
    ids = np.full((len(texts), tokenizer.truncation["max_length"]), -1, np.int32)
    for row, text in zip(ids, texts, strict=True):
        found = tokenizer.encode(
            text[:MAX_CHARACTERS].lower().encode(errors="replace").decode()
        ).ids
        row[: len(found)] = found
    return ids


def encode_ids(
    ids: Int[np.ndarray, "texts length"],
    encode: Callable[[np.ndarray], Any],
    batch: int,
    cache: FeatureCache | None,
) -> Float[np.ndarray, "texts *shape"]:
    """Encodes the rows that `cache` lacks. Without one, they go in twos, to spare padding."""

    def compute(jobs: Iterable[tuple[bytes, np.ndarray]]) -> list[Any]:
        return encode_rows(jobs, lambda _, row: row[None], encode, batch if cache else 2)

    if cache is None:
        return np.concatenate(compute((b"", row) for row in ids))
    found: Iterable[Any] = cache.stream(ids, np.ndarray.tobytes, compute, "texts", chunk=8 * batch)
    return np.concatenate(list(found))
