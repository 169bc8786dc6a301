"""BERT's word pieces, cut down to those that a corpus uses."""

import collections
from collections.abc import Iterable, Mapping, Sequence

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

from jaxdlg.errors import InputError
from jaxdlg.models.inputs import EOS, SPECIAL_TOKENS

_REMEMBERED, _LONGEST_REMEMBERED = 200_000, 40


def _word_pieces(pieces: Sequence[str]) -> Tokenizer:
    ids = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    # BERT also splits at punctuation, after which "cel_12" and "don't" cannot be put together.
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.decoder = decoders.WordPiece(cleanup=False)
    return tokenizer


class _Words(dict[str, list[int]]):
    """The ids of the words met lately. Looking one up is far quicker than cutting it again."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def __missing__(self, word: str) -> list[int]:
        ids = self._tokenizer.encode(word).ids
        if len(self) >= _REMEMBERED:
            self.clear()
        if len(word) <= _LONGEST_REMEMBERED:
            self[word] = ids
        return ids


class Vocabulary:
    """Turns text into ids and back, changing only case, accents and runs of spaces."""

    def __init__(self, stored: str) -> None:
        self.stored = stored
        self._tokenizer = Tokenizer.from_str(stored)
        self._words = _Words(self._tokenizer)

    @classmethod
    def cut(cls, pieces: Sequence[str], words: Mapping[str, int], size: int) -> "Vocabulary":
        """Keeps `size` of `pieces`: single characters, then those most frequent in `words`."""
        pieces = [piece for piece in pieces if piece[0] != "[" or len(piece) == 1]
        encodings = _word_pieces(["[UNK]", *pieces]).encode_batch(list(words))
        counts: collections.Counter[str] = collections.Counter()
        for encoding, count in zip(encodings, words.values(), strict=True):
            for piece in encoding.tokens:
                counts[piece] += count
        letters = {letter for piece in counts for letter in piece} | set(map(chr, range(128)))
        singles = {piece for piece in pieces if piece.removeprefix("##") in letters}
        if size < (least := len(SPECIAL_TOKENS) + len(singles)):
            raise InputError(f"data.vocab_size is {size}; single characters alone need {least}")
        pieces.sort(key=lambda piece: (piece not in singles, -counts[piece]))
        return cls(_word_pieces([*SPECIAL_TOKENS, *pieces][:size]).to_str())

    def __len__(self) -> int:
        return self._tokenizer.get_vocab_size()

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text. No text can spell a special token."""
        return [[i for word in text.split(" ") for i in self._words[word]] for text in texts]

    def decode(self, ids: Iterable[int]) -> str:
        """The text of `ids`, without special tokens."""
        return self._tokenizer.decode([int(token) for token in ids if token > EOS])

    def piece(self, token: int) -> str:
        """One id, as the tokenizer spells it."""
        return self._tokenizer.id_to_token(int(token)) or ""
