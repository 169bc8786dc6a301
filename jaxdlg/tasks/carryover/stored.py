"""The JSON form of what a workdir keeps beside the weights."""

import dataclasses
import json
from typing import ClassVar, Self

import pydantic

from jaxdlg.errors import InputError


@dataclasses.dataclass(frozen=True)
class Stored:
    """A dataclass that is written with its version."""

    VERSION: ClassVar[int] = 1

    def dumps(self) -> bytes:
        return json.dumps({"version": self.VERSION, **dataclasses.asdict(self)}).encode()

    @classmethod
    def loads(cls, data: bytes) -> Self:
        name = cls.__name__.lower()
        try:
            fields = json.loads(data)
            if (version := fields["version"]) == cls.VERSION:
                return pydantic.TypeAdapter(cls).validate_python(fields)
        except (ValueError, KeyError, TypeError):
            raise InputError(f"the model's {name} is damaged") from None
        raise InputError(f"the {name} has version {version}; this release reads {cls.VERSION}")
