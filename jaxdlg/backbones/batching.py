"""Feeds a compiled encoder batches of one shape."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tokenizers
from jaxtyping import Float, Int

from jaxdlg.backbones.cache import FeatureCache
from jaxdlg.errors import InputError

MAX_CHARACTERS = 2000  # Far more than a tower's tokens hold.
_THREADS = min(16, os.cpu_count() or 1)


def picture_batch(platform: str) -> int:
    """How many pictures to encode at once."""
    return 4 if platform == "cpu" else 64


def encode_pictures(
    jobs: Sequence[tuple[bytes, Any]],
    prepare: Callable[[bytes, Any], np.ndarray],
    encode: Callable[[np.ndarray], Any],
    batch: int,
) -> list[np.ndarray | InputError]:
    """`encode_rows` of what `prepare` makes of each job in a thread, or of its error."""

    def attempt(job: tuple[bytes, Any]) -> np.ndarray | InputError:
        try:
            return prepare(*job)
        except InputError as error:
            return error

    # Threads that silence warnings can leave them so; the outer block puts them back.
    with warnings.catch_warnings(), ThreadPoolExecutor(_THREADS) as pool:
        return encode_rows(pool.map(attempt, jobs), encode, batch)


def encode_rows(
    inputs: Iterable[np.ndarray | InputError], encode: Callable[[np.ndarray], Any], batch: int
) -> list[np.ndarray | InputError]:
    """For each input, the float16 encodings of its rows. Errors are passed on.

    `encode` is given `batch` rows, or a single row where there is only one. It returns before it
    has finished, so the next input is prepared meanwhile.
    """
    counts: list[int | InputError] = []
    rows: list[np.ndarray] = []
    outputs = []
    for prepared in inputs:
        if isinstance(prepared, InputError):
            counts.append(prepared)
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
        return encode_rows((row[None] for _, row in jobs), encode, batch if cache else 2)

    if cache is None:
        return np.concatenate(compute((b"", row) for row in ids))
    found: Iterable[Any] = cache.stream(ids, np.ndarray.tobytes, compute, "texts", chunk=8 * batch)
    return np.concatenate(list(found))
