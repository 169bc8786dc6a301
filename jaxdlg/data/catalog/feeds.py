"""Reads JSON, JSON Lines and Google Merchant XML into tables."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from defusedxml import DefusedXmlException, ElementTree

from jaxdlg.data import files
from jaxdlg.data.catalog.columns import normalise
from jaxdlg.data.catalog.tables import Line, Table, as_text
from jaxdlg.errors import InputError

Fields = Iterable[tuple[str, str]]

_GOOGLE = "{http://base.google.com/ns/1.0}"


def read_json(path: Path) -> Table:
    """Reads an object a line, a list of objects, or an object with such a list as `products`."""
    lines = [*itertools.islice(filter(None, map(str.strip, files.read_lines(path))), 2)]
    records: Iterable[tuple[int, Any]]
    if len(lines) > 1 and lines[0][0] == "{" and (lines[0][-1] == "}" or lines[1][0] == "{"):
        records = files.read_json_lines(path)
    else:
        content = files.read_json(path) if lines else []
        if isinstance(content, dict):
            content = content.get("products", content.get("items", content))
        records = enumerate(content if isinstance(content, list) else [content], start=1)
    return _table((number, _json_fields(record, path, number)) for number, record in records)


def _json_fields(record: Any, path: Path, number: int) -> Iterator[tuple[str, str]]:
    if not isinstance(record, dict):
        raise InputError(f"{path}, record {number}: expected an object with a product's fields")
    for key, value in record.items():
        if isinstance(value, dict):
            prefix = "" if key == "attributes" else f"{key} "
            pairs = [(f"{prefix}{name}", member) for name, member in value.items()]
        else:
            pairs = [(key, value)]
        for name, members in pairs:
            for member in members if isinstance(members, list) else [members]:
                if isinstance(member, dict):
                    member = member.get("src") or member.get("url") or member.get("name")
                yield name, "" if isinstance(member, dict | list) else as_text(member)


def read_xml(path: Path) -> Table:
    """Reads the items of an RSS feed or the entries of an Atom feed, numbered from 1."""
    try:
        return _table(enumerate(_xml_items(path), start=1))
    except DefusedXmlException:
        raise InputError(f"{path} declares XML entities, which a feed may not") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid XML: {error}") from None


def _xml_items(path: Path) -> Iterator[Fields]:
    with path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            if _local(element.tag) in ("item", "entry"):
                # Where RSS's own title or id stands beside Google's, Google's counts.
                ours = {_local(child.tag) for child in element if child.tag.startswith(_GOOGLE)}
                yield [
                    (_local(child.tag), (child.text or child.get("href") or "").strip())
                    for child in element
                    if child.tag.startswith(_GOOGLE) or _local(child.tag) not in ours
                ]
                element.clear()


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]


def _table(records: Iterable[tuple[int, Fields]]) -> Table:
    """A column for each name met; a name's several values go on lines of one cell."""
    indices: dict[str, int] = {}
    header: list[str] = []
    lines = []
    for number, fields in records:
        values: dict[int, list[str]] = {}
        for name, text in fields:
            index = indices.setdefault(normalise(name), len(indices))
            if index == len(header):
                header.append(name)
            if text:
                values.setdefault(index, []).append(text)
        cells = {i: "\n".join(texts) if texts[1:] else texts[0] for i, texts in values.items()}
        lines.append(Line(number, cells))
    return Table(header, lines)
