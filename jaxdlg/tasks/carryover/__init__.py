"""Multimodal context carryover as a task."""

from typing import Any


def build(*arguments: Any) -> Any:
    """The task. It alone needs JAX, so it is imported only now."""
    from jaxdlg.tasks.carryover.task import CarryoverTask

    return CarryoverTask(*arguments)
