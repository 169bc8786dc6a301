"""How each kind of file spreads a product over rows, and which columns tell of the product."""

import hashlib
import html
import re
from collections import Counter
from collections.abc import Callable, Collection
from typing import NamedTuple

from jaxdlg.data.catalog import columns
from jaxdlg.data.catalog.report import Catalog
from jaxdlg.data.corpus import Skipped

CORE = frozenset(
    {
        *("id", "sku", "group", "title", "type", "images", "published"),
        *("price", "regular_price", "sale_price", "sale_starts", "sale_ends", "sale_period"),
    }
)
"""Fields that never become attributes as they stand."""

_TOLD = CORE | {
    *("category", "currency", "description", "summary", "status", "brand", "colour", "material"),
    *("size", "gender", "age_group", "pattern", "tags", "url", "availability", "condition"),
}
_OPTION = re.compile(r"option_?\d+_(name|value)|.*att?ribut.*")
_OPTION_NAME = re.compile(r"(^|_)(name|nombre|nom)(_|$)")
_OPTION_VALUE = re.compile(r"(^|_)(value|valor|valeur|wert)")
_WOO_TYPE = re.compile(
    r"(simple|variable|variation|grouped|external)(, ?(downloadable|virtual))*", re.IGNORECASE
)
_WOO_COMMA = re.compile(r"(?<!\\),")
_WOO_PARENT = {"parent", "übergeordnetes_produkt", "superior", "principal"}
_HANDLE = {"handle", "url_handle"}
_WITHHELD = {
    *("false", "no", "n", "0", "-1", "falsch", "faux", "falso", "draft", "archived", "private"),
    *("unpublished", "inactive", "disabled", "deleted", "pending", "trash"),
}


class Row(NamedTuple):
    place: str
    cells: dict[str, str]  # By field; none is empty.


Products = dict[str, list[Row]]
"""By id: the product's own row, then those of its variants and further pictures."""


class Format(NamedTuple):
    name: str
    uses: Callable[[str, str], bool]  # Given a field and its column's heading.
    group: Callable[[list[Row], Catalog], Products]


def recognise(names: Collection[str], rows: list[Row], *, is_xml: bool) -> Format:
    """Tells the format from the columns' normalised names and, for WooCommerce, the types."""
    if _HANDLE & {*names} and {"variant_price", "option1_name", "body_html", "image_src"} & {
        *names
    }:
        return Format("Shopify export", _shopify_uses, _group_shopify)
    kinds = [row.cells["type"] for row in rows if "type" in row.cells]
    if 2 * sum(bool(_WOO_TYPE.fullmatch(kind)) for kind in kinds) > len(kinds):
        return Format("WooCommerce export", _woo_uses, _group_woo)
    if is_xml or {"image_link", "availability", "link"} <= {*names}:
        return Format("Google Merchant feed", _google_uses, _group_plain)
    return Format("plain table", lambda field, _: not columns.is_private(field), _group_plain)


def is_withheld(row: Row) -> bool:
    # WooCommerce guards its -1 against spreadsheets with an apostrophe.
    marks = (row.cells.get(field, "").lstrip("'").lower() for field in ("published", "status"))
    return not _WITHHELD.isdisjoint(marks)


def _google_uses(field: str, heading: str) -> bool:
    return field in _TOLD or field == "google_product_category"


def _shopify_uses(field: str, heading: str) -> bool:
    own = field in _HANDLE or "(product.metafields.shopify." in heading or _is_option(field)
    return own or (field in _TOLD and field != "sku")


def _woo_uses(field: str, heading: str) -> bool:
    measure = field.partition("_")[0] in ("weight", "length", "width", "height")
    return measure or field in {*_TOLD, *_WOO_PARENT, "in_stock", "visibility"} or _is_option(field)


def _is_option(field: str) -> bool:
    return bool(
        _OPTION.fullmatch(field) and (_OPTION_NAME.search(field) or _OPTION_VALUE.search(field))
    )


def _take(row: Row, fields: Collection[str]) -> str:
    return "".join(row.cells.pop(field, "") for field in fields)


