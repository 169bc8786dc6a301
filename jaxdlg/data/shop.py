"""The catalogue that a shop's workdir keeps: products, their pictures and their looks."""

import json
import os
import re
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxdlg.errors import InputError
from jaxdlg.record import Item

VERSION = 1
CATALOG = "catalog"  # Its folder in a workdir or an export.
INDEX, PICTURES = "shop.json", "pictures"
STORED = re.compile(r"[0-9a-f]{32}\.(jpg|npy)")

Folder = str | os.PathLike[str]
Looks = Float[np.ndarray, "items width"]


class Shop:
    """A stored catalogue. `looks` has a unit row a product, or zeros where it has no picture.

    The looks are those of the workdir's `data.encoder`.
    """

    def __init__(self, folder: Folder) -> None:
        self.folder = Path(folder).resolve()
        path = self.folder / INDEX
        if not path.is_file():
            raise InputError(f"{self.folder} holds no catalogue; `jaxdlg shop` writes one")
        try:
            index = json.loads(path.read_bytes())
            if (version := index["version"]) == VERSION:
                self.fingerprint: str = index["fingerprint"]
                self.items = [
                    Item(id, title, type, price, tuple(images), attributes)
                    for id, title, type, price, images, attributes in index["items"]
                ]
                self.looks: Looks = np.load(self.folder / index["looks"], mmap_mode="r")
                self.row = {self.items[i].id: i for i in range(len(self.looks))}
                if len(self.row) != len(self.items):
                    raise ValueError
        except (ValueError, LookupError, TypeError, EOFError, FileNotFoundError):
            raise InputError(f"{self.folder} is damaged; `jaxdlg shop FILE` rewrites it") from None
        if version != VERSION:
            raise InputError(f"{path} has format {version}, but this jaxdlg reads format {VERSION}")

    def picture(self, id: str, view: int = 0) -> Path | None:
        """The JPEG file of a product's picture, if there is such a product and picture."""
        names = self.items[self.row[id]].images if id in self.row else ()
        if not (0 <= view < len(names) and STORED.fullmatch(names[view])):
            return None
        path = self.folder / PICTURES / names[view]
        return path if path.is_file() and not path.is_symlink() else None
