"""Errors that users can put right."""

import contextlib
import sys
from collections.abc import Iterator


class InputError(ValueError):
    """Bad input. The message names the file and place, and entry points print it bare."""


@contextlib.contextmanager
def one_message() -> Iterator[None]:
    """Turns bad input and refusals of the operating system into a line and exit status 1."""
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
