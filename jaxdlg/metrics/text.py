"""Corpus-level BLEU and NIST with one reference a reply.

`mteval` equals mteval-v14.pl with its default options, which MMD's papers use. `moses_bleu` is
multi-bleu.perl -lc, which KVRET's and CamRest's use. Neither can be averaged over batches.
"""

import math
import re
import string
from collections import Counter
from collections.abc import Sequence

Ngram = tuple[str, ...]

_ENTITIES = {"<skipped>": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
_LOWER_AND_SPACE = str.maketrans(
    {letter: letter.lower() for letter in string.ascii_uppercase}
    | {mark: f" {mark} " for mark in string.punctuation if mark not in "'-.,"}
)
_BESIDE_DIGITS = (
    (re.compile(r"([^0-9])([.,])"), r"\1 \2 "),
    (re.compile(r"([.,])([^0-9])"), r" \1 \2"),
    (re.compile(r"([0-9])-"), r"\1 - "),
)
_NIST_BETA = math.log(2) / math.log(1.5) ** 2


def tokenize(text: str) -> list[str]:
    """Splits as mteval-v14 does."""
    for entity, character in _ENTITIES.items():
        text = text.replace(entity, character)
    text = f" {text} ".translate(_LOWER_AND_SPACE)
    for pattern, spaced in _BESIDE_DIGITS:
        text = pattern.sub(spaced, text)
    return text.split()


def mteval(hypotheses: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """Returns `bleu1` to `bleu4`, from 0 to 100, and `nist`."""
    counts = _Counts([*map(tokenize, hypotheses)], [*map(tokenize, references)], orders=5)
    return {f"bleu{n}": counts.smoothed_bleu(n) for n in range(1, 5)} | {"nist": counts.nist()}


def moses_bleu(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    """Unsmoothed BLEU-4, from 0 to 100, of lower-cased text split at white space."""
    counts = _Counts(
        [text.lower().split() for text in hypotheses],
        [text.lower().split() for text in references],
        orders=4,
    )
    return counts.smoothed_bleu(4) if all(counts.matched) else 0.0


def _ngrams(tokens: Sequence[str], n: int) -> Counter[Ngram]:
    return Counter(zip(*(tokens[i:] for i in range(n)), strict=False))


class _Counts:
    """N-gram counts over a corpus. Lists are indexed by order, from unigrams up."""

    def __init__(
        self, hypotheses: list[list[str]], references: list[list[str]], orders: int
    ) -> None:
        self.proposed = [0] * orders
        self.matched: list[Counter[Ngram]] = [Counter() for _ in range(orders)]
        self.in_references: Counter[Ngram] = Counter()
        self.reference_length = sum(map(len, references))
        for hypothesis, reference in zip(hypotheses, references, strict=True):
            for order in range(orders):
                ours, theirs = _ngrams(hypothesis, order + 1), _ngrams(reference, order + 1)
                self.proposed[order] += ours.total()
                self.matched[order].update(ours & theirs)
                self.in_references.update(theirs)

    def smoothed_bleu(self, orders: int) -> float:
        """An order with no n-gram has precision 1; the k-th with no match counts 2^-k matches."""
        if not self.proposed[0]:
            return 0.0
        log_precision, unmatched = 0.0, 0
        for proposed, matched in zip(self.proposed[:orders], self.matched, strict=False):
            if proposed:
                unmatched += not matched
                log_precision += math.log((matched.total() or 0.5**unmatched) / proposed)
        log_brevity = min(0.0, 1 - self.reference_length / self.proposed[0])
        return 100 * math.exp(log_brevity + log_precision / orders)

    def nist(self) -> float:
        if not self.matched[0]:
            return 0.0
        score = sum(
            sum(count * self._information(ngram) for ngram, count in matched.items())
            / max(proposed, 1)
            for proposed, matched in zip(self.proposed, self.matched, strict=True)
        )
        ratio = min(1.0, self.proposed[0] / self.reference_length)
        return score * math.exp(-_NIST_BETA * math.log(ratio) ** 2)

    def _information(self, ngram: Ngram) -> float:
        prefix = ngram[:-1]
        # The Perl script takes the prefix "0" for false, and so for no prefix at all.
        seen = self.reference_length if prefix in ((), ("0",)) else self.in_references[prefix]
        return math.log2(seen / self.in_references[ngram])
