"""Corpora and catalogues in, prepared records out."""
