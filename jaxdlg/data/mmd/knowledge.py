"""MMD's style tips and celebrities' tastes."""

import re
from collections import Counter
from typing import Any

from etils import epath

from jaxdlg.data import files
from jaxdlg.data.corpus import Skipped
from jaxdlg.data.mmd import fields, listing
from jaxdlg.errors import InputError
from jaxdlg.record import Triple

STYLE_TIPS = "styletips_synset.txt"
CELEBRITIES = "celebrity_distribution.json"

_OFFICIAL_TIPS = re.compile(r"goes_with_synset_per_synset_(wo)?men_final\.json")
_OFFICIAL_CELEBRITIES = re.compile(r"synset_distribution_over_celebrity_(wo)?men\.json")
_TIP = re.compile(r"(.+?) , (.+) , (\d{1,18})")

Strengths = Counter[tuple[str, str]]


def read(root: epath.Path) -> tuple[list[Triple], list[Skipped]]:
    """Style tips in both directions, then celebrities; each head's strongest first."""
    found = listing.batches(root / "knowledge", deep=False)
    for name in "knowledge/styletip", "knowledge/celebrity", "meta_data":
        found += listing.batches(root / name)
    tips: Strengths = Counter()
    tastes: Strengths = Counter()
    skipped: list[Skipped] = []
    for path in listing.paths(found):
        are_tips = _OFFICIAL_TIPS.fullmatch(path.name)
        if path.name == STYLE_TIPS:
            _read_tips(path, tips, skipped)
        elif are_tips or path.name == CELEBRITIES or _OFFICIAL_CELEBRITIES.fullmatch(path.name):
            strengths = fields.parse(path, "knowledge", _strengths)
            if isinstance(strengths, Skipped):
                skipped.append(strengths)
            else:
                (tips if are_tips else tastes).update(strengths)
    for (head, tail), count in list(tips.items()):
        tips.setdefault((tail, head), count)
    return [
        Triple(head, relation, tail)
        for relation, strengths in (("match", tips), ("celebrity", tastes))
        for (head, tail), _ in strengths.most_common()
    ], skipped


def _read_tips(path: epath.Path, tips: Strengths, skipped: list[Skipped]) -> None:
    try:
        lines = files.read_lines(path)
    except InputError as error:
        skipped.append(Skipped("unreadable knowledge file", str(error)))
        return
    for number, line in enumerate(lines, start=1):
        if tip := _TIP.fullmatch(line.strip()[:1000]):
            tips[tip[1], tip[2]] += int(tip[3])
        elif line.strip():
            place = f"{path}, line {number}: expected 'category , category , count'"
            skipped.append(Skipped("unreadable style tip", place))


def _strengths(table: Any) -> Strengths:
    return Counter(
        {(head, tail): _total(value) for head, row in table.items() for tail, value in row.items()}
    )


def _total(value: Any) -> Any:
    """The official files break a score down by attribute and value."""
    return sum(map(_total, value.values())) if isinstance(value, dict) else float(value)
