"""The noun phrases of a simulated shopper: wishes, and references to listed items."""

import random
import re
from collections.abc import Callable, Mapping, Sequence

from jaxdlg.data.simulator.grammar import Grammar
from jaxdlg.data.simulator.stock import ORDINALS
from jaxdlg.record import Item
from jaxdlg.shopping.candidates import Similarity, best_fits
from jaxdlg.shopping.finder import LIMITS, Finder, text_of
from jaxdlg.shopping.mentions import CARDINALS, NOT, spelt_words
from jaxdlg.shopping.state import Conversation
from jaxdlg.shopping.typing_noise import marked, marked_parts
from jaxdlg.shopping.words import FILLERS, GROUPS, phrase, plural

GRAMMAR = Grammar("shopper.txt", __file__)
_AFTER = {
    "colour": ("in {}", "in {}", "in {} colour", "that are {}", "{}"),
    "brand": ("by {}", "from {}", "from {}", "made by {}", "from the {} brand", "{}"),
    "material": ("in {}", "made of {}", "made from {}", "{}"),
    "gender": ("for {}", "for {}", "for my {}", "for a {}"),
    "pattern": ("with {}", "in {}", "that are {}"),
    "looks": ("with {}", "that looks {}", "that look {}", "something that looks {}"),
    "": ("for {}", "with {}", "for the {}", "with a {}"),
}
_NEGATIONS = (
    *("not {}", "but not {}", "no {}", "nothing {}", "anything but {}", "except {}"),
    *("just not {}", "i hate {}", "other than {}", "that isn't {}", "without {}"),
)
Gap = str | Callable[[], str]


