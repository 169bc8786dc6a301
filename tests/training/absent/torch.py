"""Stands in for an installation without PyTorch."""

raise ImportError("training must run without PyTorch")
