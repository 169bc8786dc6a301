"""The `jaxdlg` command."""

import argparse
import importlib
import keyword
import logging
import sys
from collections.abc import Sequence

from jaxdlg import errors

COMMANDS = {
    "score": "BLEU and NIST of replies against references",
    "select": "pick the items that utterances mean",
    "catalog": "show how a product file is understood",
    "shop": "train an assistant for a catalogue, or give a trained one a new catalogue",
    "chat": "talk to a shop's assistant in the terminal",
    "serve": "put a shop's assistant on a web page and an HTTP API",
    "export": "write a trained workdir as a PyTorch folder",
    "import": "make a workdir of an exported folder",
    "check": "find the bad lines in a file of dialogs",
}


def main(argv: Sequence[str] | None = None) -> None:
    """Runs a subcommand. Only that one's module is imported, so `--help` answers at once."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="jaxdlg",
        description="Dialog models that see the screen.",
        epilog="To train: python -m jaxdlg.main --config=mmd",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = name + "_" * keyword.iskeyword(name)
            command = importlib.import_module(f"jaxdlg.commands.{module}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
    arguments = parser.parse_args(words)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("jaxdlg").setLevel(logging.INFO)
    with errors.one_message():
        arguments.run(arguments)
