"""Reads CSV, TSV and xlsx files, finding the separator and the header by the columns' names."""

import csv
import io
import itertools
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxdlg.data import files
from jaxdlg.data.catalog.prices import Exact
from jaxdlg.errors import InputError

MAX_BYTES = 500 * 2**20  # Of a file, and of an xlsx file's contents once unpacked.
MAX_CELL = 2**22
MAX_COLUMNS = 2000
_HEADER_WITHIN = 30  # Rows.
_END = "\x1a end of file"


class Line(NamedTuple):
    """A row's cells by the index of their column; empty ones are absent."""

    number: int
    cells: dict[int, str]
    width: int | None = None  # With the empty ones, where the format writes them.


class Table(NamedTuple):
    header: list[str]
    lines: Iterable[Line]


Score = Callable[[Iterable[str]], int]
"""How many of a row's cells are the names of known columns."""


def as_text(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "", True: "true", False: "false"}[value]
    if isinstance(value, int | float):
        return Exact(f"{value}".removesuffix(".0"))
    return str(value).strip()


def read_separated(path: Path, score: Score) -> Table:
    text = files.read_text(path)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    start = text[: 2**17]
    separator = max(",;\t|", key=lambda mark: _best(_split(start, mark, path), score)[0])
    return _below_header(_closed(_split(f"{text}\n{_END}", separator, path), path), score)


def read_workbook(path: Path, score: Score) -> Table:
    """Reads the visible sheet that looks most like a catalogue; formulas give their last values."""
    import openpyxl  # Slow to import, and seldom needed.

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES >> 20} MB")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            best = max(sheets, key=lambda sheet: _best(_sheet_lines(sheet), score)[0])
            lines = list(_sheet_lines(best))
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML parsers raise.
        raise InputError(f"{path} cannot be read as an xlsx workbook: {error}") from None
    return _below_header(iter(lines), score)


def _sheet_lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    return (_line(number, row) for number, row in enumerate(sheet.values, start=1))


def _line(number: int, values: Iterable[Any]) -> Line:
    cells = enumerate(values)
    return Line(number, {i: text for i, v in cells if v not in ("", None) and (text := as_text(v))})


def _split(text: str, separator: str, path: Path) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for values in reader:
            yield _line(number, values)._replace(width=len(values))
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: {error}; is a quote left open?") from None


def _closed(lines: Iterator[Line], path: Path) -> Iterator[Line]:
    """Drops the end marker. An open quote swallows it, and would else swallow rows unnoticed."""
    last = next(lines)
    for line in lines:
        yield last
        last = line
    if last.cells != {0: _END}:
        raise InputError(
            f"{path}, line {last.number}: a quote is never closed; is the file cut off?"
        )


def _best(lines: Iterable[Line], score: Score) -> tuple[int, int]:
    """The highest score among the first rows, and the first row that has it."""
    filled = (line for line in lines if line.cells)
    scores = [score(line.cells.values()) for line in itertools.islice(filled, _HEADER_WITHIN)]
    return (max(scores), scores.index(max(scores))) if scores else (0, 0)


def _below_header(lines: Iterator[Line], score: Score) -> Table:
    filled = (line for line in lines if line.cells)
    first = list(itertools.islice(filled, _HEADER_WITHIN))
    if not first:
        return Table([], [])
    _, index = _best(first, score)
    names = first[index].cells
    body = itertools.chain(first[index + 1 :], filled)
    header = [names.get(column, "") for column in range(max(names) + 1)]
    return Table(header, (line for line in body if line.cells != names))
