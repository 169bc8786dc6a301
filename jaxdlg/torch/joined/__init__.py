"""The joined model, for dialogs about facts and for shops."""
