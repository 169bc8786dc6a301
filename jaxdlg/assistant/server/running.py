"""Puts the application on a socket."""

import ipaddress
import socket
from collections.abc import Collection
from typing import TYPE_CHECKING

import uvicorn

from jaxdlg.assistant.server.app import LOOPBACK, create_app
from jaxdlg.assistant.server.limits import Limits
from jaxdlg.errors import InputError

if TYPE_CHECKING:
    from jaxdlg.assistant.assistant import Assistant


class Listener:
    """Takes the port at once, so that a busy one is known before a model is loaded."""

    def __init__(self, host: str = "127.0.0.1", port: int = 0) -> None:
        try:
            family, kind, protocol, _, address = socket.getaddrinfo(
                host, None, type=socket.SOCK_STREAM
            )[0]
            # With the protocol named, asyncio turns Nagle's algorithm and its 40 ms waits off.
            self._socket = socket.socket(family, kind, protocol)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._socket.bind((address[0], port))
        except (OSError, OverflowError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None
        address, port = self._socket.getsockname()[:2]
        self.is_loopback = ipaddress.ip_address(address).is_loopback
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self._host = host
        self._server: uvicorn.Server

    def open(
        self, assistant: "Assistant", limits: Limits | None = None, names: Collection[str] = ()
    ) -> None:
        """Accepts connections. On loopback, or given `names`, the Host header is checked."""
        limits = limits or Limits()
        hosts = {name.lower() for name in (*LOOPBACK, self._host, *names)}
        config = uvicorn.Config(
            create_app(assistant, limits, hosts if self.is_loopback or names else None),
            log_config=None,
            access_log=False,  # Paths hold the conversations' ids.
            server_header=False,
            ws="none",
            limit_concurrency=limits.connections,
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(config)
        self._socket.listen(config.backlog)

    def run(self) -> None:
        """Answers until a signal or `stop`."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
