"""What the trainer asks of a task, and what it lends in return.

A batch is a stack of *packs*. A pack holds a few examples in arrays of fixed shape, and all
model code is written for one pack. The trainer maps it over the batch, so how packs are spread
over devices, hosts and accumulation steps cannot change a result.

A task's module has `build(config, dtype) -> Task`, which reads or prepares the data.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxdlg.tasks.draw import Draw

Params = Any
Pack = Any  # A pytree of arrays.
Loss = tuple[Float[Array, ""], Float[Array, ""]]  # (sum, weight)


class Examples(Protocol):
    """A split that can be cut into packs.

    One that is cheap to send to another process says `portable = True`, and may be packed there.
    """

    @property
    def costs(self) -> Mapping[str, Int[np.ndarray, " examples"]]:
        """For each packed axis, the most places that each example takes. May be empty."""

    def __len__(self) -> int: ...

    def pack(
        self, ids: Int[np.ndarray, " slots"], capacity: Mapping[str, int], draw: Draw | None
    ) -> Pack:
        """Lays out the examples `ids`, of which -1 marks an empty slot; all may be empty.

        Shapes depend only on `len(ids)` and `capacity`, which has the keys of `costs` and covers
        their sums. `draw` is None outside training.
        """


@dataclass(frozen=True)
class Rows:
    """Arrays with a row an example, as `Examples`. A pack is its ids and their rows."""

    arrays: Sequence[np.ndarray]
    costs: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.arrays[0])

    def pack(self, ids: np.ndarray, capacity: Mapping[str, int], draw: Any) -> Pack:
        """See `Examples`."""
        return ids, tuple(array[ids] for array in self.arrays)


class Runner(Protocol):
    """Runs a task's functions on whatever devices there are. Every host gets the whole result."""

    def predict(
        self,
        function: Callable[[Params, Pack], Any],
        params: Params,
        examples: Examples,
        pack_size: int | None = None,
    ) -> Any:
        """Applies `function`, whose outputs have a row a slot, to every example once.

        Returns the same pytree in NumPy, with a row an example, in order. The compiled function
        and the packing plan are kept, so pass the same objects each time.
        """

    def top_k(
        self,
        queries: Float[np.ndarray, "queries width"],
        keys: Float[np.ndarray, "keys width"],
        k: int,
    ) -> tuple[Float[np.ndarray, "queries k"], Int[np.ndarray, "queries k"]]:
        """The exact best dot products and their rows, with `keys` sharded over the devices."""


@dataclass(frozen=True)
class Evaluation:
    """A split's figures and, when asked for in full, what lies behind them."""

    metrics: Mapping[str, float]
    predictions: Sequence[Mapping[str, Any]] = ()  # Lines of predictions.jsonl.
    sections: Sequence[str] = ()  # Escaped HTML for report.html.
    assets: Mapping[str, bytes] = field(default_factory=dict)  # Fitted here; kept with the rest.


class Task(Protocol):
    """A model with its data."""

    @property
    def train(self) -> Examples: ...

    @property
    def fingerprint(self) -> str:
        """Changes with the data's content, not its place. A workdir refuses another."""

    @property
    def notice(self) -> str:
        """What a reader of the figures must know, such as that the data is simulated."""

    @property
    def assets(self) -> Mapping[str, bytes]:
        """Files, by name, that a workdir needs beside config and weights to run without data."""

    @property
    def splits(self) -> Sequence[str]:
        """The splits to report. The best checkpoint is chosen on the first."""

    @property
    def best_metric(self) -> str:
        """The metric that chooses the checkpoint. Higher is better."""

    @property
    def loss_weights(self) -> Mapping[str, float]:
        """The total loss is the sum of these times each loss's mean over the global batch."""

    @property
    def rate_scales(self) -> Mapping[str, float]:
        """Factors on the learning rate by top-level parameter name; 1 where not named."""

    def init(self, key: PRNGKeyArray, pack: Pack) -> Params:
        """The first parameters. Called outside jit, and not at all when resuming."""

    def losses(self, params: Params, pack: Pack, key: PRNGKeyArray) -> Mapping[str, Loss]:
        """One pack's losses. Weights depend on the pack alone, never on `params` or `key`."""

    def evaluate(self, params: Params, split: str, runner: Runner, full: bool) -> Evaluation:
        """Scores a split. Without `full` only `best_metric` is needed, and a sample will do."""
