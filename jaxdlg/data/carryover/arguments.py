"""Screens as Python callers give them: the fields of a line, with paths, arrays and pictures."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

from PIL import Image

from jaxdlg.backbones import pictures
from jaxdlg.data.carryover.screen_fields import Screen, as_dialog
from jaxdlg.data.raw import Reader
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog


@contextlib.contextmanager
def screens(given: Mapping[str, Any], labelled: bool = False) -> Iterator[list[Dialog]]:
    """The dialogs of screens, given by name. PIL's pictures are files while the context lasts."""
    reader = Reader()
    dialogs = [
        as_dialog(reader.record(Screen, fields, place), place, labelled=labelled)
        for place, fields in given.items()
    ]
    if not reader.pictures:
        yield dialogs
        return
    with tempfile.TemporaryDirectory() as folder:
        files = {name: os.path.join(folder, f"{n}.png") for n, name in enumerate(reader.pictures)}
        for name, picture in reader.pictures.items():
            if not isinstance(picture, Image.Image):
                raise InputError("a picture is a path, a URL or a PIL image, not an array")
            pictures.as_shown(picture).save(files[name], compress_level=1)
        yield [_with_files(dialog, files) for dialog in dialogs]


def _with_files(dialog: Dialog, files: Mapping[str, str]) -> Dialog:
    *earlier, last = dialog.turns
    items = tuple(
        dataclasses.replace(item, images=tuple(files.get(name, name) for name in item.images))
        for item in last.items
    )
    return dataclasses.replace(dialog, turns=(*earlier, dataclasses.replace(last, items=items)))
