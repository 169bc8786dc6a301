"""The JSON Lines form of the records: an object a line, with the record's own field names."""

import functools
from collections.abc import Iterator
from types import GenericAlias
from typing import Any, TypeVar

import pydantic
from etils import epath

from jaxdlg.data import files
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog

VERSION = 1
MAX_LINE = 10_000_000  # Characters.

T = TypeVar("T")


@functools.cache
def _adapter(holder: Any) -> pydantic.TypeAdapter[Any]:
    # A dataclass takes these settings only from a type that holds it.
    config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
    return pydantic.TypeAdapter(holder, config=config)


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
    adapter = _adapter(GenericAlias(tuple, kind))
    try:
        return adapter.validate_python([_without_nulls(fields)])[0]
    except RecursionError:
        raise InputError(f"{place}: nested too deeply") from None
    except pydantic.ValidationError as error:
        raise InputError(f"{place}: {'; '.join(map(_explain, error.errors()[:3]))}") from None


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


def _without_nulls(value: Any) -> Any:
    """Null is the same as absent, as programs that write tables have it."""
    if isinstance(value, dict):
        return {key: _without_nulls(part) for key, part in value.items() if part is not None}
    return [*map(_without_nulls, value)] if isinstance(value, list) else value


def _explain(error: Any) -> str:
    path = "".join(f"[{s}]" if isinstance(s, int) else f".{s:.40}" for s in error["loc"][1:])
    problem = {
        "missing": "is missing",
        "unexpected_keyword_argument": "is not a known field",
        "tuple_type": "should be a list",
        "dataclass_type": "should be an object",
    }.get(error["type"], error["msg"].removeprefix("Input "))
    return f"{path.lstrip('.')} {problem}"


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
