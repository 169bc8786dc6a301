"""`jaxdlg export`."""

import argparse
import importlib
import logging
import os
from pathlib import Path

from jaxdlg.errors import InputError

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workdir", metavar="DIR", help="a trained workdir")
    parser.add_argument("out", metavar="OUT", help="a new or empty folder")


def run(arguments: argparse.Namespace) -> None:
    export(arguments.workdir, arguments.out)
    logger.info("Exported. %s says how to load it.", Path(arguments.out, "README.md"))


def require_torch() -> None:
    """Says how to install PyTorch where it is missing."""
    try:
        importlib.import_module("torch")
    except ImportError:
        raise InputError("this needs PyTorch: pip install 'jaxdlg[torch]'") from None


def export(workdir: str | os.PathLike[str], out: str | os.PathLike[str]) -> None:
    """Writes the workdir's best weights as a PyTorch folder."""
    require_torch()
    from jaxdlg.torch import convert, folder
    from jaxdlg.training import workdir as workdirs

    home = workdirs.locate(workdir)
    config, params = workdirs.load_config(home), workdirs.load_params(home)
    assets, notice = workdirs.load_assets(home), workdirs.load_notice(home)
    model = folder.build(config.to_dict(), assets, notice, Path(home))
    convert.from_flax(model.network, workdirs.unnest(params), home / workdirs.WEIGHTS)
    model.save(out)
