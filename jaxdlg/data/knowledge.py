"""Products, style tips, celebrities and tables, as tokenised triples grouped by their head."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxdlg.data.vocabulary import Vocabulary
from jaxdlg.models.inputs import NAME_TOKENS, RELATION_TOKENS, TAIL_TOKENS, Kind
from jaxdlg.record import Item, Triple

_KINDS = {"match": Kind.MATCH, "celebrity": Kind.CELEBRITY}
_LONGEST_VALUE = 60


class Entity(NamedTuple):
    """A head with its (relation, tail) pairs."""

    name: str
    facts: Sequence[tuple[str, str]]


def product_entity(item: Item, most: int) -> Entity:
    """A product's first `most` facts. Its name is made of their values, then of its title."""
    facts = [
        (key, value)
        for key, value in (("type", item.type), *item.attributes.items())
        if 0 < len(value) <= _LONGEST_VALUE and key != "currency"
    ]
    price = [] if item.price is None else [("price", item.price_text)]
    facts = facts[: most - len(price)]
    words = " ".join([value for _, value in facts] + [item.title]).lower().split()
    return Entity(" ".join(dict.fromkeys(words)), facts + price)


def by_head(triples: Iterable[Triple], most: int | None = None) -> list[Entity]:
    """Groups triples, keeping the first `most` of each head."""
    facts: dict[str, list[tuple[str, str]]] = {}
    for triple in triples:
        facts.setdefault(triple.head, []).append((triple.relation, triple.tail))
    return [Entity(head, pairs[:most]) for head, pairs in facts.items()]


def _padded(vocabulary: Vocabulary, texts: Sequence[str], length: int) -> np.ndarray:
    distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    rows = np.zeros((len(distinct), length), np.int16)
    for row, ids in zip(rows, vocabulary.encode(list(distinct)), strict=True):
        row[: len(ids)] = ids[:length]
    return rows[[distinct[text] for text in texts]]


class Knowledge(NamedTuple):
    """Entities in arrays. Entity i has the rows `spans[i, 0]` to `spans[i, 1]` of `triples`."""

    names: Int[np.ndarray, "entities name"]
    spans: Int[np.ndarray, "entities 3"]  # Start, end, and a bit for each kind within.
    triples: Int[np.ndarray, "triples kind_relation_and_tail"]

    @classmethod
    def encode(cls, entities: Sequence[Entity], vocabulary: Vocabulary) -> "Knowledge":
        """Tokenises entities."""
        relations = [relation for entity in entities for relation, _ in entity.facts]
        tails = [tail for entity in entities for _, tail in entity.facts]
        kinds = [_KINDS.get(relation, Kind.ATTRIBUTE) for relation in relations]
        spans, start = np.zeros((len(entities), 3), np.int32), 0
        for span, entity in zip(spans, entities, strict=True):
            end = start + len(entity.facts)
            span[:] = start, end, sum(1 << kind for kind in set(kinds[start:end]))
            start = end
        triples = np.column_stack(
            [
                np.array(kinds, np.int16),
                _padded(vocabulary, relations, RELATION_TOKENS),
                _padded(vocabulary, tails, TAIL_TOKENS),
            ]
        )
        return cls(_padded(vocabulary, [e.name for e in entities], NAME_TOKENS), spans, triples)

    @classmethod
    def join(cls, parts: Sequence["Knowledge"]) -> "Knowledge":
        """One table of all the parts' entities, in order."""
        names, spans, triples = map(np.concatenate, zip(*parts, strict=True))
        sizes = spans[:, 1] - spans[:, 0]
        spans[:, 1] = sizes.cumsum()
        spans[:, 0] = spans[:, 1] - sizes
        return cls(names, spans, triples)

    def facts(self, entity: int) -> Int[np.ndarray, "facts kind_relation_and_tail"]:
        """An entity's triples."""
        return self.triples[self.spans[entity, 0] : self.spans[entity, 1]]


def hashed(names: Iterable[str]) -> Int[np.ndarray, " names"]:
    """64-bit stand-ins for picture names, of which MMD has millions."""
    digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), np.int64)


class NameIndex(NamedTuple):
    """A map from names to numbers that processes can share through a file."""

    table: Int[np.ndarray, "2 names"]

    @classmethod
    def of(cls, hashes: np.ndarray, numbers: np.ndarray) -> "NameIndex":
        """Maps each hash to the first number given for it."""
        hashes, first = np.unique(np.append(hashes, np.iinfo(np.int64).max), return_index=True)
        return cls(np.stack([hashes, np.append(numbers, 0).astype(np.int64)[first]]))

    def find(self, hashes: np.ndarray) -> Int[np.ndarray, " names"]:
        """Each name's number, or 0."""
        places = self.table[0].searchsorted(hashes)
        return np.where(self.table[0, places] == hashes, self.table[1, places], 0)
