"""`jaxdlg chat`."""

import argparse
import contextlib
import dataclasses
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

import jaxdlg
from jaxdlg.backbones import pictures
from jaxdlg.errors import InputError
from jaxdlg.record import Item

HELP = "/photo PATH [TEXT] shows a photo, /why explains a reply, /new starts again, /quit ends."
_PHOTO = re.compile(r"""/photo\s+(?:"([^"]+)"|'([^']+)'|((?:\\ |\S)+))\s*(.*)""", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_BLANK: dict[str, Any] = {
    "text": "",
    **dict.fromkeys(("items", "selected", "intentions", "facts", "slots", "views"), ()),
    "similarities": {},
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"Reads a turn a line. {HELP}"
    parser.add_argument("workdir", metavar="DIR", help="what `jaxdlg shop` wrote")
    parser.add_argument("--json", action="store_true", help="a JSON line for each line read")


def run(arguments: argparse.Namespace) -> None:
    with contextlib.suppress(KeyboardInterrupt):
        chat = _Chat(jaxdlg.Assistant(arguments.workdir))
        typed = sys.stdin.isatty() and not arguments.json
        if typed:
            chat.assistant.warm_up()
            print(f"{len(chat.shop.items):,} products. {HELP}", file=sys.stderr)
        for line in _typed_lines() if typed else _piped_lines():
            if line == "/quit":
                break
            if arguments.json:
                print(json.dumps(chat.answer(line)), flush=True)
            elif line:
                shown = chat.show(chat.answer(line))
                print(*(_CONTROL.sub(" ", row) for row in shown), sep="\n", end="\n\n", flush=True)


def _typed_lines() -> Iterator[str]:
    with contextlib.suppress(ImportError):  # Windows has none.
        import readline  # noqa: F401  Gives `input` editing and history.
    with contextlib.suppress(EOFError):
        while True:
            yield input("> ").strip()
    print()


def _piped_lines() -> Iterator[str]:
    return (line.decode("utf-8-sig", "replace").strip() for line in sys.stdin.buffer)


class _Chat:
    def __init__(self, assistant: Any) -> None:
        self.assistant, self.shop = assistant, assistant.shop
        self._conversation, self._last = assistant.conversation(), _BLANK

    def answer(self, line: str) -> dict[str, Any]:
        """A reply's fields. A refused line has them too, empty, and an `error`."""
        if line == "/new":
            self._conversation, self._last = self.assistant.conversation(), _BLANK
            return _BLANK | {"text": "This is a new conversation."}
        if line == "/why":
            return _BLANK | {"text": self._why()}
        try:
            reply = self.assistant.reply(self._conversation, *_turn(line))
        except InputError as error:
            return _BLANK | {"error": str(error)}
        self._last = dataclasses.asdict(reply)
        return self._last

    def show(self, answer: dict[str, Any]) -> Iterator[str]:
        """The lines for a person to read."""
        yield f"error: {answer['error']}" if "error" in answer else answer["text"]
        for id in answer["items"]:
            yield f"  {self._name(id)}{_price(self._item(id))}"
        for id in () if answer["items"] else answer["selected"]:
            yield f"  -> {self._name(id)}"
        for id in answer["views"]:
            paths = (self.shop.picture(id, view) for view in range(len(self._item(id).images)))
            yield from (f"     {path}" for path in paths if path)

    def _why(self) -> str:
        last = self._last
        parts = {
            "Intentions": last["intentions"],
            "Meant": [self._name(id) for id in last["selected"]],
            "Slots": [f"{slot['key']} = {slot['value']}" for slot in last["slots"]],
            "Facts": [
                f"{fact['key']} of {fact['item']} = "
                + ("unknown" if fact["value"] is None else str(fact["value"]))
                for fact in last["facts"]
            ],
        }
        said = [f"{name}: {', '.join(values)}." for name, values in parts.items() if values]
        return " ".join(said) or "There is no reply to explain yet."

    def _item(self, id: str) -> Item:
        return self.shop.items[self.shop.row[id]]

    def _name(self, id: str) -> str:
        screen = self._conversation.screen
        return (f"{screen.index(id) + 1}. " if id in screen else "") + self._item(id).title


def _turn(line: str) -> tuple[str, bytes | None]:
    if not re.match(r"/[a-z]+(\s|$)", line):
        return line, None
    if not (found := _PHOTO.fullmatch(line)):
        raise InputError(HELP)
    path = found[1] or found[2] or found[3].replace("\\ ", " ")
    return found[4], pictures.read(os.path.abspath(os.path.expanduser(path)))


def _price(item: Item) -> str:
    if item.price is None:
        return ""
    return f", {item.price:,.2f} {item.attributes.get('currency', '')}".rstrip()
