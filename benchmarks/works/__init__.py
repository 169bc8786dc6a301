"""What `python -m benchmarks` measures. `benchmarks.work` says what a module here provides."""

NAMES: tuple[str, ...] = (
    # Modules of this package, in the table's order.
    "train",
    "carryover",
    "generate",
    "resnet",
    "siglip",
    "search",
    "prepare",
    "start",
)
