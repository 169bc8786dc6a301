"""What the model keeps of its training data besides weights: words, labels and the slot map."""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from jaxdlg.data.carryover.corpus import SlotMap
from jaxdlg.errors import InputError
from jaxdlg.tasks.carryover.stored import Stored

UNKNOWN = 1  # 0 is padding.
MAX_CHARACTERS = 1000
_WORD = re.compile(r"[^\W_]+")


def words(text: str) -> list[str]:
    return _WORD.findall(text[:MAX_CHARACTERS].lower())


@functools.lru_cache(maxsize=2**16)
def tokens(text: str) -> tuple[str, ...]:
    """Words as the model reads them: `FindBus` is two, and all digits are alike."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[:MAX_CHARACTERS])
    return tuple(words(re.sub(r"\d", "0", parted)))


@dataclasses.dataclass(frozen=True)
class Lexicon(Stored):
    """Word ids, and the tagger's keys and intentions."""

    vocabulary: Sequence[str] = ()
    keys: Sequence[str] = ()
    intentions: Sequence[str] = ()
    slot_map: SlotMap = dataclasses.field(default_factory=SlotMap)
    width: int = 0  # Of the pictures' and utterances' embeddings.
    saw_slots: bool = True  # Whether training had candidates of each kind.
    saw_items: bool = True

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary, start=UNKNOWN + 1)}

    @property
    def size(self) -> int:
        return len(self.vocabulary) + UNKNOWN + 1

    def ids(self, tokens: Sequence[str], length: int) -> list[int]:
        """The first `length` tokens' ids, padded."""
        known = self._ids
        return [known.get(token, UNKNOWN) for token in tokens[:length]] + [0] * (
            length - len(tokens)
        )

    def check_width(self, place: str, length: int) -> None:
        if length and self.width and length != self.width:
            raise InputError(f"{place}: features of length {length}; the model's have {self.width}")


def commonest(names: Iterable[str], most: int, least: int = 1) -> list[str]:
    """Up to `most` names that occur `least` times, in an order that `names`' own cannot change."""
    ranked = sorted(Counter(names).items(), key=lambda pair: (-pair[1], pair[0]))
    return [name for name, count in ranked[:most] if count >= least]
