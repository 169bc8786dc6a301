"""Pretrained encoders in Flax, and the cache of their features."""
