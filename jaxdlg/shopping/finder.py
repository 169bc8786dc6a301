"""An index of a catalogue's values. It is made when a shop is opened, never learnt."""

import collections
import difflib
import functools
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Bool

from jaxdlg.record import Item
from jaxdlg.shopping.words import FILLERS, GROUPS, KINDS, Phrase, phrase

LIMITS = ("type", "colour", "brand", "material", "gender", "pattern")
"""The keys that shoppers state limits on."""

PROSE = frozenset(("description", "summary", "keywords", "tags", "url", "currency"))
_MOST_VALUES = 60  # Beyond this, an attribute other than the LIMITS is not searched by.
_LONGEST = 4
_PLENTY = 20  # Titles with a word, from which it counts as a type of its own.
_RELATED = 0.5  # The cosine of word vectors from which a catalogue's type may stand in.
Rows = Bool[np.ndarray, " items"]


def text_of(item: Item, key: str) -> str:
    """An item's value for a key, as the catalogue has it; empty if it has none."""
    return {"type": item.type, "price": item.price_text}.get(key, item.attributes.get(key, ""))


class Finder:
    """Finds products by their values, and values in shoppers' words."""

    def __init__(
        self,
        items: Sequence[Item],
        is_word: Callable[[str], bool],
        vector: Callable[[str], np.ndarray],
    ) -> None:
        self.items, self.is_word, self._vector = items, is_word, vector
        self.row = {item.id: row for row, item in enumerate(items)}
        self.prices = np.array([np.nan if i.price is None else i.price for i in items])
        counts = collections.Counter(key for item in items for key in item.attributes)
        self.keys = [key for key, _ in counts.most_common() if key not in PROSE][:16]
        self.values: dict[str, list[str]] = {}
        self.lexicon: dict[Phrase, dict[str, str]] = collections.defaultdict(dict)
        self._postings: dict[str, dict[str, np.ndarray]] = {}
        self._lacking: dict[str, Rows] = {}
        for key, groups in GROUPS.items():
            for value in (value for group in groups for value in group):
                self.lexicon[phrase(value)].setdefault(key, value)
        self._index("title", [f"{item.title} {item.type}" for item in items])
        for key in dict.fromkeys([*LIMITS, *self.keys]):
            texts = [text_of(item, key) for item in items]
            values = sorted({v.strip().lower() for text in set(texts) for v in text.split(";")})
            if key in LIMITS or (len(values) <= _MOST_VALUES and not key.endswith("price")):
                self._index(key, texts)
                self._learn(key, values)
        self.lexicon = dict(self.lexicon)
        self._spellings = sorted({word for known in self.lexicon for word in known})
        for name in ("rows", "stand_in", "corrected", "words_of"):
            setattr(self, name, functools.lru_cache(512)(getattr(self, name)))

    def _index(self, key: str, texts: Sequence[str]) -> None:
        postings = collections.defaultdict(list)
        for row, text in enumerate(texts):
            for word in phrase(text):
                postings[word].append(row)
        self._postings[key] = {word: np.array(rows, np.int32) for word, rows in postings.items()}
        self._lacking[key] = np.array([not text for text in texts])

    def _learn(self, key: str, values: Sequence[str]) -> None:
        self.values[key] = []
        for value in values:
            known = phrase(value)
            if 0 < len(known) <= _LONGEST and not all(w in FILLERS or w.isdigit() for w in known):
                self.values[key].append(value)
                if key in LIMITS or known not in self.lexicon:
                    self.lexicon[known][key] = value

    def _having(self, key: str, value: str) -> Rows:
        found = np.full(len(self.items), bool(phrase(value)))
        for word in phrase(value):
            has = np.zeros(len(self.items), bool)
            has[self._postings[key].get(word, [])] = True
            found &= has
        return found

    def in_titles(self, text: str) -> Rows:
        """The products whose title or type has all the words."""
        return self._having("title", text)

    def rows(self, key: str, value: str) -> Rows:
        """The products with a value. The title speaks for one that lacks the attribute."""
        if key not in self._postings:
            return np.zeros(len(self.items), bool)
        found = self._having(key, value) | (self._lacking[key] & self.in_titles(value))
        if key == "gender":
            found |= self._having(key, "unisex")
        for kind in KINDS.get(phrase(value), ()) if key == "type" else ():
            found |= self._having(key, kind)
        if key == "type" and not found.any():
            found = self.in_titles(value)
            for broader in {"category", "subcategory"} & set(self._postings):
                found |= self._having(broader, value)
        return found

    def stand_in(self, key: str, value: str) -> str:
        """The value to search for: itself if the catalogue has it, or else its nearest there."""
        least = _PLENTY if key == "type" and not self._having(key, value).any() else 1
        if self.rows(key, value).sum() >= least:
            return value
        for group in GROUPS.get(key, ()):
            if phrase(value) in map(phrase, group):
                for other in group:
                    if self.rows(key, other).any():
                        return other
        if key == "type" and self.values[key] and not self.rows(key, value).any():
            if len(parts := value.split()) > 1:
                last = self.stand_in(key, parts[-1])
                return last if self.rows(key, last).any() else value
            cosines = [np.mean(self._vector(value) * self._vector(v)) for v in self.values[key]]
            if max(cosines) >= _RELATED:
                return self.values[key][int(np.argmax(cosines))]
        return value

    def corrected(self, word: str, written: str) -> str:
        """A value's plain word, for a typo of it or of its plural."""
        if len(word) < 3 or not word.isalpha() or word in self._postings["title"]:
            return word
        for other in difflib.get_close_matches(word, self._spellings, 3, 0.66):
            for typo, right in ((word, other), (written, f"{other}s"), (written, f"{other}es")):
                swapped = sorted(right) == sorted(typo) and right[0] == typo[0]
                if swapped or difflib.SequenceMatcher(None, typo, right).ratio() >= 0.79:
                    return other
        return word

    def words_of(self, row: int) -> frozenset[str]:
        """The words that are true of a product."""
        item = self.items[row]
        texts = [item.title, item.type, *(text_of(item, key) for key in self.keys)]
        return frozenset(word for text in texts for word in phrase(text))
