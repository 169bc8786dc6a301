"""Multimodal context carryover in PyTorch."""