def _spread_options(row: Row, names: dict[str, str]) -> None:
    """Turns "Option1 Name: Color, Option1 Value: Red" into a `colour` cell.

    `names` keeps the options' names by number, since Shopify gives them on the first row only.
    """
    values: dict[str, str] = {}
    for field in [field for field in row.cells if _is_option(field)]:
        number = re.sub(r"\D", "", field)
        (names if _OPTION_NAME.search(field) else values)[number] = row.cells.pop(field)
    for number, value in values.items():
        name = columns.attribute_name(names.get(number, "option"))
        if value.lower() != "default title" and (name, value) != ("title", row.cells.get("title")):
            row.cells["option" if name in CORE else name] = value


def _group_shopify(rows: list[Row], catalog: Catalog) -> Products:
    products: Products = {}
    for row in rows:
        if handle := _take(row, _HANDLE):
            products.setdefault(handle, []).append(row)
        else:
            catalog.left_out.append(Skipped("row without a handle", row.place))
    for group in products.values():
        group.sort(key=lambda row: "title" not in row.cells)
        names: dict[str, str] = {}
        for row in group:
            _spread_options(row, names)
    return products


def _group_woo(rows: list[Row], catalog: Catalog) -> Products:
    if "published" not in catalog.columns.values():
        reason = "drafts cannot be told apart without --column published=HEADING"
        catalog.notes.append(Skipped(reason, "the header"))
    own, variations = [], []
    for row in rows:
        _clean_woo(row)
        is_variation = row.cells.pop("type", "").lower().startswith("variation")
        parent = _take(row, _WOO_PARENT)
        if is_variation:
            variations.append((parent, row))
        else:
            own.append(row)
    products = _group_plain(own, catalog)
    parents = {f"id:{key}": group for key, group in products.items()}
    parents |= {rows[0].cells["sku"]: rows for rows in products.values() if "sku" in rows[0].cells}
    for parent, row in variations:
        if group := parents.get(parent) or products.get(parent):
            row.cells.pop("title", None)
            row.cells.pop("visibility", None)
            group.append(row)
        else:
            catalog.left_out.append(Skipped("variation whose parent is not in the file", row.place))
    for first, *_ in products.values():
        if first.cells.pop("visibility", "").lower() == "hidden":
            first.cells["visibility"] = "hidden"
            catalog.notes.append(Skipped("published but hidden from the shop's lists", first.place))
    return products


def _clean_woo(row: Row) -> None:
    """Undoes WooCommerce's escapes, and puts the members of its lists on lines of their own."""
    cells = row.cells
    for field, text in cells.items():
        if field in ("description", "summary"):
            cells[field] = text.replace("\\n", "\n")
        elif field in ("category", "tags") or (_is_option(field) and _OPTION_VALUE.search(field)):
            cells[field] = html.unescape(_WOO_COMMA.sub("\n", text).replace("\\,", ","))
        elif field in ("title", "brand"):
            cells[field] = html.unescape(text)
    if cells.get("published") == "2":  # Pending review.
        cells["published"] = "0"
    if stock := cells.pop("in_stock", None):
        cells["availability"] = {"1": "in stock", "0": "out of stock"}.get(stock, stock)
    _spread_options(row, {})


def _group_plain(rows: list[Row], catalog: Catalog) -> Products:
    """Rows are variants if they share a group id, or an id and a title."""
    products: Products = {}
    seen = set()
    made: Counter[str] = Counter()
    for row in rows:
        cells = row.cells
        content = tuple(cells.items())
        key = cells.get("group") or cells.get("id") or cells.get("sku")
        if content in seen:
            catalog.left_out.append(Skipped("repeated row", row.place))
            continue
        seen.add(content)
        if not key:
            if "id" in catalog.columns.values() and "title" in cells:
                catalog.notes.append(Skipped("made an id for a row without one", row.place))
            # From the content, so that ids outlast sorting, repricing and new rows.
            name = f"{cells.get('title', '')}\n{cells.get('images', '')}"
            key = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10]
            made[key] += 1
            key += f"-{made[key]}" if made[key] > 1 else ""
        group = products.setdefault(key, [])
        first = group[0].cells if group else cells
        grouped = "group" in cells or "group" in first
        if grouped or cells.get("title") in (None, first.get("title")):
            group.append(row)
        else:
            place = f"{row.place} has the id of {group[0].place}"
            catalog.left_out.append(Skipped("another product under the same id", place))
    return products
