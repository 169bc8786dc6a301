"""Makes records of the plain dictionaries and lists that users write."""

import functools
from types import GenericAlias
from typing import Any, TypeVar

import pydantic

from jaxdlg.errors import InputError

T = TypeVar("T")


@functools.cache
def _adapter(holder: Any) -> pydantic.TypeAdapter[Any]:
    # A dataclass takes these settings only from a type that holds it.
    config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
    return pydantic.TypeAdapter(holder, config=config)


def validate(kind: type[T], fields: Any, place: str) -> T:
    """The record, or an InputError that names `place` and the field."""
    adapter = _adapter(GenericAlias(tuple, kind))
    try:
        return adapter.validate_python([_tidy(fields)])[0]
    except RecursionError:
        raise InputError(f"{place}: nested too deeply") from None
    except pydantic.ValidationError as error:
        raise InputError(f"{place}: {'; '.join(map(_explain, error.errors()[:3]))}") from None


def _tidy(value: Any) -> Any:
    """Null is the same as absent, as programs that write tables have it.

    Half a character, which JSON allows and tokenizers do not, becomes a question mark.
    """
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {key: _tidy(part) for key, part in value.items() if part is not None}
    return [*map(_tidy, value)] if isinstance(value, list) else value


def _explain(error: Any) -> str:
    path = "".join(f"[{s}]" if isinstance(s, int) else f".{s:.40}" for s in error["loc"][1:])
    problem = {
        "missing": "is missing",
        "unexpected_keyword_argument": "is not a known field",
        "tuple_type": "should be a list",
        "dataclass_type": "should be an object",
    }.get(error["type"], error["msg"].removeprefix("Input "))
    return f"{path.lstrip('.')} {problem}".strip()
