"""Speed and memory measurements: `python -m benchmarks`, or `python -m benchmarks.NAME`."""
