"""The JSON Lines form of the records: an object a line, with the record's own field names."""

from collections.abc import Iterator
from typing import TypeVar

from etils import epath

from jaxdlg.data import files
from jaxdlg.data.validation import validate
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog

VERSION = 1
MAX_LINE = 10_000_000  # Characters.

T = TypeVar("T")


def parse(kind: type[T], line: str, path: epath.PathLike, number: int) -> T:
    """The record on a line, or an InputError that names the line and the field."""
    place = f"{path}, line {number}"
    if len(line) > MAX_LINE:
        raise InputError(f"{place}: longer than {MAX_LINE:,} characters")
    fields = files.parse_json(line, path, number)
    if not isinstance(fields, dict):
        raise InputError(f"{place}: expected one JSON object a line")
    if (version := fields.pop("version", VERSION)) != VERSION:
        raise InputError(f"{place}: version is {version!r:.20}; this release reads {VERSION}")
    return validate(kind, fields, place)


def dialogs(path: epath.PathLike) -> Iterator[tuple[int, str, Dialog | InputError]]:
    """Each line that is not blank: its number, its text, and its dialog or what is wrong."""
    first_seen: dict[str, int] = {}
    for number, line in enumerate(files.read_lines(path), start=1):
        if not line.strip():
            continue
        try:
            dialog = parse(Dialog, line, path, number)
            if problem := _problem(dialog, first_seen.setdefault(dialog.id, number), number):
                raise InputError(f"{path}, line {number}: {problem}")
        except InputError as error:
            yield number, line, error
        else:
            yield number, line, dialog
    if not first_seen and not files.read_text(path).strip():
        raise InputError(f"{path} has no dialogs")


def _problem(dialog: Dialog, first_seen: int, number: int) -> str | None:
    if first_seen != number:
        return f"the id {dialog.id!r:.40} is also on line {first_seen}"
    if not dialog.turns:
        return "turns is empty"
    if not 0 <= dialog.facts_from < len(dialog.turns):
        return f"facts_from should be from 0 to {len(dialog.turns) - 1}"
    for index, turn in enumerate(dialog.turns):
        if not (turn.text.strip() or turn.images or turn.items):
            return f"turns[{index}] has no text, images or items"
        if both := set(turn.images) & set(turn.negatives):
            return f"turns[{index}] has {min(both)!r:.60} in both images and negatives"
    return None
