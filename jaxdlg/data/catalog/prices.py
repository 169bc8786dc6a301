"""Prices as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

CURRENCY_CODES = (
    *("AED", "ARS", "AUD", "BRL", "CAD", "CHF", "CLP", "CNY", "COP", "CZK", "DKK", "EUR", "GBP"),
    *("HKD", "HUF", "IDR", "ILS", "INR", "JPY", "KRW", "KWD", "MXN", "MYR", "NGN", "NOK", "NZD"),
    *("PHP", "PLN", "RON", "RUB", "SAR", "SEK", "SGD", "THB", "TRY", "UAH", "USD", "VND", "ZAR"),
)
_SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR", "US$": "USD", "R$": "BRL", "zł": "PLN"}
_UNIT = r"(?:[A-Z]{0,2}\$|[€£₹¥₩₽₺₫₪]|[A-Z]{3}|Rs\.?|kr\.?|zł|Kč)"
_PRICE = re.compile(
    rf"(?P<before>{_UNIT})? ?\$?(?P<number>[.,]?\d[\d.,'\u2019 ]*?)"
    rf"(?:[.,/]-)? ?(?P<after>{_UNIT})?",
    re.IGNORECASE,
)
_SCIENTIFIC = re.compile(r"\d(\.\d+)?E[+-]\d\d", re.IGNORECASE)
_NUMBER = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{other}' ]\d{{2,3}})*[{other}' ]\d{{3}})([{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}


class Exact(str):
    """A number from a typed cell or from JSON, whose point is surely a decimal point."""


def readings(text: str) -> dict[str, float]:
    """The price under each decimal mark, "." and ",", that gives one. "1,250" has both."""
    if isinstance(text, Exact) or _SCIENTIFIC.fullmatch(text):
        return dict.fromkeys(".,", float(text)) if 0 <= float(text) < math.inf else {}
    price = _match(text)
    number = price["number"].replace("\u2019", "'") if price else None
    return {
        mark: float(re.sub(rf"[^\d{mark}]", "", number).replace(",", "."))
        for mark, pattern in _NUMBER.items()
        if number and pattern.fullmatch(number)
    }


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark, if some of a file's prices allow only it and none allows only the other."""
    forced = {mark for text in set(texts) if len(found := readings(text)) == 1 for mark in found}
    return forced.pop() if len(forced) == 1 else None


def currency(text: str) -> str:
    """The currency beside a price. A sign that many countries share, such as $, stays a sign."""
    price = _match(text)
    unit = (price["after"] or price["before"] or "") if price else ""
    return _SIGNS.get(unit, unit.upper() if len(unit) == 3 and unit.isalpha() else unit)


def currency_of_column(name: str) -> str:
    """The currency in a heading such as "Price (EUR)"."""
    unit = re.split(r"[\s_(\[]+", name.strip(" )]"))[-1]
    return currency(f"1 {unit}") if not unit.isalpha() or unit.upper() in CURRENCY_CODES else ""


def _match(text: str) -> re.Match[str] | None:
    words = unicodedata.normalize("NFKC", text).split()
    return _PRICE.fullmatch(" ".join(words)) if len(text) < 50 else None
