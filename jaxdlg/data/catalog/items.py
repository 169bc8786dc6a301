"""Merges a product's rows into one Item."""

import html
import itertools
import re
import unicodedata
from collections import defaultdict

from jaxdlg.data.catalog.formats import CORE, Row
from jaxdlg.data.catalog.offers import Pricer
from jaxdlg.data.catalog.pictures import Locator
from jaxdlg.record import Item, written_amount

_PROSE = ("description", "summary")
_FIRST = ("brand", "colour", "material", "pattern", "size", "gender")
_LAST = ("currency", "tags", "keywords", "url", *_PROSE)
_HIDDEN = re.compile(r"<(script|style)\b.*?(</\1>|\Z)|<!--.*?(-->|\Z)", re.DOTALL | re.IGNORECASE)
_INLINE_TAG = re.compile(r"</?(a|b|i|u|em|strong|span|sub|sup)\b[^<>]*>", re.IGNORECASE)
_TAG = re.compile(r"</?[a-z!][^<>]*>", re.IGNORECASE)


def merge(key: str, rows: list[Row], pricer: Pricer, locate: Locator) -> Item:
    """The price is the cheapest variant's; attributes and pictures are those of all variants."""
    values: dict[str, dict[str, None]] = defaultdict(dict)
    pictures: dict[str, str] = {}
    for row in rows:
        for field, text in row.cells.items():
            if field == "images":
                pictures.setdefault(text, row.place)
            elif field in _PROSE:
                if not values[field]:
                    values[field][_tidy(_without_markup(text))] = None
            elif field == "title":
                values[field][_tidy(text)] = None
            else:
                values[field].update(dict.fromkeys(map(_tidy, text.splitlines())))
    attributes = {
        field: joined
        for field, texts in values.items()
        if field not in CORE and (joined := "; ".join(filter(None, texts)))
    }
    if attributes.get("status", "").lower() in ("active", "publish", "published"):
        del attributes["status"]
    if "availability" in attributes:
        attributes["availability"] = attributes["availability"].replace("_", " ")

    offers = sorted(filter(None, map(pricer, rows)))
    if offers and offers[0].currency:
        attributes["currency"] = offers[0].currency
    if offers and offers[0].regular > offers[0].price:
        attributes["regular_price"] = written_amount(offers[0].regular)
    if offers and offers[-1].price > offers[0].price:
        attributes["highest_price"] = written_amount(offers[-1].price)

    images = (image for cell, place in pictures.items() for image in locate(cell, place))
    return Item(
        id=str(key),
        title=_shared_title(list(values["title"])),
        type=_type(values),
        price=offers[0].price if offers else None,
        images=tuple(dict.fromkeys(images)),
        attributes={field: attributes[field] for field in sorted(attributes, key=_usefulness)},
    )


def _usefulness(field: str) -> tuple[int, str]:
    """What shoppers ask about first and prose last, whatever the order of the columns."""
    order = (*_FIRST, "", *_LAST)
    return order.index(field if field in order else ""), field


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _without_markup(text: str) -> str:
    return html.unescape(_TAG.sub(" ", _INLINE_TAG.sub("", _HIDDEN.sub(" ", text))))


def _shared_title(titles: list[str]) -> str:
    """Drops what variants add, as in "Tee - S" and "Tee - M", if at least half the words remain."""
    words = [title.split() for title in titles]
    alike = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))
    shared = [column[0] for column in alike]
    if len(titles) == 1 or 2 * len(shared) < len(words[0]):
        return titles[0]
    return " ".join(shared).rstrip(" -\u2013\u2014,/|:(") or titles[0]


def _type(values: dict[str, dict[str, None]]) -> str:
    """The end of the deepest path, as in "Clothing > Hoodies"; a bare taxonomy number is none."""
    for field in "type", "subcategory", "category", "google_product_category":
        if paths := [path for path in values[field] if path and not path.isdigit()]:
            return max(paths, key=lambda path: path.count(">")).rpartition(">")[2].strip()
    return ""
