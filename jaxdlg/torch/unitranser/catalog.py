"""The products and knowledge that dialogs are looked up in, and the examples that come of it."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxdlg.data.cuts import EXTRAS, Cuts, Tables
from jaxdlg.data.cutting import Cutter, Options, pictures_named
from jaxdlg.data.knowledge import Entity, Knowledge, NameIndex, by_head, hashed, product_entity
from jaxdlg.data.vocabulary import Vocabulary
from jaxdlg.errors import InputError
from jaxdlg.models.inputs import SLICES
from jaxdlg.record import Dialog, Item, Triple, Turn

Encode = Callable[[Mapping[str, Any]], Mapping[str, np.ndarray]]


def _main(item: Item) -> str:
    """The name of a product's picture. One with no file goes by its id."""
    return item.images[0] if item.images and not item.features else item.id


class Catalog:
    """Each call gets small tables of what it names, so its cost does not grow with the whole."""

    def __init__(
        self,
        options: Options,
        vocabulary: Vocabulary,
        size: int,
        items: Sequence[Item] = (),
        knowledge: Sequence[Triple] = (),
        pictures: Mapping[str, Any] | None = None,
    ) -> None:
        self.options, self.vocabulary, self.items, self._size = options, vocabulary, items, size
        self.by_id = {item.id: item for item in items}
        if len(self.by_id) < len(items):
            [(twice, _)] = collections.Counter(item.id for item in items).most_common(1)
            raise InputError(f"two products have the id {twice!r}")
        self._by_picture = {name: item for item in reversed(items) for name in item.images}
        self._pictures = pictures or {}
        self._features: dict[str, np.ndarray] = {}  # Of its own products' pictures.
        heads = by_head(knowledge, options.facts_per_entity)
        self._heads = [head.name.lower() for head in heads]
        self._knowledge = Knowledge.encode(heads, vocabulary)

    def find(self, name: str) -> Item | None:
        """The product with this id or picture."""
        return self.by_id.get(name) or self._by_picture.get(name)

    def tables(
        self,
        items: Sequence[Item],
        names: Iterable[str],
        objects: Mapping[str, Any],
        encode: Encode,
    ) -> tuple[Tables, dict[str, int]]:
        """Entity i + 1 is `items[i]`. Also the row of each picture: theirs, and `names`."""
        sources: dict[str, Any] = {}
        bare = {item.id for item in items if not (item.images or item.features)}
        for name in [*map(_main, items), *names]:
            if name not in bare:
                sources[name] = objects.get(name, self._pictures.get(name, name))
        sources |= {item.id: np.array(item.features) for item in items if item.features}
        new = encode({name: one for name, one in sources.items() if name not in self._features})
        self._features |= {name: one for name, one in new.items() if name in self._by_picture}
        slices = np.zeros((1 + len(sources), SLICES, self._size + EXTRAS), np.float16)
        rows = {name: row for row, name in enumerate(sources, 1)}
        for name, row in rows.items():
            slices[row] = new[name] if name in new else self._features[name]
        means = slices[..., :-EXTRAS].mean(1, dtype=np.float32).astype(np.float16)
        entities = [product_entity(item, self.options.facts_per_entity) for item in items]
        products = Knowledge.encode([Entity("", []), *entities], self.vocabulary)
        knowledge = Knowledge.join([products, self._knowledge])
        main = np.array([0, *(rows.get(_main(item), 0) for item in items)])
        return Tables(self.options, self.vocabulary, knowledge, main, slices, means), rows

    def cuts(
        self,
        dialogs: Sequence[Dialog],
        intentions: Sequence[str],
        objects: Mapping[str, Any],
        encode: Encode,
        more: Iterable[Item] = (),
    ) -> tuple[Cuts, np.ndarray]:
        """The examples, and their count up to each dialog. Negatives may also be of `more`."""
        turns = [turn for dialog in dialogs for turn in dialog.turns]
        items = {item.id: item for turn in turns for item in turn.items}

        def pictured(names: Iterable[str]) -> tuple[str, ...]:
            found = ((name, items.get(name) or self.by_id.get(name)) for name in names)
            return tuple(_main(item) if item else name for name, item in found)

        def named(turn: Turn) -> Turn:
            shown = pictured(turn.images or [item.id for item in turn.items])
            return dataclasses.replace(turn, images=shown, negatives=pictured(turn.negatives))

        dialogs = [dataclasses.replace(d, turns=tuple(map(named, d.turns))) for d in dialogs]
        names = dict.fromkeys(n for d in dialogs for t in d.turns for n in pictures_named(t))
        for item in [*filter(None, map(self.find, names)), *more]:
            items.setdefault(item.id, item)
        tables, rows = self.tables(list(items.values()), names, objects, encode)
        heads = {name: entity for entity, name in enumerate(self._heads, 1 + len(items))}
        styles = [0, *(heads.get(item.type.lower(), 0) for item in items.values())]
        owners = {
            name: entity
            for entity, item in reversed([*enumerate(items.values(), 1)])
            for name in (_main(item), *item.images)
        }
        cutter = Cutter(
            self.options,
            self.vocabulary,
            intentions,
            tables.knowledge,
            heads,
            np.column_stack([tables.main_picture, styles]),
            *(NameIndex.of(hashed(by), np.array([*by.values()])) for by in (owners, rows)),
        )
        records = [cutter.cut(dialog, collections.Counter()) for dialog in dialogs]
        ends = np.cumsum([len(record["sizes"]) for record in records], dtype=int)
        if not (len(ends) and ends[-1]):
            raise InputError("no dialog has a system turn that answers an earlier turn")
        sizes = np.concatenate([record["sizes"] for record in records])
        return Cuts(tables, records.__getitem__, sizes, ends, np.arange(len(items)) + 1), ends
