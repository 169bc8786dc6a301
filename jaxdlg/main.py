"""Trains and evaluates: `python -m jaxdlg.main --config=configs/mmd.py`.

Workers that prepare data import this module again, so it leaves JAX out until `main` runs.
"""

import argparse
import gc
import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from ml_collections import ConfigDict

from jaxdlg import config as configs
from jaxdlg import errors, training


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m jaxdlg.main",
        description="Trains, resuming if the workdir has a checkpoint, and then evaluates.",
        epilog="--config.KEY=VALUE changes a setting; --help with --config lists them.",
        allow_abbrev=False,
        add_help=False,
    )
    add = parser.add_argument
    add("-h", "--help", action="store_true", help="show this and exit")
    add("--config", metavar="FILE|NAME[:VARIANT]", help="by default the workdir's own")
    add("--workdir", metavar="DIR", help="by default runs/NAME")
    add("--mode", choices=("train", "eval"), default="train")
    add("--stop_status", type=int, default=0, metavar="N", help="exit status after a signal (0)")
    return parser


def _config(arguments: argparse.Namespace, words: Sequence[str]) -> ConfigDict:
    if arguments.config:
        config = configs.load(arguments.config)
    elif arguments.workdir:
        from jaxdlg.training import workdir

        config = workdir.load_config(arguments.workdir)
    else:
        raise errors.InputError("give a config, such as --config=mmd")
    rest = list(words)
    while rest:
        flag, equals, text = rest.pop(0).partition("=")
        if not flag.startswith("--config."):
            raise errors.InputError(f"unknown argument {flag}; settings go as --config.KEY=VALUE")
        if not equals:
            text = rest.pop(0) if rest and not rest[0].startswith("--") else "true"
        configs.override(config, flag.removeprefix("--config."), text)
    configs.check(config)
    return config


def _default_workdir(spec: str) -> str:
    name, _, variant = spec.partition(":")
    return f"runs/{Path(name).stem}" + (f"-{variant}" if variant else "")


def main(argv: Sequence[str] | None = None) -> None:
    """Prints the results as JSON."""
    parser = _parser()
    arguments, words = parser.parse_known_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("jaxdlg").setLevel(logging.INFO)
    with errors.one_message():
        if arguments.help:
            parser.print_help()
            if arguments.config:
                for key, value in configs.flatten(_config(arguments, words)).items():
                    print(f"  --config.{key}={value}")
            return
        config = _config(arguments, words)
        from jaxdlg.training import hosts

        workdir = arguments.workdir or _default_workdir(arguments.config)
        with hosts.connected():
            try:
                results = training.run(config, workdir, arguments.mode)
            except training.Stopped as stopped:
                print(stopped, file=sys.stderr)
                sys.exit(arguments.stop_status)
            if hosts.is_first():
                print(json.dumps(results, indent=2))


if __name__ == "__main__":
    gc.set_threshold(20_000)  # At 700, collections take a tenth of the time to the first step.
    try:
        main()
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
