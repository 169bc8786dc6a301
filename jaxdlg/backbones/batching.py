"""Feeds a compiled encoder batches of one shape."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from jaxdlg.errors import InputError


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
        count if isinstance(count, InputError) else np.stack([next(encoded) for _ in range(count)])
        for count in counts
    ]
