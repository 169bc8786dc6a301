"""The frozen embeddings of the utterances and items of some cases."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float

from jaxdlg.backbones.dual_base import DualBase
from jaxdlg.data import fetch
from jaxdlg.errors import InputError
from jaxdlg.record import Item, Turn

MOST_PICTURES = 16  # Of one item.
LONGEST_ATTRIBUTE = 40  # Characters. What is longer is prose.
Views = Float[np.ndarray, "parts views width"]  # Frames, or a scene's close-ups and products.


def normalised(x: np.ndarray) -> np.ndarray:
    return x / (np.linalg.norm(x, axis=-1, keepdims=True) + 1e-9)


def metadata(item: Item) -> str:
    short = (value for value in item.attributes.values() if len(value) <= LONGEST_ATTRIBUTE)
    return " ".join([*short, item.type.replace("_", " ")]).strip()


class Looks:
    """Embeds in bulk what `fetch` is told of, then hands it out singly."""

    def __init__(self, encoder: DualBase | None, top: int = 0, crops: bool = False) -> None:
        self.encoder, self._top, self._crops = encoder, top, crops
        self.problems: dict[str, str] = {}  # By file.
        self._texts: dict[str, np.ndarray] = {}
        self._files: dict[str, Views] = {}
        self._downloads: dict[str, str] = {}
        self._close_ups: dict[str, Views] = {}
        self._states = functools.lru_cache(4096)(self._load_states)  # A gigabyte of SigLIP's.

    def fetch(self, items: Iterable[Item], said: Iterable[str], keep: bool = True) -> None:
        """Titles and files always go through the cache; what was `said` only with `keep`."""
        if not self.encoder:
            return
        items = list(items)
        written = (text for item in items for text in (item.title, metadata(item)))
        for texts, kept in ((written, True), (said, keep)):
            if new := [text for text in dict.fromkeys(texts) if text and text not in self._texts]:
                self._texts.update(zip(new, self.encoder.texts(new, keep=kept), strict=True))
        pictures = [path for item in items for path in item.images[:MOST_PICTURES]]
        downloads, failures = fetch.fetch(filter(fetch.is_url, pictures))
        self._downloads |= downloads
        self.problems |= {
            failure.place: f"{failure.place}: {failure.reason}" for failure in failures
        }
        pictures = [path for path in pictures if path in downloads or not fetch.is_url(path)]
        videos = [item.video for item in items if item.video]
        for named, encode in ((pictures, self.encoder.pictures), (videos, self.encoder.videos)):
            paths = [path for path in dict.fromkeys(named) if path not in self._files]
            for path, views in zip(paths, encode(self._local(paths)), strict=True):
                if isinstance(views, InputError):
                    self.problems[path] = str(views)
                else:
                    self._files[path] = views.reshape(-1, *views.shape[-2:]).astype(np.float32)
        scenes = {item.images[0] for item in items if item.images and self._crops}
        paths = sorted(scenes & self._files.keys() - self._close_ups.keys())
        for path, views in zip(paths, self.encoder.crops(self._local(paths)), strict=True):
            if isinstance(views, np.ndarray) and len(views):
                self._close_ups[path] = views.astype(np.float32)

    def text(self, text: str) -> np.ndarray | None:
        return self._texts.get(text)

    def utterance(self, turn: Turn, text: str) -> np.ndarray | None:
        """The caller's own features, or else those of `text`."""
        return normalised(np.array(turn.features, np.float32)) if turn.features else self.text(text)

    def views(self, item: Item, own: bool) -> Views | None:
        """With `own`, the caller's features; the encoder's would lie in another space."""
        if own:
            return normalised(np.array([[item.features]], np.float32)) if item.features else None
        parts = [self._files[path] for path in self._readable(item)]
        parts += [self._close_ups[path] for path in item.images[:1] if path in self._close_ups]
        return np.concatenate(parts) if len(parts) > 1 else next(iter(parts), None)

    def whole(self, item: Item, own: bool) -> np.ndarray | None:
        """One vector: the mean of a video's frames, or else the first picture."""
        if own or not (paths := self._readable(item)):
            return None if (views := self.views(item, own)) is None else views[0, 0]
        return normalised(self._files[paths[0]][:, 0].mean(0))

    def states(self, item: Item) -> tuple[np.ndarray, np.ndarray] | None:
        """The first picture's or middle frame's states, and its frozen embedding."""
        if not (paths := self._readable(item)):
            return None
        views = self._files[paths[0]]
        return self._states(paths[0], paths[0] == item.video), views[len(views) // 2, 0]

    def _load_states(self, path: str, video: bool) -> np.ndarray:
        assert self.encoder
        [found] = (self.encoder.videos if video else self.encoder.pictures)(
            self._local([path]), self._top
        )
        if isinstance(found, InputError):
            raise found
        return found[len(found) // 2].copy() if video else found

    def _local(self, paths: Iterable[str]) -> list[str]:
        return [self._downloads.get(path, path) for path in paths]

    def _readable(self, item: Item) -> Sequence[str]:
        return [p for p in (item.video, *item.images[:MOST_PICTURES]) if p and p in self._files]
