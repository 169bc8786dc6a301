"""SIMMC 2 (Kottur et al. 2021), as its coreference task: which objects a turn means.

The objects that the system's own turns point at are input. Those of the user's turns are labels.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

from etils import epath

from jaxdlg.data import files
from jaxdlg.data.carryover.corpus import CarryCorpus, cut, laid_out_as
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Item, Turn

_NATIVE = "simmc2_dials_dstc10_{}.json"
_FLAT, _FLAT_SCENES = "simmc2_dials_dstc10_devtest_target.txt", "simmc2_scenes_devtest.txt"
_LINE = re.compile(r"(?P<context>.*) => Belief State : .*< (?P<objects>[\d, ]*)> <EOB> .*")
_LAST = re.compile(r"(?:.*System : (?P<reply>.*?) <SOM>(?P<ids>[\d, ]*)<EOM> )?User : (?P<text>.*)")


def read(folder: epath.Path, visual_attributes: bool) -> CarryCorpus:
    """Reports dev. With `visual_attributes`, an object's title is its colour and type."""
    files.require(folder, [_NATIVE.format("dev")], "SIMMC 2")
    scenes = _Scenes(folder, visual_attributes)
    notice = (
        "Objects' colours and types are given as text, which bypasses vision. " * visual_attributes
    )
    if (folder / _NATIVE.format("train")).exists():
        train = list(_native(folder / _NATIVE.format("train"), scenes))
    else:
        files.require(folder, [_FLAT, _FLAT_SCENES], f"SIMMC 2 without {_NATIVE.format('train')}")
        train = list(_flattened(folder, scenes))
        notice += "Trained on devtest, as the training split is absent: not comparable with papers."
    dev = list(_native(folder / _NATIVE.format("dev"), scenes))
    return CarryCorpus(cut(train) | {"dev": dev}, notice=notice.strip())


class _Scenes:
    """Each scene's objects, from the official scene files or from tables that stand in for them."""

    def __init__(self, folder: epath.Path, titled: bool) -> None:
        self._folder, self._titled = folder, titled
        self._titles: dict[str, dict[int, str]] = {}
        self._catalogue: dict[str, Any] = {}
        for path in sorted(folder.glob("*_prefab_metadata_all.json")):
            self._catalogue |= files.read_json(path)
        with laid_out_as("SIMMC 2", folder / "derived"):
            if (path := folder / "derived/scene_objects.json").exists():
                self._titles |= {k: self._linked(v) for k, v in files.read_json(path).items()}
            if (path := folder / "derived/dev_scene_boxes.json").exists():
                for scene, entry in files.read_json(path)["entries"].items():
                    self._titles[scene] = {
                        box["simmc2_obj_index"]: box["colour_types_compound_name"]
                        for box in entry["annotations"]
                    }

    def items(self, scenes: Sequence[str]) -> tuple[Item, ...]:
        """The objects of all the scenes so far."""
        titles = {index: title for scene in scenes for index, title in self._of(scene).items()}
        return tuple(
            Item(str(index), " ".join(re.findall(r"[A-Z]?[a-z]+", title)) if self._titled else "")
            for index, title in sorted(titles.items())
        )

    def _of(self, scene: str) -> dict[int, str]:
        if scene not in self._titles:
            if not (path := self._folder / "public" / f"{scene}_scene.json").exists():
                raise InputError(f"{path} is missing: unpack the scenes' JSON files there")
            self._titles[scene] = self._linked(files.read_json(path)["scenes"][0]["objects"])
        return self._titles[scene]

    def _linked(self, objects: list[dict[str, Any]]) -> dict[int, str]:
        entries = {o["index"]: self._catalogue.get(o["prefab_path"], {}) for o in objects}
        return {
            index: f"{entry.get('color', '')} {entry.get('assetType') or entry.get('type', '')}"
            for index, entry in entries.items()
        }


def _native(path: epath.Path, scenes: _Scenes) -> Iterator[Dialog]:
    def objects(turn: dict[str, Any], field: str) -> tuple[str, ...]:
        return tuple(map(str, turn[f"{field}_annotated"]["act_attributes"]["objects"]))

    with laid_out_as("SIMMC 2", path):
        for raw in files.read_json(path)["dialogue_data"]:
            turns, seen = [], []
            for number, turn in enumerate(raw["dialogue"]):
                user = Turn("user", turn["transcript"], selected=objects(turn, "transcript"))
                if scene := raw["scene_ids"].get(str(number)):
                    seen.append(scene)
                    user = dataclasses.replace(user, items=scenes.items(seen))
                mentioned = objects(turn, "system_transcript")
                turns += [user, Turn("system", turn["system_transcript"], mentioned=mentioned)]
            yield Dialog(str(raw["dialogue_idx"]), tuple(turns))


def _flattened(folder: epath.Path, scenes: _Scenes) -> Iterator[Dialog]:
    """A line's context holds the reply to the line before; one with no reply opens a dialog."""
    turns: list[Turn] = []
    seen: list[str] = []
    names = files.read_json(folder / _FLAT_SCENES)
    lines = files.read_lines(folder / _FLAT)
    if len(lines) != len(names):
        raise InputError(f"{folder / _FLAT} has {len(lines)} lines for {len(names)} scenes")
    for number, (line, scene) in enumerate(zip(lines, names, strict=True), start=1):
        if not ((whole := _LINE.match(line)) and (last := _LAST.fullmatch(whole["context"]))):
            raise InputError(f"{folder / _FLAT}, line {number}: not a flattened SIMMC 2 turn")
        if last["reply"] is not None:
            mentioned = tuple(re.findall(r"\d+", last["ids"]))
            turns.append(Turn("system", last["reply"], mentioned=mentioned))
        elif turns:
            yield Dialog(f"devtest-{number}", tuple(turns))
            turns, seen = [], []
        items = () if scene in seen else scenes.items(seen := [*seen, scene])
        selected = tuple(re.findall(r"\d+", whole["objects"]))
        turns.append(Turn("user", last["text"], items=items, selected=selected))
    yield Dialog("devtest-end", tuple(turns))
