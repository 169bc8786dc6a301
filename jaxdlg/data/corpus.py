"""What a reader of reply-generation data hands over."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np
from jaxtyping import Float

from jaxdlg.record import Dialog, Item, Route, Triple

if TYPE_CHECKING:
    from etils import epath


@dataclass(frozen=True)
class Skipped:
    """Something that a reader left out."""

    reason: str  # Short and shared, for counting: "unreadable dialog file".
    place: str  # The file and line, with the particular cause.


class Pictures(Protocol):
    """Finds the pictures that dialogs and products name."""

    def path(self, name: str) -> "epath.Path | None":
        """The picture's file, if it is on hand. Nothing is downloaded."""

    def features(self, name: str) -> Float[np.ndarray, " features"] | None:
        """Whole-picture features that came with the corpus."""

    @property
    def feature_size(self) -> int:
        """The length of `features`, or 0 where pictures are to be read from their files."""


@dataclass(frozen=True)
class Corpus:
    """A corpus as a list of small jobs, so that it can be read in parallel and resumed.

    Jobs are picklable and each reads at most a few hundred files. Making a Corpus reads no
    dialog and no product.
    """

    fingerprint: str  # Changes with the content, not the place.
    dialogs: Mapping[str, Sequence[Callable[[], Iterable[Dialog | Skipped]]]]  # train, dev, test
    intentions: Mapping[str, Route]
    products: Sequence[Callable[[], Iterable[Item | Skipped]]] = ()
    knowledge: Sequence[Triple] = ()  # Style tips and celebrities; each head's strongest first.
    pictures: Pictures | None = None
    entities: frozenset[str] = field(default_factory=frozenset)  # Never gathered from labels.
    notice: str = ""
