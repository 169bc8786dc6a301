"""From a product file to a Catalog."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from jaxdlg.data.catalog import columns as names
from jaxdlg.data.catalog import feeds, formats, items, tables
from jaxdlg.data.catalog.formats import Row
from jaxdlg.data.catalog.offers import Pricer
from jaxdlg.data.catalog.pictures import Locator
from jaxdlg.data.catalog.report import Catalog, tally
from jaxdlg.data.corpus import Skipped
from jaxdlg.errors import InputError

_WHOLE = {"id", "sku", "group", "parent", "published", "in_stock"}
_NOTHING = {"n/a", "#n/a", "na", "null", "nan", "-", "\u2013", "\u2014"}
_JSON, _XML, _EXCEL = (".json", ".jsonl", ".ndjson"), (".xml", ".rss", ".atom"), (".xlsx", ".xlsm")


def read_catalog(
    path: str | os.PathLike[str],
    columns: Mapping[str, str] | None = None,
    *,
    decimal: str | None = None,
    pictures: str | os.PathLike[str] | None = None,
) -> Catalog:
    """Reads a product file. Nothing is downloaded.

    Args:
        path: CSV, TSV, xlsx, JSON, JSON Lines or a Google Merchant XML feed.
        columns: from field or attribute to the file's heading, as in {"title": "Artikel"}.
        decimal: "." or ",", for prices such as 1.250 that could have either.
        pictures: the folder that holds the picture files; by default, that of `path`.
    """
    catalog = Catalog(Path(path).expanduser())
    chosen = {names.attribute_name(field): name for field, name in (columns or {}).items()}
    table = _read_table(catalog.path, chosen)
    fields = _assign(table.header, chosen, catalog.path)
    rows = list(_rows(table, fields, catalog))

    is_xml = catalog.path.suffix.lower() in _XML
    headings = {*map(names.normalise, table.header), *chosen}
    form = formats.recognise(headings, rows, is_xml=is_xml)
    catalog.format = form.name
    filled = {field for row in rows for field in row.cells}
    dropped = set()
    for index, field in sorted(fields.items()):
        if field in chosen or form.uses(field, table.header[index]):
            if field in filled:
                catalog.columns[table.header[index]] = field
        elif field in filled:
            catalog.unused.append(table.header[index])
            dropped.add(field)
    for row in rows:
        for field in dropped.intersection(row.cells):
            del row.cells[field]

    pricer = Pricer(rows, decimal, catalog)
    locate = Locator(Path(pictures).expanduser() if pictures else catalog.path.parent, catalog)
    for key, group in form.group(rows, catalog).items():
        if on_sale := _on_sale(group, catalog):
            catalog.items.append(items.merge(key, on_sale, pricer, locate))
    if not catalog.items:
        reasons = tally("Left out", catalog.left_out)
        raise InputError(". ".join([f"{catalog.path} has no products", *reasons]))
    return catalog


def _read_table(path: Path, chosen: Mapping[str, str]) -> tables.Table:
    wanted = {*map(names.normalise, chosen.values())}

    def score(cells: Iterable[str]) -> int:
        short = {names.normalise(cell) for cell in cells if len(cell) < 100}
        return sum(name in wanted or bool(names.field_of(name)) for name in short)

    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    if path.stat().st_size > tables.MAX_BYTES:
        raise InputError(f"{path} is larger than {tables.MAX_BYTES >> 20} MB")
    if suffix in (".xls", ".ods", ".numbers", ".zip", ".gz"):
        raise InputError(f"{path}: {suffix} files are not read; save it as CSV or xlsx")
    if suffix in _JSON:
        return feeds.read_json(path)
    if suffix in _XML:
        return feeds.read_xml(path)
    return (tables.read_workbook if suffix in _EXCEL else tables.read_separated)(path, score)


def _assign(header: list[str], chosen: Mapping[str, str], path: Path) -> dict[int, str]:
    if not header:
        raise InputError(f"{path} has no products")
    if len(header) > tables.MAX_COLUMNS:
        raise InputError(f"{path} has more than {tables.MAX_COLUMNS:,} columns")
    fields = names.assign(header, chosen)
    present = ", ".join(f"{name!r:.40}" for name in header[:40])
    for field, name in chosen.items():
        if not any(
            fields[index] == field and names.normalise(header[index]) == names.normalise(name)
            for index in fields
        ):
            raise InputError(f"{path} has no column {name!r} for {field}; it has {present}")
    if "title" not in fields.values():
        raise InputError(
            f"{path} has no column of product titles among {present}; "
            "name one with --column title=HEADING"
        )
    return fields


def _rows(table: tables.Table, fields: Mapping[int, str], catalog: Catalog) -> Iterable[Row]:
    suffix = catalog.path.suffix.lower()
    unit = "item" if suffix in (*_XML, ".json") else "row" if suffix in _EXCEL else "line"
    order = {index: rank for rank, index in enumerate(fields)}
    pictures = sorted(
        (i for i, field in fields.items() if field == "images"), key=order.__getitem__
    )
    for number, values, width in table.lines:
        place = f"{unit} {number}"
        if values and max(values) >= len(table.header):
            reason = "more cells than the header has (a separator outside quotes?)"
            catalog.left_out.append(Skipped(reason, place))
            continue
        if width and width < len(table.header):
            catalog.notes.append(Skipped("fewer cells than the header has (cut off?)", place))
        kept = {
            i: text for i, text in values.items() if len(text) > 4 or text.lower() not in _NOTHING
        }
        cells = {fields[index]: text for index, text in kept.items() if index in fields}
        if "images" in cells:
            cells["images"] = "\n".join(kept[index] for index in pictures if index in kept)
        for field in _WHOLE.intersection(cells):  # Data frames write 7 as 7.0.
            if re.fullmatch(r"-?\d+\.0", cells[field]):
                cells[field] = cells[field][:-2]
        if cells:
            yield Row(place, cells)


def _on_sale(rows: list[Row], catalog: Catalog) -> list[Row]:
    """A product's published rows. Rows without a title stand or fall with those that have one."""
    live = [row for row in rows if not formats.is_withheld(row)]
    if any("title" in row.cells for row in live):
        withheld = (row for row in rows if formats.is_withheld(row))
        catalog.left_out += [Skipped("unpublished variant", row.place) for row in withheld]
        return live
    titled = any("title" in row.cells for row in rows)
    catalog.left_out.append(
        Skipped("draft or unpublished product" if titled else "no title", rows[0].place)
    )
    return []
