"""`jaxdlg import`."""

import argparse
import logging
import os

from jaxdlg.commands.export import require_torch

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="a folder from `jaxdlg export` or `model.save`")
    parser.add_argument("workdir", metavar="DIR", help="a new or empty folder")


def run(arguments: argparse.Namespace) -> None:
    bring_back(arguments.out, arguments.workdir)
    logger.info("Imported into the workdir %s.", arguments.workdir)


def bring_back(out: str | os.PathLike[str], workdir: str | os.PathLike[str]) -> None:
    """Makes a workdir of a PyTorch folder. It can be evaluated and served, but not resumed."""
    require_torch()
    from ml_collections import ConfigDict

    from jaxdlg.data.shop import CATALOG, Shop
    from jaxdlg.torch import convert, folder, places
    from jaxdlg.training import workdir as workdirs

    model = folder.read(out)
    if CATALOG in model.folders:
        Shop(model.home / CATALOG)  # Refuses a damaged one.
    with folder.new_folder(workdir) as home:
        config, _, carried = places.portable(model.config, model.home, model.folders)
        params = workdirs.nest(convert.to_flax(model.network))
        settings = ConfigDict(places.placed(config, home))
        workdirs.create(home, settings, model.assets, params, model.notice)
        places.copy(carried, home)
