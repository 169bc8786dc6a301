"""`jaxdlg check`."""

import argparse
import json
import logging
from collections import Counter

from etils import epath

from jaxdlg.data import dialog_lines
from jaxdlg.errors import InputError

logger = logging.getLogger(__name__)

_LISTED = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="dialogs as JSON Lines")


def run(arguments: argparse.Namespace) -> None:
    bad = 0
    for path in map(epath.Path, arguments.files):
        counts = Counter(dict.fromkeys(("dialogs", "turns", "pictures", "facts", "bad_lines"), 0))
        intentions: Counter[str] = Counter()
        for _, _, dialog in dialog_lines.dialogs(path):
            if isinstance(dialog, InputError):
                counts["bad_lines"] += 1
                if counts["bad_lines"] <= _LISTED:
                    logger.error("%s", dialog)
                continue
            counts.update(dialogs=1, turns=len(dialog.turns), facts=len(dialog.facts))
            counts.update(pictures=sum(len(turn.images) for turn in dialog.turns))
            intentions.update(name for turn in dialog.turns for name in turn.intentions)
        print(json.dumps({"file": str(path), **counts, "intentions": intentions}))
        bad += counts["bad_lines"]
    if bad:
        raise InputError(f"{bad:,} bad line{'s' * (bad > 1)}")
