"""DSTC2 (Henderson et al. 2014), as the live speech recogniser and tagger heard it.

The transcriptions and their semantics are never read: only `goal-labels`, as the label.
"""

from collections import defaultdict
from typing import Any

from etils import epath

from jaxdlg.data import files
from jaxdlg.data.carryover.corpus import CarryCorpus, SlotMap, laid_out_as
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Slot, Turn

KEYS = ("area", "food", "name", "pricerange")
LEAST_SCORE = 0.1


def read(folder: epath.Path) -> CarryCorpus:
    """Both archives may be unpacked into `folder`, or each into a folder inside it."""
    splits = {}
    for split in ("train", "dev", "test"):
        name = f"scripts/config/dstc2_{split}.flist"
        if listing := next(iter([*folder.glob(name), *sorted(folder.glob(f"*/{name}"))]), None):
            data = listing.parent.parent.parent / "data"
            calls = [line.strip() for line in files.read_lines(listing) if line.strip()]
            splits[split] = [_call(data / call) for call in calls]
        elif split != "test":
            raise InputError(f"{folder} is not DSTC2: it lacks {name}")
    return CarryCorpus(splits, SlotMap())


def _call(folder: epath.Path) -> Dialog:
    log, labels = (files.read_json(folder / name) for name in ("log.json", "label.json"))
    turns: list[Turn] = []
    with laid_out_as("DSTC2", folder):
        for turn, label in zip(log["turns"], labels["turns"], strict=True):
            acts = turn["output"]["dialog-acts"]
            said = [Slot(*pair) for act in acts for pair in act["slots"] if pair[0] in KEYS]
            text = turn["output"].get("transcript", "")
            turns.append(Turn("system", text, slots=tuple(said), intentions=_intentions(acts)))
            turns.append(_user(turn["input"]["live"], _asked(acts), label["goal-labels"]))
    return Dialog(folder.name, tuple(turns))


def _user(heard: dict[str, Any], asked: str | None, goal: dict[str, str]) -> Turn:
    readings = [reading for reading in heard["slu-hyps"] if reading["score"] > LEAST_SCORE]
    scores: dict[tuple[str, str], float] = defaultdict(float)
    for reading in readings:
        for act in reading["slu-hyp"]:
            for key, value in act["slots"] if act["act"] == "inform" else ():
                if (key := asked if key == "this" else key) in KEYS:
                    scores[key, value] += reading["score"]
    return Turn(
        "user",
        heard["asr-hyps"][0]["asr-hyp"] if heard["asr-hyps"] else "",
        slots=tuple(Slot(*pair, score) for pair, score in scores.items()),
        intentions=_intentions(readings[0]["slu-hyp"] if readings else []),
        carried=tuple(Slot(*pair) for pair in goal.items()),
    )


def _keys(act: dict[str, Any]) -> list[str]:
    return [value if key == "slot" else key for key, value in act["slots"]]


def _asked(acts: list[dict[str, Any]]) -> str | None:
    """The key that "I don't care" would be about."""
    asking = [act for act in acts if act["act"] in ("request", "expl-conf", "select")]
    return next(reversed([key for act in asking for key in _keys(act)]), None)


def _intentions(acts: list[dict[str, Any]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(" ".join([act["act"], *_keys(act)]) for act in acts))
