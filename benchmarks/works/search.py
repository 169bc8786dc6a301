"""The top 10 of 1,000,000 products, against FAISS's exact `IndexFlatIP` on the CPU.

A shop ranks SigLIP vectors for one query in NumPy. Evaluation ranks UniTranSeR's keys for many
queries on the devices. Filling either side's index is not timed.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.work import OURS, Contender, Setting, Work

PRODUCTS, K = 1_000_000, 10
_PART = 10_000
Search = Callable[[np.ndarray], np.ndarray]  # Queries to their best rows.


def _parts(width: int) -> Iterator[np.ndarray]:
    """Distinct random keys. Flipping one part's signs is quicker than drawing them all."""
    rng = np.random.default_rng(0)
    part = rng.standard_normal((_PART, width), np.float32)
    for _ in range(PRODUCTS // _PART):
        yield part * rng.choice(np.array([-1, 1], np.float32), width)


def _keys(width: int) -> np.ndarray:
    keys = np.empty((PRODUCTS, width), np.float32)
    for rows, part in zip(keys.reshape(-1, _PART, width), _parts(width), strict=True):
        rows[:] = part
    return keys


def _shop(width: int) -> Search:
    from jaxdlg.shopping.search import first

    looks, allowed = _keys(width), np.ones(PRODUCTS, bool)
    return lambda queries: np.stack([first(allowed, looks @ query, K) for query in queries])


def _evaluation(width: int) -> Search:
    from jaxdlg.training.mesh import make_mesh
    from jaxdlg.training.search import Index

    index = Index(_keys(width), make_mesh())
    return lambda queries: index.top_k(queries, K)[1]


def _faiss(width: int) -> Search:
    import faiss

    index = faiss.IndexFlatIP(width)
    for part in _parts(width):
        index.add(part)
    return lambda queries: index.search(queries, K)[1]


def _contender(make: Callable[[int], Search], width: int, count: int, _: Setting) -> Contender:
    search, last = make(width), {}

    def run(number: int) -> int:
        queries = np.random.default_rng([1, number]).standard_normal((count, width), np.float32)
        last["best_rows"] = search(queries)[0].tolist()
        return count

    return Contender(run, flops=2 * PRODUCTS * width, figures=lambda: last)


def works(setting: Setting) -> list[Work]:
    cases = {"one query in a shop": (_shop, 768, 1), "256 in evaluation": (_evaluation, 512, 256)}
    return [
        Work(
            name="search",
            title=f"Top 10 of {PRODUCTS:,}, {case}",
            unit="queries",
            contenders={
                name: {"": functools.partial(_contender, make, width, count)}
                for name, make in ((OURS, ours), ("faiss", _faiss))
            },
            targets={"faiss": 1},
            rounds=9 if count == 1 else 3,
            latency=count == 1,
        )
        for case, (ours, width, count) in cases.items()
    ]
