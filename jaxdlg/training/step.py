"""The training step: one `jax.jit` over a mesh, for one device or many hosts."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from ml_collections import ConfigDict

from jaxdlg import allocator
from jaxdlg.tasks.base import Loss, Pack, Params, Task
from jaxdlg.training import mesh as meshes
from jaxdlg.training import remat


class State(TypedDict):
    """The parameters, and Adam's two moments of each."""

    params: Params
    mu: Params
    nu: Params


class Figures(NamedTuple):
    """What a step reports, the same on every host."""

    loss: Float[Array, ""]
    losses: Mapping[str, Loss]
    gradient_norm: Float[Array, ""]
    stop: Bool[Array, ""]  # Some host asked to stop.


def learning_rate(train: ConfigDict, step: int) -> float:
    """Rises linearly over the warm-up; `cosine` then falls towards zero after the last step."""
    if step <= train.warmup_steps:
        return train.learning_rate * step / train.warmup_steps
    if train.schedule == "constant":
        return train.learning_rate
    done = (step - 1 - train.warmup_steps) / max(1, train.steps - train.warmup_steps)
    return train.learning_rate * (1 + math.cos(math.pi * min(done, 1))) / 2


def first_state(params: Params, config: ConfigDict, mesh: Mesh) -> State:
    """Puts copies of `params`, and zero moments, on the mesh."""
    shardings = meshes.param_shardings(params, mesh, config.mesh.shard_params)

    def filled(make: Any) -> Params:
        return jax.tree.map(lambda p, s: meshes.place(make(np.asarray(p)), s), params, shardings)

    return State(params=filled(np.copy), mu=filled(np.zeros_like), nu=filled(np.zeros_like))


def _weights(losses: Mapping[str, Loss]) -> dict[str, Array]:
    return {name: jax.lax.stop_gradient(weight) for name, (_, weight) in losses.items()}


def _add_up(gradient: Array, spec: PartitionSpec) -> Array:
    """Sums over the devices, and leaves each the part that `spec` gives it."""
    if jax.lax.axis_size(meshes.AXIS) == 1:  # XLA would still copy, and wait for all gradients.
        return gradient
    if not spec:
        return jax.lax.psum(gradient, meshes.AXIS)
    return jax.lax.psum_scatter(gradient, meshes.AXIS, scatter_dimension=len(spec) - 1, tiled=True)


