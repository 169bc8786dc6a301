"""What each model trains on: its batches, losses, predictions and metrics."""
