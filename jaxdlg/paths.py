"""Where things that can be made again are kept."""

import os
from pathlib import Path


def cache_dir(*parts: str) -> Path:
    """Returns a folder under `$JAXDLG_CACHE` (by default `~/.cache/jaxdlg`), creating it."""
    root = os.environ.get("JAXDLG_CACHE") or Path.home() / ".cache" / "jaxdlg"
    folder = Path(root, *parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
