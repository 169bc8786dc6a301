"""Screens as JSON Lines: an utterance, the items on show, and perhaps the turns before."""

import dataclasses
import os
from collections import Counter
from collections.abc import Sequence

from etils import epath

from jaxdlg.data import dialog_lines, files
from jaxdlg.data.carryover.corpus import CarryCorpus, held_out
from jaxdlg.data.carryover.screen_fields import Screen, as_dialog, item_name
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog

TUNING_SHARE = 0.2


def parse(line: str, path: str, number: int, folder: str = "", labelled: bool = False) -> Dialog:
    """A line's dialog, whose last turn holds the utterance and the items."""
    screen = dialog_lines.parse(Screen, line, path, number)
    return as_dialog(screen, f"{path}, line {number}", folder, labelled)


def read(folders: Sequence[epath.Path]) -> CarryCorpus:
    """Pools folders that have train.jsonl, dev.jsonl and perhaps test.jsonl."""
    splits: dict[str, list[Dialog]] = {"train": [], "tune": [], "dev": [], "test": []}
    for folder in folders:
        files.require(folder, ["train.jsonl", "dev.jsonl"], "a folder of screens")
        train = _read_file(folder, "train")
        for dialog, tunes in zip(train, _tuning(train), strict=True):
            splits["tune" if tunes else "train"].append(dialog)
        for split in ("dev", "test"):
            if (folder / f"{split}.jsonl").exists():
                splits[split] += _read_file(folder, split)
    if not splits["test"]:
        del splits["test"]
    return CarryCorpus(splits, last_only=True)


def _read_file(folder: epath.Path, split: str) -> list[Dialog]:
    path, dialogs = folder / f"{split}.jsonl", []
    source = os.path.basename(os.path.abspath(folder))
    for number, line in enumerate(files.read_lines(path), start=1):
        if not line.strip():
            continue
        dialog = parse(line, os.fspath(path), number, os.fspath(folder), labelled=True)
        dialogs.append(dataclasses.replace(dialog, id=f"{source}/{split}-{number}"))
    if not dialogs:
        raise InputError(f"{path} has no screens")
    return dialogs


def _tuning(dialogs: Sequence[Dialog]) -> list[bool]:
    """Which screens to tune on: groups that share no item with the rest, or else whole targets."""
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while (above := leaders.setdefault(name, name)) != name:
            leaders[name] = leaders[above]
            name = leaders[name]
        return name

    lasts = [dialog.turns[-1] for dialog in dialogs]
    screens = [[*map(item_name, last.items)] or [last.text] for last in lasts]
    for names in screens:
        for name in names:
            leaders[leader(name)] = leader(names[0])
    groups = [leader(names[0]) for names in screens]
    if max(Counter(groups).values()) > TUNING_SHARE * len(dialogs):
        meant = ([item_name(i) for i in last.items if i.id in last.selected] for last in lasts)
        groups = [min(names, default=last.text) for names, last in zip(meant, lasts, strict=True)]
    if max(Counter(groups).values()) > TUNING_SHARE * len(dialogs):
        groups = list(map(str, range(len(dialogs))))
    return held_out(groups, TUNING_SHARE)
