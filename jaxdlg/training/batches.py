"""From a step's number to its batch. Each host lays out only the packs of its own devices."""

import collections
import contextlib
import functools
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Int
from ml_collections import ConfigDict

from jaxdlg.errors import InputError
from jaxdlg.tasks.base import Examples, Pack
from jaxdlg.tasks.draw import Draw
from jaxdlg.training import mesh as meshes
from jaxdlg.training import packers, packing

Argument = TypeVar("Argument")
Result = TypeVar("Result")


def pad_packs(ids: Int[np.ndarray, "packs slots"], multiple: int) -> Int[np.ndarray, "more slots"]:
    """Adds empty packs until `multiple` divides their number."""
    return np.pad(ids, ((0, -len(ids) % multiple), (0, 0)), constant_values=-1)


def assemble(
    lay_out: Callable[..., Pack],
    ids: Int[np.ndarray, "packs slots"],
    capacity: Mapping[str, int],
    draw: Draw | None,
    mesh: Mesh,
) -> Pack:
    """Global arrays, sharded on their first axis. `lay_out` is a bound `packers.stacked`."""
    sharding = meshes.by_row(mesh)
    shares = sharding.addressable_devices_indices_map((len(ids),)).values()
    rows = sorted(row for share in shares if share for row in range(len(ids))[share[0]])
    return jax.make_array_from_process_local_data(sharding, lay_out(ids[rows], capacity, draw))


class Batches:
    """The training batches, as a function of the seed and the step, which counts from 1."""

    def __init__(self, examples: Examples, config: ConfigDict, mesh: Mesh) -> None:
        if not len(examples):
            raise InputError(f"{config.data.dir or 'the data'} has no training examples")
        train = config.train
        self.plan = packing.make_plan(
            examples.costs, len(examples), train.batch_size, train.pack_size, config.seed
        )
        self._examples, self._mesh = examples, mesh
        self._multiple = mesh.size * train.accumulate
        self._processes = packers.count(train.input_workers, examples)
        self._epoch = functools.lru_cache(maxsize=2)(self.plan.epoch)

    def ids(self, step: int) -> Int[np.ndarray, "packs slots"]:
        epoch, place = divmod(step - 1, self.plan.steps_per_epoch)
        return self._epoch(epoch)[place]

    def draw(self, step: int) -> Draw:
        ids = self.ids(step)
        return Draw(self.plan.seed, step, np.sort(ids[ids >= 0]))

    def first_pack(self) -> Pack:
        """One pack on the host, to initialise parameters with."""
        return self._examples.pack(self.ids(1)[0], self.plan.capacity, self.draw(1))

    def __call__(self, step: int, lay_out: Callable[..., Pack] | None = None) -> Pack:
        ids = pad_packs(self.ids(step), self._multiple)
        lay_out = lay_out or functools.partial(packers.stacked, self._examples)
        return assemble(lay_out, ids, self.plan.capacity, self.draw(step), self._mesh)

    def stream(self, steps: Iterable[int]) -> Generator[Pack, None, None]:
        """The batches of `steps`, made ahead of time."""
        if not self._processes:
            yield from prefetch(self, steps)
            return
        with contextlib.closing(packers.Packers(self._examples, self._processes)) as pool:
            yield from prefetch(lambda step: self(step, pool), steps, self._processes)


def prefetch(
    function: Callable[[Argument], Result], arguments: Iterable[Argument], threads: int = 1
) -> Iterator[Result]:
    """`map`, in threads that keep a few results ready."""
    with ThreadPoolExecutor(threads, "prefetch") as pool:
        pending: collections.deque[Future[Result]] = collections.deque()
        for argument in arguments:
            pending.append(pool.submit(function, argument))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
