"""`jaxdlg shop`."""

import argparse
import json
import logging
import os
import shlex
import sys
from pathlib import Path

from ml_collections import ConfigDict

from jaxdlg import config as configs
from jaxdlg import device, training
from jaxdlg.commands import catalog
from jaxdlg.data.sample_shop import sample_shop
from jaxdlg.data.shop import CATALOG, Shop
from jaxdlg.data.shop_writer import is_store, write_shop
from jaxdlg.errors import InputError
from jaxdlg.record import Item
from jaxdlg.training import lock, refusals
from jaxdlg.training import workdir as workdirs

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    parser.usage = "jaxdlg shop [FILE] [--workdir DIR] [options] [--config.KEY=V ...]"
    parser.epilog = "Given a trained workdir, it replaces the catalogue and trains nothing."
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="the catalogue (default: the built-in shop)")
    add("--workdir", default="shop", metavar="DIR", help="where it all goes (default: shop)")
    catalog.add_reading_options(parser)
    add("--config", metavar="FILE|NAME[:VARIANT]", help="by default the workdir's own, or shop")
    settings = parser.add_argument_group("settings, with their defaults")
    for key, value in configs.flatten(configs.load("shop")).items():
        if key not in ("task", "data.dir"):
            shown = str(value).replace("%", "%%")
            settings.add_argument(f"--config.{key}", metavar="V", help=shown)


def run(arguments: argparse.Namespace) -> None:
    device.keep_scratch()
    try:
        _make(arguments)
    except KeyboardInterrupt as stopped:
        print(str(stopped) or "Interrupted; the same command carries on.", file=sys.stderr)
        sys.exit(130)
    name = shlex.quote(arguments.workdir)
    logger.info("Next: jaxdlg serve %s, or jaxdlg chat %s", name, name)


def _make(arguments: argparse.Namespace) -> None:
    if "://" in arguments.workdir:
        raise InputError(f"{arguments.workdir}: a shop's workdir must be a local folder")
    workdir = Path(workdirs.locate(arguments.workdir))
    _check_is_shop(workdir)
    begun = (workdir / workdirs.CONFIG).exists()
    trained = begun and ((workdir / "results.json").exists() or workdirs.is_imported(workdir))
    config = _config(arguments, workdir, begun, trained)
    stored = _has_catalog(workdir)
    if stored and not arguments.file:  # The built-in shop never displaces the user's own.
        items = None
    elif begun and not arguments.file:
        raise InputError(f"{workdir} has no readable catalogue; name the product file again")
    else:
        items = catalog.load(arguments.file or sample_shop(), arguments).items
    # An interrupted run goes on with the catalogue that it began with.
    if items is not None and not (begun and stored):
        _store(items, workdir, config)
    if trained:
        logger.info("%s holds a trained assistant, so nothing is trained.", workdir)
    else:
        print(json.dumps(training.run(config, workdir), indent=2))
    if items is not None and begun and stored:
        _store(items, workdir, config)
        logger.info("Its catalogue is replaced. A running server shows it once restarted.")


def _check_is_shop(workdir: Path) -> None:
    if workdir.exists() and not workdir.is_dir():
        raise InputError(f"{workdir} is a file, but a workdir is a folder")
    if (workdir / workdirs.CONFIG).exists():
        task = workdirs.load_config(workdir).task
        others = [] if task == "shop" else [f"a model of the task {task}"]
    else:
        found = sorted(path for path in workdir.glob("[!.]*") if path.name != "lost+found")
        others = [p.name for p in found if p.name != CATALOG or not is_store(p)]
    if others:
        raise InputError(
            f"{workdir} holds something other than a shop ({others[0]}). "
            "Nothing in it was changed; choose another --workdir"
        )


def _has_catalog(workdir: Path) -> bool:
    try:
        Shop(workdir / CATALOG)
    except InputError:
        return False
    return True


def _config(arguments: argparse.Namespace, workdir: Path, begun: bool, trained: bool) -> ConfigDict:
    own = begun and not arguments.config
    config = workdirs.load_config(workdir) if own else configs.load(arguments.config or "shop")
    if config.task != "shop":
        raise InputError(f"{arguments.config} is a config of the task {config.task}, not of shop")
    for name, text in vars(arguments).items():
        if name.startswith("config.") and text is not None:
            configs.override(config, name.removeprefix("config."), text)
    configs.check(config)
    config.data.dir = os.fspath(workdir / CATALOG)
    if trained:
        old, new = configs.flatten(workdirs.load_config(workdir)), configs.flatten(config)
        if changed := [key for key in new if key != "data.dir" and new[key] != old.get(key)]:
            raise InputError(
                f"{workdir} is trained already, with {changed[0]} = {old.get(changed[0])!r}. "
                "Nothing in it was changed; for other settings choose another --workdir"
            )
    elif begun:
        refusals.check_settings(workdirs.locate(workdir), config, "train")
    return config


def _store(items: list[Item], workdir: Path, config: ConfigDict) -> None:
    with lock.held(workdirs.locate(workdir)):
        shop = write_shop(items, config.data.dir, config.data.encoder)
    pictured = sum(bool(item.images) for item in shop.items)
    logger.info("Stored %s products, %s with a picture.", f"{len(items):,}", f"{pictured:,}")
