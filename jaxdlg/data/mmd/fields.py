"""What MMD's dialog and product files have in common: loose JSON, one record a file."""

from collections.abc import Callable
from typing import Any, TypeVar

from etils import epath

from jaxdlg.data import files
from jaxdlg.data.corpus import Skipped
from jaxdlg.errors import InputError

VERSION = "1"
VERSION_KEY = "jaxdlg-version"  # Marks a record that has the writer's extra fields.

T = TypeVar("T")


def parse(path: epath.Path, kind: str, convert: Callable[[Any], T]) -> T | Skipped:
    """Converts a JSON file, or says why it could not be."""
    reason = f"unreadable {kind} file"
    try:
        return convert(files.read_json(path))
    except (InputError, OSError) as error:
        return Skipped(reason, str(error))
    except (ValueError, TypeError, AttributeError, KeyError, RecursionError) as error:
        return Skipped(reason, f"{path}: not an MMD {kind} ({error})")


def flatten(value: Any) -> list[Any]:
    """The members of nested lists. Null and empty are the same as absent."""
    if isinstance(value, list):
        return [member for part in value for member in flatten(part)]
    return [] if value is None or value == "" else [value]


def strings(value: Any) -> list[str]:
    """The texts among `flatten`'s members, stripped, but for the blank."""
    found = []
    for part in value if isinstance(value, list) else (value,):
        if isinstance(part, str):
            if text := part.strip():
                found.append(text)
        elif isinstance(part, list):
            found += strings(part)
    return found


def has_extras(record: dict[str, Any]) -> bool:
    if record.get(VERSION_KEY, VERSION) != VERSION:
        raise ValueError(f"{VERSION_KEY} is {record[VERSION_KEY]}; this release reads {VERSION}")
    return VERSION_KEY in record
