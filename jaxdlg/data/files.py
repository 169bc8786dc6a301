"""Reads users' text and JSON files, and names the file and place when that fails."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

from etils import epath

from jaxdlg.errors import InputError


def read_text(path: epath.PathLike) -> str:
    """A UTF-8 file's text, without a byte-order mark and with its line ends as they are."""
    data = epath.Path(path).read_bytes()
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def read_lines(path: epath.PathLike) -> list[str]:
    """A file's lines. Unlike `str.splitlines`, only LF, CRLF and CR end one."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def read_json(path: epath.PathLike) -> Any:
    return parse_json(read_text(path), path)


def read_json_lines(path: epath.PathLike) -> Iterator[tuple[int, Any]]:
    """Each line that is not blank, parsed, with its number."""
    for number, line in enumerate(read_lines(path), start=1):
        if line.strip():
            yield number, parse_json(line, path, number)


def parse_json(text: str, path: epath.PathLike, first_line: int = 1) -> Any:
    """Parses `text`, which starts on `first_line` of `path`."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{path}, {place}: not valid JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}, line {first_line}: JSON too deep or number too long") from None


def fingerprint(paths: Iterable[epath.Path]) -> str:
    """A digest of the files' contents, in order."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def require(folder: epath.Path, names: Iterable[str], corpus: str) -> None:
    """Refuses a folder that lacks one of a corpus's files."""
    if missing := [name for name in names if not (folder / name).exists()]:
        raise InputError(f"{folder} is not {corpus}: it lacks {', '.join(missing)}")


def find_folder(given: epath.PathLike, name: str, names: Iterable[str], corpus: str) -> epath.Path:
    """The folder `name` inside `given`, or else `given` itself. It must hold `names`."""
    folder = epath.Path(given).expanduser()
    if (folder / name).is_dir():
        folder /= name
    require(folder, names, corpus)
    return folder
