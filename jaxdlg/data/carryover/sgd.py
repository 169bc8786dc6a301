"""Schema-Guided Dialogue (Rastogi et al. 2020), as carryover from one service to the next."""

from collections import defaultdict
from typing import Any

from etils import epath

from jaxdlg.data import files
from jaxdlg.data.carryover.corpus import CarryCorpus, SlotMap, cut, laid_out_as
from jaxdlg.record import Dialog, Slot, Turn

_MENTIONS = ("INFORM", "OFFER", "CONFIRM", "SELECT")


def read(folder: epath.Path) -> CarryCorpus:
    """Reads `train/`, `dev/` and, if it is there, `test/`.

    Whole combinations of services are cut from train to tune on: those seen are learnt by heart.
    """
    files.require(folder, ["train/schema.json", "dev/schema.json"], "SGD")
    descriptions, choices, required, slots_of = {}, {}, {}, {}
    splits: dict[str, list[Dialog]] = {}
    for split in ("train", "dev", "test"):
        if not (schema := folder / split / "schema.json").exists():
            continue
        with laid_out_as("SGD", schema):
            for service in files.read_json(schema):
                for entry in (*service["slots"], *service["intents"]):
                    name, prefix = (
                        f"{service['service_name']}.{entry['name']}",
                        service["service_name"],
                    )
                    descriptions[name] = entry["description"]
                    if entry.get("is_categorical"):
                        choices[name] = entry["possible_values"]
                    if "required_slots" in entry:
                        required[name] = [f"{prefix}.{slot}" for slot in entry["required_slots"]]
                        optional = [f"{prefix}.{slot}" for slot in entry["optional_slots"]]
                        slots_of[name] = required[name] + optional
        dialogs, services = [], []
        for path in sorted((folder / split).glob("dialogues_*.json")):
            with laid_out_as("SGD", path):
                found = [raw for raw in files.read_json(path) if len(raw["services"]) > 1]
                dialogs += [_dialog(raw, slots_of) for raw in found]
                services += [" ".join(sorted(raw["services"])) for raw in found]
        splits |= cut(dialogs, services) if split == "train" else {split: dialogs}
    slot_map = SlotMap(("user", "system"), {}, True, descriptions, choices, required)
    return CarryCorpus(splits, slot_map)


def _dialog(raw: dict[str, Any], slots_of: dict[str, list[str]]) -> Dialog:
    forms: dict[Slot, set[str]] = defaultdict(set)  # How each mention has been worded so far.
    states: dict[str, dict[str, Any]] = {}
    turns = []
    for turn in raw["turns"]:
        slots, intentions, wanted, carried = [], [], [], []
        for frame in turn["frames"]:
            for action in frame["actions"]:
                intentions.append(action["act"].lower())
                for value, form in zip(action["canonical_values"], action["values"], strict=True):
                    if action["act"] in _MENTIONS:
                        slots.append(Slot(f"{frame['service']}.{action['slot']}", value))
                        forms[slots[-1]] |= {value.lower(), form.lower()}
        for frame in (frame for frame in turn["frames"] if "state" in frame):
            service, state = frame["service"], frame["state"]
            before = states.get(service, {"active_intent": "NONE", "slot_values": {}})
            states[service] = state
            if state["active_intent"] in ("NONE", before["active_intent"]):
                continue
            intentions.append(f"{service}.{state['active_intent']}")
            known = {slot.key for slot in forms} | {f"{service}.{s}" for s in before["slot_values"]}
            for key in (key for key in slots_of[intentions[-1]] if key not in known):
                wanted.append(key)
                gold = {value.lower() for value in state["slot_values"].get(key.split(".")[1], ())}
                carried += [Slot(key, slot.value) for slot, said in forms.items() if said & gold]
        turns.append(
            Turn(
                "user" if turn["speaker"] == "USER" else "system",
                turn["utterance"],
                slots=tuple(slots),
                intentions=tuple(dict.fromkeys(intentions)),
                wanted=tuple(wanted),
                carried=tuple(dict.fromkeys(carried)),
            )
        )
    return Dialog(raw["dialogue_id"], tuple(turns))
