"""Multimodal context carryover as a task."""

from jaxdlg.tasks.carryover.task import CarryoverTask as build

__all__ = ["build"]
