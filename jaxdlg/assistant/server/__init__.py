"""The shop's web page and HTTP API."""

from jaxdlg.assistant.server.app import create_app
from jaxdlg.assistant.server.limits import Limits
from jaxdlg.assistant.server.running import Listener

__all__ = ["Limits", "Listener", "create_app"]
