"""`jaxdlg select`."""

import argparse
import dataclasses
import json
import logging
import os

from jaxdlg.data.carryover import screens
from jaxdlg.data.files import read_lines
from jaxdlg.errors import InputError

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE.jsonl", help="an utterance and its items a line")
    parser.add_argument("--model", metavar="DIR", help="a carryover workdir; none is needed")
    parser.add_argument("--encoder", metavar="NAME", help="a SigLIP, CLIP or ALBEF: name or folder")
    parser.add_argument("--threshold", type=float, metavar="P", help="the least chance to select")


def run(arguments: argparse.Namespace) -> None:
    """Answers every line that is not blank. One that cannot be read gets an `error`."""
    from jaxdlg.assistant.selector import Selector  # `--help` should not wait for JAX.

    path, refused = arguments.file, 0
    lines = read_lines(path)
    selector = Selector(arguments.model, encoder=arguments.encoder, threshold=arguments.threshold)
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            dialog = screens.parse(line, path, number, os.path.dirname(path))
            selector.check(dialog)
        except InputError as error:
            refused += 1
            _log.warning("%s", error)
            print(json.dumps({"selected": [], "scores": {}, "error": str(error)}), flush=True)
            continue
        selection = selector.resolve(dialog)
        for problem in selection.problems:
            _log.warning("%s: %s", dialog.id, problem)
        print(json.dumps(dataclasses.asdict(selection)), flush=True)
    if refused:
        raise InputError(f"{path}: {refused} of its lines could not be read; the rest are done")
