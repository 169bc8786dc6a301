"""Dialogs and screens for context carryover: readers, candidates and synthetic data."""
