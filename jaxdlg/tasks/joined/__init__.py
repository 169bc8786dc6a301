"""What the tasks of the joined model share."""
