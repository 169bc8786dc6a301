"""A catalogue, as the simulators search it."""

import collections
from collections.abc import Mapping, Sequence

from jaxdlg.record import Item

FACETS = ("brand", "gender", "colour", "pattern", "material")
"""The attributes that shoppers ask by, in the order in which English says them."""

ORDINALS = (
    ("first", "1st"),
    ("second", "2nd"),
    ("third", "3rd"),
    ("fourth", "4th"),
    ("fifth", "5th"),
    ("sixth", "6th"),
)


def value(item: Item, key: str) -> str:
    """An item's value as it is spoken: lower-case, the first of several, empty if unknown."""
    if key == "price":
        return item.price_text
    text = (item.type or "item") if key == "type" else item.attributes.get(key, "")
    return text.partition(";")[0].strip().lower()


def described(wanted: Mapping[str, str]) -> str:
    """A noun phrase such as "red leather bag"."""
    return " ".join(wanted[key] for key in (*FACETS, "type") if wanted.get(key))


class Stock:
    """Products by type."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self.facts = {
            item.id: {key: value(item, key) for key in ("type", *FACETS)} for item in items
        }
        self.by_type: dict[str, list[Item]] = collections.defaultdict(list)
        for item in items:
            self.by_type[value(item, "type")].append(item)

    def facets(self, item: Item) -> list[str]:
        """The facets for which an item has a value."""
        return [key for key in FACETS if self.facts[item.id][key]]

    def differences(self, item: Item, wanted: Mapping[str, str]) -> int:
        """How many of the wanted values the item lacks."""
        facts = self.facts[item.id]
        return sum(facts[key] != text for key, text in wanted.items())

    def differing(self, wanted: Mapping[str, str], count: int) -> list[Item]:
        """The items of the wanted type that lack exactly `count` of the other wanted values."""
        return [i for i in self.by_type[wanted["type"]] if self.differences(i, wanted) == count]
