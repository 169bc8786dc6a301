"""`jaxdlg serve`."""

import argparse
import contextlib
import ctypes
import gc
import logging
import platform
import threading
import time

import jaxdlg
from jaxdlg import device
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
    device.keep_memory()
    with contextlib.suppress(KeyboardInterrupt):
        assistant = jaxdlg.Assistant(arguments.workdir)
        logger.info("%s products; compiling the model", f"{len(assistant.shop.items):,}")
        assistant.warm_up()
        listener.open(assistant, names=arguments.allow_host)
        gc.collect()
        gc.freeze()  # Otherwise each full collection walks the whole catalogue.
        if platform.libc_ver()[0] == "glibc":
            threading.Thread(target=_give_back_memory, daemon=True).start()
        if not listener.is_loopback:
            logger.warning("There is no login: whoever can reach this address can use the shop.")
        print(listener.url, flush=True)
        logger.info("The shop is open; its API is described at /docs. Ctrl-C stops it.")
        listener.run()


def _give_back_memory() -> None:
    """Under `keep_memory` the process would stay as large as it ever was, holes included."""
    while True:
        ctypes.CDLL(None).malloc_trim(0)
        time.sleep(10)
