"""`jaxdlg catalog`."""

import argparse
import json
import logging
import os

from jaxdlg.data.catalog import Catalog, read_catalog

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="CSV, TSV, xlsx, JSON Lines or a Google Merchant feed")
    add_reading_options(parser)


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    """The options of every command that reads a catalogue."""
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        type=_pair,
        metavar="FIELD=HEADING",
        help="the column that holds id, title, type, price, images or an attribute; repeatable",
    )
    parser.add_argument(
        "--decimal", choices=".,", metavar="MARK", help="the prices' decimal mark: . or ,"
    )
    parser.add_argument(
        "--pictures", metavar="DIR", help="the folder of the picture files (default: the file's)"
    )


def load(path: str | os.PathLike[str], arguments: argparse.Namespace) -> Catalog:
    """Reads a catalogue with those options, and logs what was understood."""
    catalog = read_catalog(
        path, dict(arguments.column), decimal=arguments.decimal, pictures=arguments.pictures
    )
    logger.info("%s", catalog.summary())
    return catalog


def run(arguments: argparse.Namespace) -> None:
    for item in load(arguments.file, arguments).items:
        fields = ("id", "title", "type", "price", "images", "attributes")
        print(json.dumps({field: getattr(item, field) for field in fields}))


def _pair(text: str) -> tuple[str, str]:
    field, _, heading = text.partition("=")
    if not field.strip() or not heading.strip():
        raise argparse.ArgumentTypeError(f"expected FIELD=HEADING, as in title=Name, not {text!r}")
    return field, heading
