"""Rematerialisation that asks nothing of a model but the usual names."""

import contextlib
from collections.abc import Callable
from typing import Any

import flax.linen as nn

_SUFFIXES = ("Layer", "Block")


def by_layer() -> contextlib.AbstractContextManager[None]:
    """Under this, Flax modules whose class ends in `Layer` or `Block` keep only their inputs.

    The backward pass computes their insides again.
    """
    inside = False

    def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        nonlocal inside
        is_layer = type(context.module).__name__.endswith(_SUFFIXES)
        if inside or not is_layer or context.method_name != "__call__":
            return call(*args, **kwargs)
        inside = True
        try:
            # The arguments are closed over, so flags among them stay Python values.
            return nn.remat(lambda layer: layer(*args, **kwargs))(context.module)
        finally:
            inside = False

    return nn.intercept_methods(intercept)
