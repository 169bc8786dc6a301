"""What surrounds the joined model in a shop: candidates before it, and the search after it."""
