"""One simulated conversation in MMD's manner, with all 17 intentions."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jaxdlg.data.simulator.grammar import Grammar, fill
from jaxdlg.data.simulator.stock import ORDINALS, Stock, described, value
from jaxdlg.record import Item, Turn

LIST_LENGTH = 5
_SUITED = ("occasion", "usage", "season")


@dataclass(frozen=True)
class World:
    """What one split's dialogs are made from."""

    split: str
    grammar: Grammar
    stock: Stock  # What may be shown.
    decoys: Stock  # What may serve as a negative.
    matches: Mapping[str, str]  # Type to the type that goes with it best.
    tastes: Mapping[str, str]  # Celebrity to favourite type.


class Conversation:
    """Plays both sides. A move that the screen does not allow adds nothing."""

    def __init__(self, world: World, rng: random.Random) -> None:
        self.world, self.rng, self.stock = world, rng, world.stock
        self.turns: list[Turn] = []
        self.screen: list[Item] = []

    def play(self) -> tuple[Turn, ...]:
        """Returns the turns."""
        rng = self.rng
        if rng.random() < 0.5:
            self.exchange("greeting")
        if rng.random() < 0.25:
            self.exchange("self-info", age=str(rng.randrange(18, 70)))
        self.ask_for(rng.choice(self.stock.items))
        moves = {
            self.more: 1,
            self.other: 1,
            self.similar: 2,
            self.photo: 1,
            self.narrow: 1,
            self.views: 0.7,
            self.goes_with: 1,
            self.attribute: 3,
            self.suited_for: 1,
            self.celebrity: 0.7,
            self.sort: 0.5,
            self.switch: 1.5,
        }
        for move in rng.choices(list(moves), list(moves.values()), k=rng.randint(4, 8)):
            move()
        if rng.random() < 0.5:
            self.exchange("buy", ref=self.reference()[1])
        if rng.random() < 0.5:
            self.exchange("exit")
        return tuple(self.turns)

    def say(
        self, intention: str, section: str = "", images: tuple[str, ...] = (), **gaps: str
    ) -> None:
        phrasing = self.world.grammar.phrasing(section or intention, self.rng, self.world.split)
        self.turns.append(Turn("user", fill(phrasing, **gaps), images, intentions=(intention,)))

    def reply(
        self,
        section: str,
        stated: Sequence[str] = (),
        images: Sequence[str] = (),
        negatives: Sequence[Item] = (),
        **gaps: str,
    ) -> None:
        text = fill(self.world.grammar.phrasing(f"reply-{section}", self.rng), **gaps)
        label = {"list": ("show-image",), "description": ("give-description",)}.get(section, ())
        self.turns.append(
            Turn(
                "system",
                # A full stop that touches a value would make it another word.
                text.removesuffix(".") + " ." if text.endswith(".") else text,
                tuple(images),
                intentions=label,
                negatives=tuple(item.images[0] for item in negatives),
                entities=tuple(word for phrase in stated for word in phrase.split()),
            )
        )

    def exchange(self, intention: str, **gaps: str) -> None:
        self.say(intention, intention, (), **gaps)
        self.reply(intention)

    def reference(self, avoid: str = "") -> tuple[Item, str]:
        """An item on the screen, and words that pick it out without using the key `avoid`."""
        place = self.rng.randrange(len(self.screen))
        item = self.screen[place]
        ways = [("position", self.rng.choice(ORDINALS[place]))] * 2
        for way, key in (("colour", "colour"), ("name", "brand")):
            values = [value(other, key) for other in self.screen]
            if key != avoid and values[place] and values.count(values[place]) == 1:
                ways.append((way, values[place]))
        way, text = self.rng.choice(ways)
        return item, fill(self.world.grammar.phrasing(f"by-{way}", self.rng), **{way: text})

    def wish(self, item: Item, *keys: str) -> dict[str, str]:
        return {key: text for key in ("type", *keys) if (text := value(item, key))}

    def show(self, wanted: Mapping[str, str]) -> None:
        """Lists what fits. Negatives miss one wanted value, and are otherwise nearest the first."""
        fitting = self.stock.differing(wanted, 0)
        self.screen = self.rng.sample(fitting, min(len(fitting), LIST_LENGTH))
        decoys, first = self.world.decoys, self.stock.facts[self.screen[0].id]
        near = decoys.differing(wanted, 1)
        near = self.rng.sample(near, min(len(near), 24))
        near.sort(key=lambda item: decoys.differences(item, first))
        if self.rng.random() < 0.1:
            self.reply("wait")
        pictures = [item.images[0] for item in self.screen]
        self.reply("list", list(wanted.values()), pictures, near[:4], wanted=described(wanted))
        if self.rng.random() < 0.15:
            facts = self.wish(self.screen[0], "colour", "material")
            self.reply("description", list(facts.values()), described=described(facts))

    def ask_for(self, item: Item) -> None:
        facets = self.stock.facets(item)
        count = min(len(facets), self.rng.choice((1, 1, 1, 2, 2, 3)))
        wanted = self.wish(item, *self.rng.sample(facets, count))
        self.say("give-criteria", wanted=described(wanted))
        self.show(wanted)

    def another_value(self) -> tuple[dict[str, str], str]:
        """The screen's type with one value that some item in stock has."""
        item = self.rng.choice(self.stock.by_type[value(self.screen[0], "type")])
        key = self.rng.choice(self.stock.facets(item) or ["type"])
        return self.wish(item, key), value(item, key)

    def more(self) -> None:
        key = self.rng.choice(self.stock.facets(self.screen[0]) or ["type"])
        item, ref = self.reference(avoid=key)
        self.say("show-more", ref=ref, key=key)
        self.show(self.wish(item, key))

    def other(self) -> None:
        wanted, text = self.another_value()
        self.say("show-more", "show-other", value=text)
        self.show(wanted)

    def similar(self) -> None:
        item, ref = self.reference()
        if self.rng.random() < 0.5:
            self.say("show-similar", ref=ref)
            self.show(self.wish(item, "colour"))
        else:
            wanted, text = self.another_value()
            self.say("show-similar", "show-similar-but", ref=ref, value=text)
            self.show(wanted)

    def photo(self) -> None:
        item = self.rng.choice(self.stock.items)
        gaps = {key: value(item, key) for key in ("colour", "type")}
        self.say("show-similar", "show-similar-photo", item.images[:1], **gaps)
        self.show(self.wish(item, "colour"))

    def narrow(self) -> None:
        item = self.rng.choice(self.screen)
        key = self.rng.choice(self.stock.facets(item) or ["type"])
        self.say("filter-results", value=value(item, key))
        self.show(self.wish(item, key))

    def views(self) -> None:
        item, ref = self.reference()
        self.say("show-orientation", ref=ref)
        self.reply("views" if item.images[1:] else "no-views", images=item.images[1:LIST_LENGTH])

    def goes_with(self) -> None:
        item, ref = self.reference()
        self.say("goes-with", ref=ref)
        match = self.world.matches[value(item, "type")]
        self.reply("goes-with", [match], type=match)

    def attribute(self) -> None:
        key = self.rng.choice([*self.stock.facets(self.screen[0]), "price"])
        item, ref = self.reference(avoid=key)
        self.say("ask-attribute", ref=ref, key=key)
        text = value(item, key)
        self.reply("attribute" if text else "unknown", [text], key=key, value=text)

    def suited_for(self) -> None:
        item, ref = self.reference()
        self.say("suited-for", ref=ref)
        text = next(filter(None, (value(item, key) for key in _SUITED)), "")
        self.reply("suited-for" if text else "unknown", [text], value=text)

    def celebrity(self) -> None:
        name, favourite = self.rng.choice(list(self.world.tastes.items()))
        self.say("celebrity", celebrity=name)
        self.reply("celebrity", [favourite], type=favourite)

    def sort(self) -> None:
        self.say("sort-results")
        if all(item.price is not None for item in self.screen):
            self.screen.sort(key=lambda item: item.price or 0)
            self.reply("sorted", images=[item.images[0] for item in self.screen])
        else:
            self.reply("unknown")

    def switch(self) -> None:
        item = self.rng.choice(self.stock.items)
        kind = value(item, "type")
        self.say("switch-synset", type=kind)
        self.reply("switch", [kind], type=kind)
        self.ask_for(item)
