"""The matrix product behind every dense layer.

It is a primitive, to keep two things that `x @ kernel` loses in the backward pass: both
products get rounded inputs, and the kernel's gradient is laid out as XLA's fast CPU path needs.
A `custom_vjp` would not do, since under `vmap` it makes a kernel's gradient for each pack.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array, Float

DType = Any


def _contract(left: Array, right: Array, axes: tuple[Any, Any], dtype: DType) -> Array:
    if left.size == left.shape[-1]:  # A lone row is 20 times slower rounded, on XLA's CPU backend.
        dtype = jnp.float32
    return jax.lax.dot_general(
        left.astype(dtype), right.astype(dtype), (axes, ((), ())), preferred_element_type="float32"
    )


def _forward(x: Array, kernel: Array, *, dtype: DType, axis: int) -> Array:
    return _contract(x, kernel, ((x.ndim - 1,), (axis,)), dtype)


def _input_gradient(gradient: Array, _: Any, kernel: Array, *, dtype: DType, axis: int) -> Array:
    return _forward(gradient, kernel, dtype=dtype, axis=1 - axis)


def _kernel_gradient(gradient: Array, x: Array, _: Any, *, dtype: DType, axis: int) -> Array:
    rows = tuple(range(x.ndim - 1))
    if axis and dtype == jnp.float32:
        # XLA's CPU backend copies the left input transposed, and the logits' gradient is large.
        return jax.lax.optimization_barrier(_contract(x, gradient, (rows, rows), dtype)).T
    left, right = (gradient, x) if axis else (x, gradient)
    return _contract(left, right, (rows, rows), dtype)


def _shape(x: Any, kernel: Any, *, dtype: DType, axis: int) -> Any:
    return x.update(shape=(*x.shape[:-1], kernel.shape[1 - axis]), weak_type=False)


def _mapped(_: Any, operands: Any, axes: Any, **settings: Any) -> tuple[Array, int | None]:
    x, kernel = operands
    if axes[1] is not None:
        return jax.vmap(lambda x, k: _forward(x, k, **settings), tuple(axes))(x, kernel), 0
    if axes[0] is None:
        return _product.bind(x, kernel, **settings), None
    return _product.bind(jnp.moveaxis(x, axes[0], 0), kernel, **settings), 0


_product = Primitive("dense_product")
_product.def_impl(_forward)
_product.def_abstract_eval(_shape)
mlir.register_lowering(_product, mlir.lower_fun(_forward, multiple_results=False))
ad.defbilinear(_product, _input_gradient, _kernel_gradient)
batching.fancy_primitive_batchers[_product] = _mapped


def matmul(
    x: Float[Array, "*batch inputs"], kernel: Float[Array, "_ _"], dtype: DType, axis: int = 0
) -> Float[Array, "*batch outputs"]:
    """`x @ kernel` in float32, from inputs rounded to `dtype` in both passes.

    For `x @ kernel.T` give `axis=1`: XLA would fold a transpose into a bfloat16 product that its
    CPU backend cannot run.
    """
    operands = jnp.asarray(x, jnp.float32), jnp.asarray(kernel)
    return _product.bind(*operands, dtype=jnp.dtype(dtype), axis=axis)
