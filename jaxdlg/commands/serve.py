"""`jaxdlg serve`."""

import argparse
import contextlib
import gc
import logging

import jaxdlg
from jaxdlg.assistant.server import Listener

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("workdir", metavar="DIR", help="what `jaxdlg shop` wrote")
    add("--port", type=int, default=8000, metavar="N", help="0 takes a free one (default: 8000)")
    add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a further name to answer under, such as a reverse proxy's; repeatable",
    )


def run(arguments: argparse.Namespace) -> None:
    listener = Listener(arguments.host, arguments.port)
    with contextlib.suppress(KeyboardInterrupt):
        assistant = jaxdlg.Assistant(arguments.workdir)
        logger.info("%s products; compiling the model", f"{len(assistant.shop.items):,}")
        assistant.warm_up()
        listener.open(assistant, names=arguments.allow_host)
        gc.collect()
        gc.freeze()  # Otherwise each full collection walks the whole catalogue.
        if not listener.is_loopback:
            logger.warning("There is no login: whoever can reach this address can use the shop.")
        print(listener.url, flush=True)
        logger.info("The shop is open; its API is described at /docs. Ctrl-C stops it.")
        listener.run()
