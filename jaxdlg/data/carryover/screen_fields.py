"""The fields of a screen, and the dialog that they make."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import pydantic

from jaxdlg.data import fetch
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Item, Slot, Speaker, Turn

MAX_ITEMS = 10_000
MAX_TURNS = 200
MAX_SLOTS = 1000  # Over all turns.


class _Fields(pydantic.BaseModel):
    """Unknown fields are the caller's own, and are passed over."""

    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class _Item(_Fields):
    id: str
    title: str = ""
    image: str = ""
    images: tuple[str, ...] = ()
    video: str = ""
    type: str = ""
    price: float | None = None
    attributes: dict[str, str] = {}
    features: tuple[float, ...] = ()

    def record(self, folder: str) -> Item:
        names = (name for name in (self.image, *self.images) if name)
        images = tuple(name if fetch.is_url(name) else os.path.join(folder, name) for name in names)
        video = os.path.join(folder, self.video) if self.video else None
        fields = self.id, self.title, self.type, self.price, images, self.attributes
        return Item(*fields, video=video, features=self.features)


class _Slot(_Fields):
    key: str
    value: str
    score: Annotated[float, pydantic.Field(ge=0, le=1)] = 1.0


def _listed(slots: Any) -> Any:
    return [{"key": k, "value": v} for k, v in slots.items()] if isinstance(slots, dict) else slots


_Slots = Annotated[tuple[_Slot, ...], pydantic.BeforeValidator(_listed)]


def _records(slots: Sequence[_Slot]) -> tuple[Slot, ...]:
    return tuple(Slot(slot.key, slot.value, slot.score) for slot in slots)


class _Said(_Fields):
    slots: _Slots = ()
    intentions: tuple[str, ...] = ()

    def turn(self, speaker: Speaker, text: str, **more: Any) -> Turn:
        return Turn(speaker, text, slots=_records(self.slots), intentions=self.intentions, **more)


class _Earlier(_Said):
    speaker: Literal["user", "system"] = "user"
    text: str = ""
    mentioned: tuple[str, ...] = ()


def _texts_as_turns(turn: Any) -> Any:
    return {"text": turn} if isinstance(turn, str) else turn


class Screen(_Said):
    """One line. `target` and `carried` are labels."""

    utterance: str
    items: Annotated[list[_Item], pydantic.Field(max_length=MAX_ITEMS)] = []
    history: Annotated[
        list[Annotated[_Earlier, pydantic.BeforeValidator(_texts_as_turns)]],
        pydantic.Field(max_length=MAX_TURNS),
    ] = []
    wanted: Annotated[tuple[str, ...], pydantic.Field(max_length=20)] = ()
    features: tuple[float, ...] = ()
    target: str | tuple[str, ...] = ()
    carried: _Slots = ()


def as_dialog(screen: Screen, place: str, folder: str = "", labelled: bool = False) -> Dialog:
    """The last turn holds the utterance and the items. Paths start from `folder`."""
    if labelled and not screen.model_fields_set & {"target", "carried"}:
        raise InputError(f"{place}: target is missing; write [] where no item is meant")
    items = tuple(item.record(folder) for item in screen.items)
    ids = Counter(item.id for item in items)
    if len(ids) < len(items):
        raise InputError(f"{place}: two items have the id {ids.most_common(1)[0][0]!r:.40}")
    targets = (screen.target,) if isinstance(screen.target, str) else screen.target
    if labelled and (unknown := set(targets) - set(ids)):
        raise InputError(f"{place}: the target {min(unknown)!r:.40} is not among the items")
    if sum(len(turn.slots) for turn in (*screen.history, screen)) > MAX_SLOTS:
        raise InputError(f"{place}: more than {MAX_SLOTS:,} slots")
    if any(len(item.features) not in (0, len(screen.features)) for item in items):
        raise InputError(f"{place}: the items' features need features of the utterance as long")
    last = screen.turn(
        "user",
        screen.utterance,
        items=items,
        wanted=screen.wanted,
        features=screen.features,
        selected=targets,
        carried=_records(screen.carried),
    )
    earlier = [
        turn.turn(turn.speaker, turn.text, mentioned=turn.mentioned) for turn in screen.history
    ]
    return Dialog(place, (*earlier, last))


def item_name(item: Item) -> str:
    """The same wherever the item is shown or its folder lies. Ids may be a screen's own."""
    return f"{item.id} {item.title} {os.path.basename(item.video or next(iter(item.images), ''))}"
