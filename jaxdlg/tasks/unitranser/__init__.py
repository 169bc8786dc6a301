"""Replies and recommendations by UniTranSeR."""

from jaxdlg.tasks.unitranser.task import UniTranSeRTask as build

__all__ = ["build"]
