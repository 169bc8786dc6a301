"""Fails any process that imports TensorFlow, which would take the GPUs' memory."""

raise SystemExit("training imported TensorFlow")
