"""All of a sentence encoder but its arithmetic: tokenizing and caching."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxdlg.backbones import hub
from jaxdlg.backbones.batching import encode_ids, token_ids
from jaxdlg.backbones.cache import FeatureCache

LENGTH = 32
BATCH = 32


class SentencesBase(abc.ABC):
    """The mean of a text's last hidden states, at length one."""

    def __init__(self, model: str, arithmetic: str) -> None:
        """Each `arithmetic` has a cache of its own."""
        self.model = model
        self._tokenizer = hub.tokenizer(model)
        self._tokenizer.enable_truncation(LENGTH)
        self._cache = FeatureCache("sentences", hub.identity(model), arithmetic)

    def texts(self, texts: Sequence[str], keep: bool = True) -> Float[np.ndarray, "texts width"]:
        """Embeds texts. Without `keep` the cache is left alone."""
        cache = self._cache if keep else None
        ids = token_ids(self._tokenizer, texts)
        return encode_ids(ids, self._encode, BATCH, cache).astype(np.float32)

    @abc.abstractmethod
    def _encode(self, ids: Int[np.ndarray, "texts length"]) -> Any:
        """Vectors from ids that are padded with -1, as something that NumPy can read."""
