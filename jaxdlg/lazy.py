"""Lets an object that opens encoders on demand be copied, or sent to another process."""

import functools
from typing import Any


class Lazy:
    """A copy lacks the cached properties, and makes its own when it needs them."""

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        return {
            name: value
            for name, value in state.items()
            if not isinstance(getattr(type(self), name, None), functools.cached_property)
        }
