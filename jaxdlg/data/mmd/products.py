"""MMD's product files, whose keys vary with the shop that they were crawled from."""

import functools
import json
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from jaxdlg.data.corpus import Skipped
from jaxdlg.data.mmd import fields, listing
from jaxdlg.record import Item

LONGEST_FACT = 60  # Characters. Longer values are prose.

# Attribute: its keys in the files. Those that shoppers ask about most come first.
_ATTRIBUTES = {
    "brand": ("brand",),
    "colour": ("color_name", "color"),
    "material": ("material",),
    "gender": ("gender",),
    "style": ("style",),
    "fit": ("fit",),
    "kind": ("type",),
    "neck": ("neck",),
    "sleeves": ("sleeves",),
    "length": ("length",),
    "care": ("care",),
    "size": ("available_sizes",),
    "rating": ("avgStars", "avgstars"),
    "rank": ("bestSellerRank",),
    "currency": ("currency",),
}


def read(
    batch: listing.Batch, urls: Sequence[Sequence[str]], categories: Collection[str]
) -> Iterator[Item | Skipped]:
    """`urls` holds, for each file X.json, the URLs that url2img.txt maps to X.jpg."""
    for path, named in zip(listing.paths([batch]), urls, strict=True):
        yield fields.parse(path, "product", functools.partial(_item, path.stem, named, categories))


def _item(stem: str, urls: Sequence[str], categories: Collection[str], record: Any) -> Item:
    if not isinstance(record, dict) or not record:
        raise ValueError("expected an object with the product's fields")
    price = _price(record.get("price"))
    if fields.has_extras(record):
        images, attributes = tuple(json.loads(record["views"])), json.loads(record["attributes"])
        return Item(record["id"], record["name"], record["type"], price, images, attributes)
    views = record.get("image_filename_all")
    names = [record.get("image_filename"), record.get("image_url"), *urls]
    names += views.values() if isinstance(views, dict) else ()
    return Item(
        id=str(record.get("id") or stem),
        title=_text(record.get("name")),
        type=_type(record, categories),
        price=price,
        images=tuple(dict.fromkeys(fields.strings(names))),
        attributes=_attributes(record),
    )


def _text(value: Any) -> str:
    return " ".join("; ".join(fields.strings(value)).split())


def _price(value: Any) -> float | None:
    try:
        price = float(str(value).replace(",", ""))  # Its shops are American and Indian.
    except ValueError:
        return None
    return price if 0 <= price < math.inf else None


def _attributes(record: dict[str, Any]) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for name, keys in _ATTRIBUTES.items():
        for value in (_text(record[key]) for key in keys if record.get(key)):
            is_css = name == "colour" and any(mark in value for mark in "#:(")
            if 0 < len(value) <= LONGEST_FACT and not is_css:
                attributes.setdefault(name, value)
    return attributes


def _type(record: dict[str, Any], categories: Collection[str]) -> str:
    """A category of the style tips where the record names one, so that the tips apply to it."""
    name, kind, taxonomy = (_text(record.get(key)).lower() for key in ("name", "type", "taxonomy"))
    shelf = taxonomy.removesuffix(name).strip("/ ").rpartition("/")[2].strip()
    for text in shelf, kind, name:
        words = text.split()
        for end in range(len(words), 0, -1):
            for start in range(max(end - 3, 0), end):
                phrase = " ".join(words[start:end])
                for form in phrase, phrase.removesuffix("s"), f"{phrase}s":
                    if form in categories:
                        return form
    return shelf or kind
