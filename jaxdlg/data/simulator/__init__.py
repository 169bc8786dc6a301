"""Simulated shopping dialogs over any catalogue."""
