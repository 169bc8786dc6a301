"""A catalogue, with an account of how its file was understood."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from jaxdlg.data.corpus import Skipped
from jaxdlg.record import Item


@dataclass
class Catalog:
    """Products. An attribute with several values, such as its variants' sizes, has "; " between."""

    path: Path
    format: str = ""
    items: list[Item] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)  # From the file's name to ours.
    unused: list[str] = field(default_factory=list)  # Columns that hold something.
    left_out: list[Skipped] = field(default_factory=list)  # Rows and products.
    notes: list[Skipped] = field(default_factory=list)  # On products that were kept.

    def summary(self) -> str:
        """A few lines on what was understood and what was left out."""
        priced = sum(item.price is not None for item in self.items)
        pictured = sum(bool(item.images) for item in self.items)
        typed = sum(bool(item.type) for item in self.items)
        used = (
            theirs if theirs.lower() == ours else f"{theirs} -> {ours}"
            for theirs, ours in self.columns.items()
        )
        lines = [
            f"{self.path.name} ({self.format}): {len(self.items):,} products; {typed:,} with a "
            f"type, {priced:,} with a price, {pictured:,} with a picture",
            f"Columns: {', '.join(used)}",
            *([f"Columns not used: {', '.join(self.unused)}"] if self.unused else []),
            *tally("Left out", self.left_out),
            *tally("Note", self.notes),
        ]
        return "\n".join(lines)


def tally(heading: str, problems: Iterable[Skipped]) -> list[str]:
    """A line for each reason, with its count and first three places."""
    places = defaultdict(list)
    for problem in problems:
        places[problem.reason].append(problem.place)
    return [
        f"{heading} ({len(found):,}): {reason}: {'; '.join(found[:3])}{'; ...' * (len(found) > 3)}"
        for reason, found in places.items()
    ]
