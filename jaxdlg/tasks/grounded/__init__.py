"""The joined model on dialogs that people wrote about a table of facts."""

from jaxdlg.tasks.grounded.task import GroundedTask as build

__all__ = ["build"]
