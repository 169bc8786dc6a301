"""The joined model on dialogs that people wrote about a table of facts."""

from typing import Any


def build(*arguments: Any) -> Any:
    """The task. It alone needs JAX, so it is imported only now."""
    from jaxdlg.tasks.grounded.task import GroundedTask

    return GroundedTask(*arguments)
