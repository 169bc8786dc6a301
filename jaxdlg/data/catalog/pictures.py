"""Turns the picture cells of a catalogue into URLs and absolute paths."""

import os
import re
from pathlib import Path

from jaxdlg.data.catalog.report import Catalog
from jaxdlg.data.corpus import Skipped

_SUFFIXES = ("jpg", "jpeg", "png", "webp", "gif", "avif", "bmp", "tif", "tiff")
_AFTER_SUFFIX = "|".join(rf"(?<=\.{suffix})" for suffix in _SUFFIXES)
# Names and URLs may hold commas, so one separates only after a suffix or before a URL.
_SEPARATOR = re.compile(
    rf"[|\r\n]|[,; ](?=(?:https?:)?//)|(?:{_AFTER_SUFFIX}) ?[,;]", re.IGNORECASE
)


class Locator:
    """Admits only pictures inside one folder, since whatever a catalogue names may be served."""

    def __init__(self, folder: Path, catalog: Catalog) -> None:
        self._bases = [os.path.realpath(base) for base in (folder, folder / "images")]
        self._inside = tuple(os.path.join(base, "") for base in self._bases)
        self._notes = catalog.notes

    def __call__(self, cell: str, place: str) -> list[str]:
        names = (name.strip(" \t,;'\"[]") for name in _SEPARATOR.split(cell))
        return [found for name in names if name and (found := self._locate(name, place))]

    def _locate(self, name: str, place: str) -> str | None:
        if re.match(r"(https?:)?//", name, re.IGNORECASE):
            return f"https:{name}" if name[0] == "/" else name
        where = f"{place}, {name!r:.100}"
        suffix = name.lower().rpartition(".")[2]
        if suffix not in _SUFFIXES or "://" in name or "\0" in name or len(name) > 1000:
            self._notes.append(Skipped("dropped a name that is no picture's path or URL", where))
            return None
        relative = name.replace("\\", "/")
        paths = [os.path.realpath(os.path.join(base, relative)) for base in self._bases]
        allowed = [path for path in paths if path.startswith(self._inside)]
        if found := next(filter(os.path.isfile, allowed), None):
            return found
        if paths[0] not in allowed:
            reason = f"dropped a picture outside {self._bases[0]} (--pictures names another folder)"
            self._notes.append(Skipped(reason, where))
            return None
        self._notes.append(Skipped("picture file not found", where))
        return paths[0]
