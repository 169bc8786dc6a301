"""An assistant with the real one's interface and a few keywords for a model, and its shop."""

import contextlib
import io
import threading
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from jaxdlg.assistant.server import Listener
from jaxdlg.backbones import pictures
from jaxdlg.data import shop as shops
from jaxdlg.data.shop_writer import write_features
from jaxdlg.errors import InputError
from jaxdlg.record import Item

MARKUP = '<img src=x onerror="document.title=1"><b>Bold</b> & \x1b[2J'
ODD_ID = "../a b/é?#&"


def picture(colour="red", size=(40, 30), kind="PNG"):
    data = io.BytesIO()
    Image.new("RGB", size, colour).save(data, kind)
    return data.getvalue()


def blank(size):
    """Many pixels in few bytes."""
    data = io.BytesIO()
    Image.new("1", size).save(data, "PNG")
    return data.getvalue()


def make_shop(folder):
    """Seven bags, of which the first has markup everywhere, and a hat without picture or price."""
    names = [f"{n:032x}.jpg" for n in range(2)]
    (folder / shops.PICTURES).mkdir(parents=True)
    for name, colour in zip(names, ("red", "blue"), strict=True):
        (folder / shops.PICTURES / name).write_bytes(picture(colour, kind="JPEG"))
    items = [Item(ODD_ID, MARKUP, "bag", 9.5, tuple(names), {"brand": MARKUP, "currency": MARKUP})]
    items += [Item(f"b{n}", f"Bag {n}", "bag", 10.0 * n, (names[0],)) for n in range(2, 8)]
    items.append(Item("h", "Hat", "hat"))
    return write_features(items, np.zeros((len(items), 4)), folder)


@dataclass
class Conversation:
    screen: tuple = ()
    heard: list = field(default_factory=list)


@dataclass(frozen=True)
class Reply:
    text: str
    items: tuple = ()
    selected: tuple = ()
    intentions: tuple = ()
    facts: list = field(default_factory=list)
    slots: list = field(default_factory=list)
    similarities: dict = field(default_factory=dict)
    views: tuple = ()


class Assistant:
    """Its text is all that the conversation has heard. Clearing `go` stalls it."""

    MAX_CHARACTERS = 500

    def __init__(self, shop):
        self.shop, self.batches, self.threads = shop, [], set()
        self.go, self.entered = threading.Event(), threading.Event()
        self.go.set()

    def warm_up(self):
        self.warm = True

    def conversation(self):
        return Conversation()

    def reply(self, conversation, text, photo=None):
        if not (text.strip() or photo) or len(text) > self.MAX_CHARACTERS:
            raise InputError("the turn is empty or too long")
        if text == "crash":
            raise RuntimeError("a secret")
        seen = "" if photo is None else f" {pictures.decode(photo, 'the photo').size}"
        conversation.heard.append(text + seen)
        said = " | ".join(conversation.heard)
        if found := [item for item in self.shop.items if item.type in text][:6]:
            conversation.screen = ids = tuple(item.id for item in found)
            slots = [{"key": "type", "value": found[0].type}]
            scores = {id: 0.9 - 0.1 * place for place, id in enumerate(ids)}
            return Reply(said, ids, (), ("give-criteria",), [], slots, scores)
        for place, word in enumerate(("first", "second")):
            if word in text and (meant := conversation.screen[place : place + 1]):
                brand = self.shop.items[self.shop.row[meant[0]]].attributes.get("brand")
                facts = [{"item": meant[0], "key": "brand", "value": brand}]
                views = meant * ("back" in text)
                return Reply(said, (), meant, ("ask-attribute",), facts, views=views)
        return Reply(said)

    def reply_all(self, turns):
        self.batches.append(len(turns))
        self.threads.add(threading.get_ident())
        self.entered.set()
        assert self.go.wait(20)
        replies = []
        for turn in turns:
            try:
                replies.append(self.reply(*turn))
            except InputError as error:
                replies.append(error)
        return replies


@contextlib.contextmanager
def serving(assistant, limits=None, names=()):
    """The URL of a real server on a free loopback port."""
    listener = Listener()
    listener.open(assistant, limits, names)
    thread = threading.Thread(target=listener.run)
    thread.start()
    try:
        yield listener.url
    finally:
        assistant.go.set()
        listener.stop()
        thread.join()
