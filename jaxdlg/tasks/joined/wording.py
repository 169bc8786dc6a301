"""The joined model's two vocabularies: the encoder's word pieces, and the words of replies."""

import functools
import json
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import safetensors.numpy
from jaxtyping import Float
from tokenizers import Encoding, Tokenizer

from jaxdlg.models.inputs import EOS, SPECIAL_TOKENS, UNK


class Wording:
    """Turns text into the model's input, and its output into text."""

    def __init__(self, assets: Mapping[str, bytes]) -> None:
        self.assets = {name: assets[name] for name in _ASSETS}
        self.tokenizer = Tokenizer.from_buffer(assets["tokenizer.json"])
        self.tokenizer.encode_special_tokens = True  # A user's "[SEP]" is text.
        tables = safetensors.numpy.load(assets["words.safetensors"])
        self._words, self._places = (tables[k].astype(np.float32) for k in ("words", "places"))
        self.start, self.end = (self.tokenizer.token_to_id(t) or 0 for t in ("[CLS]", "[SEP]"))
        self.replies: list[str] = json.loads(assets["reply_words.json"])
        self._reply_ids = {word: i for i, word in enumerate(self.replies) if i > EOS}
        self.name = functools.lru_cache(50_000)(self._name)
        self.phrase_ids = functools.lru_cache(50_000)(self._phrase_ids)

    def __reduce__(self) -> tuple[type, tuple]:
        return Wording, (self.assets,)  # A copied tokenizer would forget `encode_special_tokens`.

    @classmethod
    def of(cls, tokenizer: Tokenizer, params: Mapping, reply_words: Iterable[str]) -> "Wording":
        """From a pretrained tower's tokenizer and parameters."""
        tables = {k: np.asarray(params[k]["embedding"], np.float16) for k in ("words", "places")}
        contents = (
            tokenizer.to_str().encode(),
            safetensors.numpy.save(tables),
            json.dumps([*SPECIAL_TOKENS, *sorted(set(reply_words))]).encode(),
        )
        return cls(dict(zip(_ASSETS, contents, strict=True)))

    @property
    def width(self) -> int:
        return self._words.shape[1]

    def pieces(self, text: str) -> Encoding:
        """The word pieces of a text, with their offsets."""
        return self.tokenizer.encode(text, add_special_tokens=False)

    def is_word(self, word: str) -> bool:
        """Whether the encoder knows the word whole, as it does not know a typo."""
        return self.tokenizer.token_to_id(word) is not None

    def vectors(self, ids: Sequence[int]) -> Float[np.ndarray, "tokens width"]:
        """Word plus position."""
        return self._words[list(ids)] + self._places[: len(ids)]

    def _phrase_ids(self, phrase: str) -> list[int]:
        return self.pieces(phrase[:200].replace("_", " ")).ids

    def _name(self, phrase: str) -> Float[np.ndarray, " width"]:
        """The sum of a phrase's pieces, with a variance of one."""
        total = self._words[self.phrase_ids(phrase)].sum(0)
        return total / (total.std() + 1e-6)

    def reply_id(self, word: str) -> int:
        """A word's number in the decoder's vocabulary."""
        return self._reply_ids.get(word, UNK)

    def written(self, tokens: Iterable[int], values: Sequence[str]) -> list[str]:
        """The words of a generated clause. `values` are those of its pack's facts."""
        size = len(self.replies)
        return [self.replies[t] if t < size else values[t - size] for t in tokens if t > EOS]


_ASSETS = ("tokenizer.json", "words.safetensors", "reply_words.json")
