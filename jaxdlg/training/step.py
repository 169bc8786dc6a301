"""The training step: one `jax.jit` over a mesh, for one device or many hosts."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from ml_collections import ConfigDict

from jaxdlg.tasks.base import Loss, Pack, Params, Task
from jaxdlg.training import mesh as meshes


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


class Step:
    """AdamW on the task's total loss.

    The seed, the step and the learning rate are arguments of the compiled function, so changing
    them or the length of a run compiles nothing.
    """

    def __init__(self, task: Task, config: ConfigDict, mesh: Mesh) -> None:
        self._task, self._config, self._mesh = task, config, mesh
        self.jitted = jax.jit(self._step, donate_argnums=0)

    def __call__(
        self, state: State, batch: Pack, step: int, stop: bool = False
    ) -> tuple[State, Figures]:
        """Takes step number `step`, counted from 1. The arrays of `state` are used up."""
        return self.jitted(state, batch, *self.controls(step, stop))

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
        gradients, losses = self._gradients(constrain(state["params"], whole), batch, keys)
        gradients = constrain(gradients, shardings["params"])
        norm = optax.tree.norm(gradients)
        state = self._update(state, gradients, norm, step, rate)
        figures = Figures(self._total(losses, losses), losses, norm, stops.any())
        return constrain(state, shardings), constrain(figures, whole)

    def _losses(self, params: Params, batch: Pack, keys: PRNGKeyArray) -> dict[str, Loss]:
        function = self._task.losses
        if self._config.train.remat:
            policy = jax.checkpoint_policies.dots_with_no_batch_dims_saveable
            function = jax.checkpoint(function, policy=policy)
        losses = jax.vmap(function, (None, 0, 0))(params, batch, keys)
        return jax.tree.map(lambda x: x.sum(dtype=jnp.float32), dict(losses))

    def _total(self, losses: Mapping[str, Loss], whole: Mapping[str, Loss]) -> Float[Array, ""]:
        """The share of `losses` in the total loss of a batch that has the weights of `whole`."""
        total = jnp.zeros(())
        for name, factor in self._task.loss_weights.items():
            if factor and name in losses:
                weight = whole[name][1]
                total += factor * losses[name][0] / jnp.where(weight > 0, weight, 1)
        return total

    def _gradients(
        self, params: Params, batch: Pack, keys: PRNGKeyArray
    ) -> tuple[Params, dict[str, Loss]]:
        parts, devices = self._config.train.accumulate, self._mesh.size
        # Only the weights of this are used. They depend on the data alone, so XLA drops the model.
        whole = self._losses(params, batch, keys) if parts > 1 else None

        def objective(params: Params, part: tuple[Pack, PRNGKeyArray]) -> tuple[Array, Any]:
            losses = self._losses(params, *part)
            return self._total(losses, whole or losses), losses

        gradient = jax.grad(objective, has_aux=True)
        if parts == 1:
            return gradient(params, (batch, keys))

        def split(x: Array) -> Array:  # Each part takes packs from every device, so none move.
            each = len(x) // (devices * parts)
            x = x.reshape(devices, parts, each, *x.shape[1:]).swapaxes(0, 1)
            return x.reshape(parts, devices * each, *x.shape[3:])

        def add(sums: Any, part: tuple[Pack, PRNGKeyArray]) -> tuple[Any, None]:
            return optax.tree.add(sums, gradient(params, part)), None

        zeros = optax.tree.zeros_like((params, whole))
        return jax.lax.scan(add, zeros, jax.tree.map(split, (batch, keys)))[0]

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
            for name, update in updates.items()  # type: ignore[union-attr]
        }
        return State(params=optax.apply_updates(params, updates), mu=moments.mu, nu=moments.nu)
