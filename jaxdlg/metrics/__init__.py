"""Text, ranking and slot metrics."""
