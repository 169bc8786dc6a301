"""Makes records of the dialogs and products that a caller writes in Python."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from jaxdlg.data.validation import validate
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog

T = TypeVar("T")


def listed(values: Any, place: str) -> list[Any]:
    """The members of an argument that should hold several."""
    if isinstance(values, str | Mapping | os.PathLike) or not isinstance(values, Iterable):
        raise InputError(f"{place} should be a list, not a {type(values).__name__}")
    return list(values)


def counted(value: Any, place: str) -> int:
    """An argument that should say how many."""
    if not isinstance(value, int | np.integer) or value < 1:
        raise InputError(f"{place} is {value!r}, but must be a whole number of at least 1")
    return int(value)


class Reader:
    """Records name pictures by text, so `pictures` keeps those that came as objects."""

    def __init__(self) -> None:
        self.pictures: dict[str, Image.Image | np.ndarray] = {}

    def record(self, kind: type[T], given: Any, place: str) -> T:
        """From a dictionary with the record's field names, or from such a record."""
        return validate(kind, self._plain(given), place)

    def records(self, kind: type[T], given: Any, place: str) -> list[T]:
        """From a list of what `record` takes."""
        return [self.record(kind, v, f"{place}[{i}]") for i, v in enumerate(listed(given, place))]

    def dialog(self, given: Any, place: str = "the dialog") -> Dialog:
        """From a record, its dictionary, its list of turns, or the user's one sentence.

        A turn may be just its text. Where no speaker is named they alternate, from the user.
        """
        fields = self._plain([given] if isinstance(given, str) else given)
        fields = {"turns": fields} if isinstance(fields, list) else fields
        fields = {"id": "", **fields} if isinstance(fields, dict) else fields
        if isinstance(fields, dict) and isinstance(fields.get("turns"), list):
            turns, speaker = [], "system"
            for turn in fields["turns"]:
                turn = {"text": turn} if isinstance(turn, str) else turn
                if isinstance(turn, dict):
                    speaker = turn.get("speaker") or ("system" if speaker == "user" else "user")
                    turn["speaker"] = speaker
                turns.append(turn)
            fields["turns"] = turns
        dialog = validate(Dialog, fields, place)
        if not dialog.turns:
            raise InputError(f"{place} has no turns")
        return dialog

    def dialogs(self, given: Any) -> list[Dialog]:
        """From a list of what `dialog` takes."""
        return [self.dialog(one, f"dialogs[{i}]") for i, one in enumerate(listed(given, "dialogs"))]

    def name(self, picture: Any) -> Any:
        """The text that stands for a path, a PIL image or an array; anything else as it is."""
        if isinstance(picture, Image.Image | np.ndarray):
            self.pictures[name := f"<picture {id(picture):x}>"] = picture
            return name
        return os.fspath(picture) if isinstance(picture, os.PathLike) else picture

    def _plain(self, value: Any, key: str = "") -> Any:
        if dataclasses.is_dataclass(value):
            value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Mapping):
            return {name: self._plain(part, name) for name, part in value.items()}
        if isinstance(value, list | tuple):
            return [self._plain(part, key) for part in value]
        if key in ("image", "images", "negatives", "video"):
            return self.name(value)
        return value.tolist() if hasattr(value, "tolist") else value
