"""Replies and recommendations by UniTranSeR."""

from typing import Any


def build(*arguments: Any) -> Any:
    """The task. It alone needs JAX, so it is imported only now."""
    from jaxdlg.tasks.unitranser.task import UniTranSeRTask

    return UniTranSeRTask(*arguments)
