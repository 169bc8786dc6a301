"""What a carryover reader hands over."""

import contextlib
import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from jaxdlg.errors import InputError
from jaxdlg.record import Dialog


@dataclass(frozen=True)
class SlotMap:
    """Which slots may fill which keys. A key may name its service first: `Hotels.city`."""

    speakers: Sequence[str] = ("user",)  # Whose slots are candidates.
    targets: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Besides its own.
    across: bool = False  # Instead, any slot of another service may fill a turn's `wanted` keys.
    descriptions: Mapping[str, str] = field(default_factory=dict)  # Of keys and intents.
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)  # A key's values.
    required: Mapping[str, Sequence[str]] = field(default_factory=dict)  # By intent.


@dataclass(frozen=True)
class CarryCorpus:
    """Dialogs by split: `train`, the one to tune on, then those that are only reported."""

    splits: Mapping[str, Sequence[Dialog]]
    slot_map: SlotMap | None = None
    notice: str = ""
    last_only: bool = False  # Only each dialog's last turn has labels.


def held_out(groups: Sequence[str], share: float) -> list[bool]:
    """Picks whole groups, in a fixed order that looks random, until they make up `share`."""
    sizes, picked, room = Counter(groups), set(), share * len(groups)
    for group in sorted(sizes, key=lambda name: hashlib.sha256(ascii(name).encode()).digest()):
        if room > 0:
            picked.add(group)
            room -= sizes[group]
    return [group in picked for group in groups]


def cut(dialogs: Sequence[Dialog], groups: Sequence[str] = ()) -> dict[str, list[Dialog]]:
    """The splits `train` and `tune`, for a corpus whose dev split is the one reported."""
    splits: dict[str, list[Dialog]] = {"train": [], "tune": []}
    for dialog, tunes in zip(
        dialogs, held_out(groups or [d.id for d in dialogs], 0.1), strict=True
    ):
        splits["tune" if tunes else "train"].append(dialog)
    return splits


@contextlib.contextmanager
def laid_out_as(corpus: str, place: object) -> Iterator[None]:
    """Turns a missing or mistyped field into a message that names the file."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{place}: not laid out as in {corpus} ({cause})") from None
