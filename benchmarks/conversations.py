"""Scores an assistant on written conversations.

    python -m benchmarks.conversations SHOP [--turns benchmarks/turns/test.jsonl] [--errors]

After a turn that brings a list, the conversation's own list is put on the screen, because later
turns were written about that one. All else, mistakes included, is the assistant's own state.
"""

import argparse
import collections
import dataclasses
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxdlg.assistant.assistant import Assistant
from jaxdlg.record import Item
from jaxdlg.shopping.finder import text_of
from jaxdlg.tasks.shop.clerk import Reply

Line = Mapping[str, Any]
Answerer = Callable[[Sequence[Line]], Iterator[Reply]]
_UNKNOWN = ("does not give", "does not say")


def assistant_replies(assistant: Assistant, lines: Sequence[Line]) -> Iterator[Reply]:
    """Plays one conversation."""
    state = assistant.conversation()
    for line in lines:
        lists = state.lists
        yield (reply := assistant.reply(state, line["text"]))
        state.lists, state.seen = lists, state.seen[: len(state.seen) - len(reply.items)]
        if line.get("screen"):
            state.show(tuple(line["screen"]))


def _keeps(item: Item, limits: Line) -> bool:
    low, high = limits.get("min_price"), limits.get("max_price")
    priced = item.price is not None and (low or 0) <= item.price <= (high or item.price)
    return (priced or not (low or high)) and all(
        {v.strip() for v in text_of(item, key).lower().split(";")} & {v.lower() for v in values}
        for key, values in limits.items()
        if not key.endswith("price")
    )


def _states(reply: Reply, item: Item, key: str) -> bool:
    """The text has the catalogue's value or says that there is none, and about the right item."""
    value, text = text_of(item, key), reply.text.lower()
    said = value.lower() in text.replace(item.title.lower(), "") if value else False
    return item.id in reply.selected and (said if value else any(p in text for p in _UNKNOWN))


def marks(line: Line, reply: Reply, items: Mapping[str, Item]) -> dict[str, list[bool]]:
    """What was right in a turn, by measure. A measure that does not apply is left out."""
    found = {"intentions": [set(reply.intentions) == set(line["intentions"])]}
    asks_back = "?" in reply.text and not reply.selected and not reply.items
    if line["expect"] == "question":
        found["questions back"] = [asks_back]
    if line["selected"]:
        found["item meant"] = [set(reply.selected) == set(line["selected"])]
    found["facts"] = [
        _states(reply, items[i], key) for i in line["selected"] for key in line["asks"]
    ]
    if line["expect"] == "list":
        kept = all(_keeps(items[name], line["limits"]) for name in reply.items)
        found["lists within limits"] = [bool(reply.items) and kept]
    elif line["expect"] == "empty":
        found["lists within limits"] = [not reply.items]
    return found


def score(answer: Answerer, path: Path, items: Mapping[str, Item], errors: bool) -> dict[str, Any]:
    """The count and share of right answers, by measure."""
    conversations = collections.defaultdict(list)
    for line in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        conversations[line["conversation"]].append(line)
    totals: dict[str, list[bool]] = collections.defaultdict(list)
    for lines in conversations.values():
        for at, (line, reply) in enumerate(zip(lines, answer(lines), strict=True)):
            marked = marks(line, reply, items)
            for name, each in marked.items():
                totals[name] += each
            if errors and (wrong := [name for name, each in marked.items() if not all(each)]):
                before = [earlier["text"] for earlier in lines[:at]]
                error = {"wrong": wrong, "before": before, "turn": line}
                print(json.dumps(error | {"reply": dataclasses.asdict(reply)}), file=sys.stderr)
    return {
        name: {"right": sum(each), "of": len(each), "share": round(sum(each) / len(each), 3)}
        for name, each in totals.items()
        if each
    }


def main() -> None:
    """Prints the figures as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", help="of a shop, or of UniTranSeR on the built-in sample")
    parser.add_argument("--turns", type=Path, default=Path(__file__).parent / "turns/test.jsonl")
    parser.add_argument("--errors", action="store_true", help="list wrong turns on standard error")
    arguments = parser.parse_args()
    if (Path(arguments.workdir) / "catalog").exists():
        assistant = Assistant(arguments.workdir)
        products, answer = assistant.shop.items, lambda lines: assistant_replies(assistant, lines)
    else:
        from benchmarks.paper_model import PaperModel

        model = PaperModel(arguments.workdir, arguments.turns)
        products, answer = model.items, model.replies
    items = {item.id: item for item in products}
    print(json.dumps(score(answer, arguments.turns, items, arguments.errors), indent=1))


if __name__ == "__main__":
    main()
