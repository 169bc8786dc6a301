"""Screens and slots with their scores, after the carryover paper's Figure 9."""

import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from jaxdlg.backbones import pictures, videos
from jaxdlg.errors import InputError
from jaxdlg.record import Item, Turn
from jaxdlg.reports import rendering

EACH = 8  # Right answers shown, and wrong ones.
MOST_CANDIDATES = 10
Shown = tuple[Sequence[Turn], Sequence[Item], Mapping[str, Any]]  # With its prediction line.


def _preview(item: Item) -> str:
    if not item.video:
        return rendering.thumbnail(item.images[0] if item.images else None)
    try:
        [frame] = videos.frames(pictures.read(item.video, videos.MAX_BYTES), item.video, 1)
    except InputError:
        return ""
    with tempfile.TemporaryDirectory() as folder:
        frame.save(path := f"{folder}/frame.bmp")
        return rendering.thumbnail(path)


def _likeliest(items: Sequence[Item], line: Mapping[str, Any]) -> list[Item]:
    """The targets and the best of the rest, in the screen's order."""
    ranked = sorted(items, key=lambda i: (i.id not in line["target"], -line["scores"][i.id]))
    return [item for item in items if item in ranked[:MOST_CANDIDATES]]


def render(shown: Sequence[Shown]) -> str:
    """Evenly spaced examples of the wrong answers, and of the right ones."""
    groups = {}
    for heading, right in (("Wrong", False), ("Right", True)):
        some = [example for example in shown if example[2]["right"] == right]
        picked = some[:: max(1, len(some) // EACH)][:EACH]
        groups[f"{heading}: {len(some):,} of {len(shown):,}"] = [
            (turns[-4:], [(item, _preview(item)) for item in _likeliest(items, line)], line)
            for turns, items, line in picked
        ]
    template = rendering.templates.get_template("screens.html")
    return template.render(groups=groups, most=MOST_CANDIDATES)