class Step:
    """AdamW on the task's total loss.

    The seed, the step and the learning rate are arguments of the compiled function, so changing
    them or the length of a run compiles nothing.
    """

    def __init__(self, task: Task, config: ConfigDict, mesh: Mesh) -> None:
        self._task, self._config, self._mesh = task, config, mesh
        self.jitted = jax.jit(self._step, donate_argnums=0)
        self._run = allocator.trimming(self.jitted)

    def __call__(
        self, state: State, batch: Pack, step: int, stop: bool = False
    ) -> tuple[State, Figures]:
        """Takes step number `step`, counted from 1. The arrays of `state` are used up."""
        return self._run(state, batch, *self.controls(step, stop))

    def controls(self, step: int, stop: bool = False) -> tuple[Any, ...]:
        """The arguments of `jitted` that follow the state and the batch."""
        rate = np.float32(learning_rate(self._config.train, step))
        stops = meshes.place(np.full(self._mesh.size, stop), meshes.by_row(self._mesh))
        return np.uint32(self._config.seed % 2**32), np.int32(step), rate, stops

    def _step(
        self, state: State, batch: Pack, seed: Array, step: Array, rate: Array, stops: Array
    ) -> tuple[State, Figures]:
        constrain, whole = jax.lax.with_sharding_constraint, meshes.replicated(self._mesh)
        shardings = meshes.param_shardings(state, self._mesh, self._config.mesh.shard_params)
        key = jax.random.fold_in(jax.random.key(seed), step)
        packs = jnp.arange(len(jax.tree.leaves(batch)[0]))
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, packs)
        specs = jax.tree.map(lambda sharding: sharding.spec, shardings["params"])

        def on_device(params: Params, batch: Pack, keys: PRNGKeyArray) -> tuple[Params, Any]:
            gradients, losses = self._gradients(params, batch, keys)
            return jax.tree.map(_add_up, gradients, specs), jax.lax.psum(losses, meshes.AXIS)

        # Left to itself, the compiler exchanges a gradient once for each use of its parameter.
        rows = PartitionSpec(meshes.AXIS)
        gradients, losses = jax.shard_map(
            on_device,
            mesh=self._mesh,
            in_specs=(whole.spec, rows, rows),
            out_specs=(specs, whole.spec),
            check_vma=False,
        )(state["params"], batch, keys)
        norm = optax.tree.norm(gradients)
        state = self._update(state, gradients, norm, step, rate)
        figures = Figures(self._total(losses, _weights(losses)), losses, norm, stops.any())
        return constrain(state, shardings), constrain(figures, whole)

    def _losses(self, params: Params, batch: Pack, keys: PRNGKeyArray) -> dict[str, Loss]:
        with remat.by_layer() if self._config.train.remat else contextlib.nullcontext():
            losses = jax.vmap(self._task.losses, (None, 0, 0))(params, batch, keys)
        return jax.tree.map(lambda x: x.sum(dtype=jnp.float32), dict(losses))

    def _total(self, losses: Mapping[str, Loss], weights: Mapping[str, Array]) -> Float[Array, ""]:
        """The share of `losses` in the total loss of a batch that has these `weights`."""
        total = jnp.zeros(())
        for name, factor in self._task.loss_weights.items():
            if factor and name in losses:
                total += factor * losses[name][0] / jnp.where(weights[name] > 0, weights[name], 1)
        return total

    def _gradients(
        self, params: Params, batch: Pack, keys: PRNGKeyArray
    ) -> tuple[Params, dict[str, Loss]]:
        """One device's share of the gradient and of the losses."""
        parts = self._config.train.accumulate
        # Only the weights of this are used. They depend on the data alone, so XLA drops the model.
        whole = self._losses(params, batch, keys) if parts > 1 else None

        def objective(params: Params, part: tuple[Pack, PRNGKeyArray]) -> tuple[Array, Any]:
            losses = self._losses(params, *part)
            weights = jax.lax.psum(_weights(whole or losses), meshes.AXIS)
            return self._total(losses, weights), losses

        gradient = jax.grad(objective, has_aux=True)
        if parts == 1:
            return gradient(params, (batch, keys))

        def add(sums: Any, part: tuple[Pack, PRNGKeyArray]) -> tuple[Any, None]:
            return optax.tree.add(sums, gradient(params, part)), None

        each = len(keys) // parts
        split = jax.tree.map(lambda x: x.reshape(parts, each, *x.shape[1:]), (batch, keys))
        return jax.lax.scan(add, optax.tree.zeros_like((params, whole)), split)[0]

    def _update(
        self, state: State, gradients: Params, norm: Array, step: Array, rate: Array
    ) -> State:
        train, params = self._config.train, state["params"]
        if train.clip_norm:
            gradients = optax.tree.scale(jnp.minimum(1, train.clip_norm / norm), gradients)
        moments = optax.ScaleByAdamState(step - 1, state["mu"], state["nu"])
        updates, moments = optax.scale_by_adam().update(gradients, moments)
        if train.weight_decay:
            matrices = jax.tree.map(lambda p: p.ndim > 1, params)
            decay = optax.add_decayed_weights(train.weight_decay, matrices)
            updates, _ = decay.update(updates, decay.init(params), params)
        updates = {
            name: optax.tree.scale(-rate * self._task.rate_scales.get(name, 1.0), update)
            for name, update in updates.items()
        }
        return State(params=optax.apply_updates(params, updates), mu=moments.mu, nu=moments.nu)
