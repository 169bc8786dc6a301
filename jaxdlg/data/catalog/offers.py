"""What a row sells for today."""

import datetime
from typing import NamedTuple

from jaxdlg.data.catalog import prices
from jaxdlg.data.catalog.formats import Row
from jaxdlg.data.catalog.report import Catalog
from jaxdlg.data.corpus import Skipped
from jaxdlg.errors import InputError

PRICE_FIELDS = ("price", "regular_price", "sale_price")


class Offer(NamedTuple):
    price: float
    regular: float  # Above `price` during a sale.
    currency: str


class Pricer:
    """Reads all of a file's prices with one decimal mark: the given one, or the one they show."""

    def __init__(self, rows: list[Row], decimal: str | None, catalog: Catalog) -> None:
        self._catalog = catalog
        self._mark = decimal or prices.decimal_mark(
            row.cells[field] for row in rows for field in PRICE_FIELDS if field in row.cells
        )
        headings = [name for name, field in catalog.columns.items() if field in PRICE_FIELDS]
        self._currency = next(filter(None, map(prices.currency_of_column, headings)), "")

    def __call__(self, row: Row) -> Offer | None:
        price, regular, sale = (self._amount(row, field) for field in PRICE_FIELDS)
        usual = regular if price is None else price
        if sale and (usual is None or sale < usual) and self._sale_is_on(row):
            price = sale
        elif usual is None:
            return None
        else:
            price = usual
        units = (prices.currency(row.cells.get(field, "")) for field in PRICE_FIELDS)
        unit = row.cells.get("currency") or next(filter(None, units), self._currency)
        return Offer(price, max(price, usual or 0, regular or 0), unit)

    def _amount(self, row: Row, field: str) -> float | None:
        if field not in row.cells:
            return None
        text = row.cells[field]
        found = prices.readings(text)
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        if found and self._mark:
            return found[self._mark]
        where = f"{row.place}, {text!r:.40}"
        if not found:
            self._note("dropped a price that is not an amount", where)
            return None
        if "," in text:  # Nearly always thousands, whereas a point is as often a rounding slip.
            self._note("took a comma for thousands (if not, give --decimal ,)", where)
            return found["."]
        raise InputError(
            f"{self._catalog.path}, {where}: the price may be {found['.']:g} or {found[',']:g}; "
            "say which mark is the decimal one with --decimal . or --decimal ,"
        )

    def _sale_is_on(self, row: Row) -> bool:
        """Goes by whole days, the first and last included."""
        start, _, end = row.cells.get("sale_period", "").partition("/")
        start, end = row.cells.get("sale_starts", start), row.cells.get("sale_ends", end)
        today = datetime.date.today()
        try:
            first, last = (
                datetime.date.fromisoformat(day.strip()[:10]) if day else today
                for day in (start, end)
            )
        except ValueError:
            self._note("dropped a sale price whose dates are not YYYY-MM-DD", row.place)
            return False
        return first <= today <= last

    def _note(self, reason: str, place: str) -> None:
        self._catalog.notes.append(Skipped(reason, place))
