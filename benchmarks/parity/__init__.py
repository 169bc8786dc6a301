"""Compares a trained workdir with its PyTorch export, over the whole test split."""