class Speech:
    """Words for one conversation. What states a slot is marked with its key."""

    def __init__(
        self, finder: Finder, state: Conversation, similarity: Similarity, rng: random.Random
    ) -> None:
        self.finder, self.state, self.similarity, self.rng = finder, state, similarity, rng

    def say(self, section: str, gaps: Mapping[str, Gap] | None = None, **more: Gap) -> str:
        """A line of the grammar. A gap given as a function is made only if the line has it."""
        given = {"number": lambda: str(self.amount()), **(gaps or {}), **more}

        def filled(match: re.Match[str]) -> str:
            gap = given[match[1]]
            return gap if isinstance(gap, str) else gap()

        return re.sub(r"<(\w+)>", filled, GRAMMAR.phrasing(section, self.rng))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def item(self, name: str) -> Item:
        return self.finder.items[self.finder.row[name]]

    def key(self, key: str) -> str:
        """A name for an attribute."""
        known = f"key-{key}" in GRAMMAR.sections
        return self.say(f"key-{key}") if known else key.replace("_", " ")

    def value(self, item: Item, key: str, faithful: float = 0.8) -> str:
        """The item's value, a synonym, or now and then one that the catalogue may lack."""
        text = self.rng.choice(text_of(item, key).lower().split(";")).strip()
        groups = GROUPS.get(key, [])
        if len(phrase(text)) > 4:
            text = text.split()[-1]
        if not text or not self.chance(faithful + 0.12):
            if key in ("type", "brand") and (self.chance(0.7) or not groups):
                return self.say("unsold" if key == "type" else "unsold-brand")
            return self.rng.choice(self.rng.choice(groups)) if groups else text
        own = [group for group in groups if phrase(text) in map(phrase, group)]
        return self.rng.choice(own[0]) if own and not self.chance(faithful) else text

    def noun(self, item: Item, faithful: float = 0.8) -> str:
        """A word for the item's type, singular or plural."""
        word = self.value(item, "type", faithful).replace("_", " ")
        return plural(word) if self.chance(0.5) else word

    def looks(self, item: Item, titled: float = 0.25) -> str:
        """Words about looks that are no attribute's value."""
        own = [
            word
            for word in re.findall(r"\b[a-z]{4,}\b", item.title.lower())
            if phrase(word) not in self.finder.lexicon and phrase(word)[0] not in FILLERS
        ]
        if own and self.chance(titled):
            return " ".join(own[-self.rng.randint(1, 2) :])
        return self.say("looks")

    def amount(self, item: Item | None = None, factor: float = 1.0) -> int:
        price = (
            item.price
            if item and item.price and self.chance(0.85)
            else self.rng.choice((20, 60, 150, 900, 2500))
        )
        rough = price * factor * self.rng.uniform(0.9, 1.1)
        return max(int(float(f"{rough:.{self.rng.choice((1, 2))}g}")), 7)

    def money(self, item: Item) -> dict[str, Gap]:
        """The gaps of a price."""

        def gap(key: str, factor: float) -> Gap:
            def written() -> str:
                amount = self.amount(item, factor)
                return f"{amount / 1000:g}k" if amount >= 1000 and self.chance(0.3) else str(amount)

            return lambda: self.say("money", n=marked(key, written()))

        bounds = {
            "most": ("max_price", 1.5),
            "least": ("min_price", 0.6),
            "near": ("near_price", 1),
        }
        return {name: gap(*bound) for name, bound in bounds.items()}

    def price(self, item: Item) -> str:
        kind = self.rng.choices(("max", "min", "range", "near"), (6, 1.5, 1.5, 0.7))[0]
        return self.say(f"price-{kind}", self.money(item))

    def wishes(self, item: Item, count: int) -> list[tuple[str, str]]:
        """Keys, each with marked words that state a value of it."""
        weights = {
            "colour": 6.0,
            "brand": 2,
            "material": 2.5,
            "pattern": 1,
            "gender": 1,
            "looks": 1,
        }
        weights |= {key: 0.4 for key in self.finder.values if key not in LIMITS}
        found = []
        for key in dict.fromkeys(self.rng.choices(list(weights), list(weights.values()), k=count)):
            text = self.looks(item) if key == "looks" else self.value(item, key)
            if text and key in LIMITS and self.chance(0.07):
                found.append((NOT, self.rng.choice(_NEGATIONS).format(marked(NOT + key, text))))
            elif text and key in ("colour", "brand", "material") and self.chance(0.08):
                other = self.value(self.rng.choice(self.finder.items), key)
                found.append((key, f"{marked(key, text)} or {marked(key, other)}"))
            elif text and key in ("colour", "material") and self.chance(0.04):
                wrong = self.value(self.rng.choice(self.finder.items), key)
                found.append((NOT, self.say("corrected", wrong=wrong, right=marked(key, text))))
            elif text:
                found.append((key, marked(key, text)))
        return found

    def after(self, key: str, words: str) -> str:
        """A wish as it follows the noun."""
        if key == "looks" and self.chance(0.5):
            words = marked(key, self.say("looks-part").removeprefix("a "))
            return f"with {self.rng.choice(('', 'a'))} {words}"
        if key == "looks" and self.chance(0.25):
            words += f" and {marked(key, self.say('looks'))}"
        return words if key == NOT else self.rng.choice(_AFTER.get(key, _AFTER[""])).format(words)

    def wish(self, item: Item, count: int, priced: float = 0.22) -> dict[str, Gap]:
        """The gaps of a request for something like `item`."""
        before, after = [], []
        for key, words in self.wishes(item, count):
            if key == NOT or self.chance(0.3):
                after.append(self.after(key, words))
            else:
                before.append(words)
        after += [self.price(item)] if self.chance(priced) else []
        joint = self.rng.choice((" ", " ", ", "))
        kind = marked("type", self.noun(item))
        return {"before": " ".join(before), "type": kind, "after": joint.join(after)}

    def change(self, item: Item) -> dict[str, Gap]:
        """The gaps of a change of one or two values, with and without a preposition."""
        wishes = self.wishes(item, self.rng.choice((1, 1, 1, 2))) or [("", self.price(item))]
        price = f" {self.price(item)}" if wishes[0][0] and self.chance(0.1) else ""
        return {
            "bare": " ".join(words for _, words in wishes) + price,
            "any": " ".join(self.after(k, words) if k else words for k, words in wishes) + price,
        }

    def position(self, place: int, noun: str = "one") -> str:
        if place == len(self.state.screen) - 1 and self.chance(0.3):
            return self.say("last", noun=noun)
        if place == len(self.state.screen) - 2 and self.chance(0.08):
            return self.say("next-to-last", noun=noun)
        if 2 * place + 1 == len(self.state.screen) > 1 and self.chance(0.3):
            return self.say("middle", noun=noun)
        digit = str(place + 1)
        cardinal = digit if self.chance(0.8) else CARDINALS[place]
        ordinal = self.rng.choice((*ORDINALS[place], *ORDINALS[place], *["top"] * (place == 0)))
        return self.say("nth", ordinal=ordinal, cardinal=cardinal, digit=digit, noun=noun)

    def description(self, item: Item, ids: Sequence[str]) -> tuple[str, list[str]]:
        """Words that describe an item, and all of `ids` that they fit."""
        keys = [key for key in self.finder.values if key != "type" and text_of(item, key)]
        varied = [k for k in keys if len({text_of(self.item(name), k) for name in ids}) > 1]
        key, *others = self.rng.choices(varied or keys or ["looks"], k=2)
        key = "colour" if "colour" in varied and self.chance(0.3) else key
        key = "looks" if self.chance(0.25) else key
        words = self.looks(item, 0.8) if key == "looks" else self.value(item, key, 0.88)
        plain = key in LIMITS or self.chance(0.75 if key == "looks" else 0.3)
        section = "described" if plain else "described-after"
        if key in ("colour", "material", "pattern") and self.chance(0.12):
            section = "described-bare" if words.startswith("without") else "described-in"
        section = "described-brand" if key == "brand" and self.chance(0.3) else section
        more = ""
        if self.chance(0.3) and others[0] != key:
            extra = self.value(item, others[0], 1)
            if others[0] in LIMITS and section == "described":
                words = f"{words} {extra}"
            else:
                section, more = "described-both", extra
        elif self.chance(0.12):
            part = self.say("looks-part").removeprefix("a ")
            section, words, more = self.rng.choice(
                [("described-after", part, ""), ("described-both", words, part)]
            )
        elif self.chance(0.05):
            section, words = "described", " ".join(item.title.split()[:5])
        noun = self.noun(item, 0.9)
        text = self.say(section, words=marked("ref", words), more=marked("ref", more), noun=noun)
        return text, self._fits(text, ids)

    def _fits(self, text: str, ids: Sequence[str]) -> list[str]:
        said = " ".join(marked_parts(text))
        return best_fits(said, spelt_words(said, self.finder), ids, self.finder, self.similarity)

    def by_price(self, ids: Sequence[str], way: str) -> list[str]:
        priced = [name for name in ids if self.item(name).price is not None]
        prices = [self.item(name).price or 0 for name in priced]
        best = (min if way == "cheapest" else max)(prices, default=0)
        return [name for name, price in zip(priced, prices, strict=True) if price == best]

    def reference(self, several: bool = False, pronoun: bool = True) -> tuple[str, list[str]]:
        """Words for something on a screen, and the items meant: none if the words are unclear."""
        state, rng = self.state, self.rng
        if not state.screen:
            return self.say("it", noun="item") if self.chance(0.6) else self.position(1), []
        place = rng.randrange(len(state.screen))
        item = self.item(state.screen[place])
        noun, way = self.noun(item, 0.9), rng.choice(("cheapest", "cheapest", "dearest"))
        weights = {"position": 4.0, "described": 4, "price": 0.7, "beyond": 0.15}
        weights["it"] = (5 if state.focus else 0.9) * pronoun
        weights["before"] = 1.2 * (len(state.lists) > 1)
        weights["liked"] = 0.2 * bool(state.earlier and not state.focus)
        weights["pair"] = 1.2 * (several and len(state.screen) > 1)
        weights["typed"] = 1.5 * (len({self.item(name).type for name in state.screen}) > 1) + 0.3
        weights["priced"] = 0.25 * bool(item.price_text.isdigit())
        weights["all"] = 0.25 * several
        weights["of two"] = 6 * (len(state.focus) == 2)
        match rng.choices(list(weights), list(weights.values()))[0]:
            case "position":
                return self.position(place, noun), [item.id]
            case "beyond":
                place = rng.randrange(len(state.screen), len(state.screen) + 3)
                return f"number {place + 1}", []
            case "described":
                return self._described(item)
            case "typed":
                text = f"the {marked('ref', noun)}"
                return text, self._only(self._fits(text, state.screen))
            case "priced":
                same = [name for name in state.screen if self.item(name).price == item.price]
                return self.say("priced", money=self.say("money", n=item.price_text)), self._only(
                    same
                )
            case "before":
                return self._from_before()
            case "liked":
                return self.say("liked", noun=noun), list(state.earlier)
            case "price":
                among = state.focus if len(state.focus) == 2 else state.screen
                return self.say(way, noun=noun), self.by_price(among, way)
            case "of two" if several and self.chance(0.4):
                return self.say("both"), list(state.focus)
            case "of two":
                return self.say(f"{way}-of-two"), self.by_price(state.focus, way)
            case "all":
                return self.say("all"), list(state.screen)
            case "pair":
                return self.pair()
        text = self.say("it", noun=noun)
        plural = text in ("these", "those", "they", "them")
        if len(state.focus) == 1 or (state.focus and plural):
            return text, list(state.focus)
        whole = len(state.screen) == 1 or (plural and several)
        return text, list(state.screen) if whole else []

    def _described(self, item: Item) -> tuple[str, list[str]]:
        if self.chance(0.05):
            item = self.rng.choice(self.finder.items)
        elif self.chance(0.2):
            item = self.item(self.rng.choice(self.rng.choice(self.state.lists)))
        text, fits = self.description(item, self.state.screen)
        for ids in self.state.lists[1:]:  # What fits nothing on the screen may fit an earlier list.
            fits = fits or self._fits(text, ids)
        if len(fits) > 1 and self.chance(0.6):
            return self._described(self.item(self.rng.choice(self.state.screen)))
        return text, self._only(fits)

    def _only(self, fits: Sequence[str]) -> list[str]:
        """The one item that fits, what was last in play breaking a tie; otherwise none."""
        state = self.state
        for favoured in (state.tied if state.unanswered else (), state.focus, state.earlier):
            fits = [name for name in fits if name in favoured] or fits
        return list(fits) if len(fits) == 1 else []

    def _from_before(self) -> tuple[str, list[str]]:
        earlier = self.state.lists[1:]
        ids = self.rng.choice(earlier)
        place = self.rng.randrange(len(ids))
        item = self.item(ids[place])
        if ids == earlier[0] and self.chance(0.2):
            words = f"the {self.rng.choice(ORDINALS[place])} {self.rng.choice(('one', item.type))}"
            return self.say("before", ref=words), [item.id]
        text, fits = self.description(item, ids)
        if len(fits) > 1:
            fits = [name for name in fits if name in self.state.earlier]
        if len(fits) != 1:
            return self.reference()
        return self.say("before", ref=text), fits

    def pair(self) -> tuple[str, list[str]]:
        """Words for two listed items."""
        screen = self.state.screen
        places = sorted(self.rng.sample(range(len(screen)), 2))
        if self.chance(0.1):
            end = self.rng.choice(("first", "first", "top", "last"))
            return f"the {end} {self.rng.choice(('two', '2'))}", list(
                screen[-2:] if end == "last" else screen[:2]
            )
        if self.chance(0.5):
            form = self.rng.randrange(3)
            first, second = ((*ORDINALS[place], str(place + 1))[form] for place in places)
            return self.say("pair", first=first, second=second), [screen[at] for at in places]
        (first, one), (second, other) = map(self.single, places)
        return f"{first} and {second}", [one, other]

    def single(self, place: int) -> tuple[str, str]:
        """Clear words for the item at a place."""
        name = self.state.screen[place]
        if self.state.focus == (name,) and self.chance(0.6):
            return self.rng.choice(("that one", "it", "this one", "that")), name
        text, fits = self.description(self.item(name), self.state.screen)
        return (text if fits == [name] and self.chance(0.7) else self.position(place)), name
