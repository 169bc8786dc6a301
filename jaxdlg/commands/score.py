"""`jaxdlg score`."""

import argparse
import json

from jaxdlg.data.files import read_lines
from jaxdlg.errors import InputError
from jaxdlg.metrics.text import mteval


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hyp", required=True, metavar="FILE", help="replies, one a line")
    parser.add_argument("--ref", required=True, metavar="FILE", help="references, in that order")


def run(arguments: argparse.Namespace) -> None:
    hypotheses, references = read_lines(arguments.hyp), read_lines(arguments.ref)
    # Empty lines at the end that have no partner are an editor's, not empty replies.
    for longer, shorter in (hypotheses, references), (references, hypotheses):
        while len(longer) > len(shorter) and not longer[-1].strip():
            longer.pop()
    if not any(map(str.strip, references)):
        raise InputError(f"{arguments.ref} has no references")
    if len(hypotheses) != len(references):
        raise InputError(
            f"{arguments.hyp} has {len(hypotheses)} lines but {arguments.ref} has "
            f"{len(references)}; give one reply for each reference"
        )
    print(json.dumps(mteval(hypotheses, references)))
