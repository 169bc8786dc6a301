"""A simulated shopper, who talks to the assistant's own policy and labels what it should decide."""

import random
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jaxdlg.record import Item, Slot
from jaxdlg.shopping import candidates, search
from jaxdlg.shopping.candidates import Candidate
from jaxdlg.shopping.finder import LIMITS
from jaxdlg.shopping.mentions import NOT, PRICES, TAGS, Span
from jaxdlg.shopping.policy import Plan, Policy
from jaxdlg.shopping.speech import GRAMMAR, Gap, Speech
from jaxdlg.shopping.state import INTENTIONS, SEARCHES, Conversation
from jaxdlg.shopping.typing_noise import marked, typed


@dataclass
class Move:
    """Marked-up text, and what it means."""

    text: str
    intentions: set[str]
    selected: Sequence[str] = ()
    asks: Sequence[str] = ()
    modifiers: Sequence[Slot] = ()
    keeps: Callable[[Slot], bool] = field(default=lambda slot: True)  # Of the old limits.
    adds: bool = False  # A new value joins the old one of its key, and does not replace it.
    photo: bool = False


class Labelled(NamedTuple):
    """A turn as the model meets it, with the right decisions."""

    text: str
    spans: Sequence[Span]
    situation: np.ndarray
    candidates: Sequence[Candidate]
    intentions: Sequence[bool]
    carried: Sequence[bool]
    plan: Plan


def _stand_in_similarity(words: str, rows: Sequence[int]) -> np.ndarray:
    """The model sees only which picture fits best, so any fixed choice teaches as much."""
    return np.array([zlib.crc32(str(row).encode()) for row in rows])


def _family(key: str) -> str:
    return "price" if key in PRICES else key.removeprefix(NOT)


class Shopper:
    """One conversation."""

    def __init__(self, policy: Policy, other_words: Sequence[str], rng: random.Random) -> None:
        self.policy, self.finder, self.other_words, self.rng = (
            policy,
            policy.finder,
            other_words,
            rng,
        )
        self.state = Conversation()
        self.speech = Speech(self.finder, self.state, _stand_in_similarity, rng)
        self.say, self.chance = self.speech.say, self.speech.chance

    def play(self) -> Iterator[Labelled]:
        """Yields the turns."""
        for _ in range(self.rng.randint(5, 12)):
            yield self._label(self._decorated(self._choose()))

    def _choose(self) -> Move:
        state = self.state
        if state.unanswered and state.screen and self.chance(0.75):
            return self.clarify()
        moves: dict[Callable[[], Move], float] = {self.greet: 0.4, self.leave: 0.8}
        moves[self.stray] = 1
        if not state.limits and not state.screen:
            moves |= {self.search: 9, self.greet: 1.2, self.photo: 0.4, self.ask: 0.3}
        else:
            refining = 3 if state.found_nothing else 1
            moves |= {self.search: 1.5, self.switch: 2, self.refine: 5 * refining, self.photo: 0.2}
            moves |= {self.drop: 0.7 * refining, self.more: 1}
        if state.screen:
            moves |= {self.ask: 6, self.describe: 1.6, self.buy: 1.6, self.views: 1, self.sort: 1}
            moves |= {self.similar: 2, self.goes_with: 1.2, self.relative: 1, self.compare: 0.9}
            moves |= {self.two: 2.5}
            if "ask-attribute" in state.intentions and not state.unanswered:
                moves[self.ask_again] = 3
        return self.rng.choices(list(moves), list(moves.values()))[0]()

    def _decorated(self, move: Move) -> Move:
        if not move.text:
            return move
        if not self.state.intentions and self.chance(0.25) and move.intentions <= SEARCHES:
            move.text = f"{self.say('hello')}{self.rng.choice(('', ',', '!'))} {move.text}"
            move.intentions.add("greeting")
        elif self.chance(0.3) and "greeting" not in move.intentions:
            move.text = f"{self.say('lead')} {move.text}"
        if self.chance(0.16) and "off-topic" not in move.intentions:
            item, joint = self._any_item(), self.rng.choice((",", ".", "", " -", "!"))
            values = {key: self.speech.value(item, key) or "old" for key in ("colour", "material")}
            parts = [move.text, self.say("chatter", values, word=self._word)]
            move.text = f"{joint} ".join(parts if self.chance(0.65) else parts[::-1])
        if self.chance(0.12) and "exit" not in move.intentions:
            move.text = f"{move.text.rstrip('?')} {self.say('tail')}"
        if self.chance(0.12):
            move.text += self.rng.choice(("?", ".", "!", "??", "...", "!!"))
        return move

    def _label(self, move: Move) -> Labelled:
        text, marks = typed(move.text, self.rng)
        spans = [mark._replace(key=mark.key.removeprefix(NOT)) for mark in marks]
        spans = [span for span in spans if span.key in TAGS and span.end > span.start]
        # The tagger errs on real text, so carryover is taught not to lean on it.
        heard = [span for span in spans if span.key == "looks" or self.chance(0.9)]
        found = candidates.gather(text, heard, self.state, self.finder, _stand_in_similarity)

        def stated(one: Candidate) -> bool:
            return any(m.key == one.slot.key and m.overlaps(one.start, one.end) for m in marks)

        replaced = {one.slot.key for one in found if one.kind == "new" and stated(one)}
        replaced = set() if move.adds else {key for key in replaced if not key.startswith(NOT)}
        if "near_price" in replaced:
            replaced |= set(PRICES)
        elif replaced & set(PRICES):
            replaced.add("near_price")
        rules: dict[str, Callable[[Candidate], bool]] = {
            "item": lambda one: one.slot.value in move.selected,
            "new": stated,
            "old": lambda one: move.keeps(one.slot) and one.slot.key not in replaced,
            "ask": lambda one: one.slot.value in move.asks,
            "modifier": lambda one: one.slot in move.modifiers,
        }
        carried = [rules[one.kind](one) for one in found]
        situation = candidates.situation(self.state, text, heard, move.photo)
        decided = candidates.decision(
            [name for name in INTENTIONS if name in move.intentions],
            found,
            carried,
        )
        plan = self.policy.act(self.state, decided, self.policy.embed("") if move.photo else None)
        intentions = [name in move.intentions for name in INTENTIONS]
        return Labelled(text, spans, situation, found, intentions, carried, plan)

    def _any_item(self) -> Item:
        """Types are drawn evenly half the time, so that rare ones are heard too."""
        types = self.finder.values["type"]
        if types and self.chance(0.5):
            return self._among(self.finder.rows("type", self.rng.choice(types)))
        return self.rng.choice(self.finder.items)

    def _among(self, rows: np.ndarray) -> Item:
        found = np.flatnonzero(rows)
        return self.finder.items[self.rng.choice(found) if len(found) else 0]

    def _same_type(self) -> Item:
        return self._among(search.within(self._old("type"), self.finder)[0])

    def _old(self, key: str) -> list[Slot]:
        return [slot for slot in self.state.limits if slot.key == key]

    def _old_type(self) -> str:
        return next((slot.value for slot in self._old("type")), "ones")

    def _wish(self, item: Item) -> dict[str, Gap]:
        return self.speech.wish(item, self.rng.choice((0, 0, 1, 1, 1, 2, 2, 3)))

    def greet(self) -> Move:
        return Move(self.say("greeting"), {"greeting"})

    def leave(self) -> Move:
        return Move(self.say("exit"), {"exit"})

    def stray(self) -> Move:
        return Move(self.say("off-topic", word=self._word), {"off-topic"})

    def _word(self) -> str:
        return self.rng.choice(self.other_words)

    def search(self) -> Move:
        again = bool(self._old("type")) and self.chance(0.4)
        item = self._same_type() if again else self._any_item()
        wish, section, modifiers = self._wish(item), "search", []
        if not self._old("type") and self.state.limits and self.chance(0.4):
            section = "search-within"
        elif self.chance(0.08):
            way = self.rng.choice(("cheapest", "cheapest", "dearest"))
            section, modifiers = f"superlative-{way}", [Slot("order", way)]
        elif self.chance(0.12) and (wish["before"] or wish["after"]):
            return Move(self.say("search-vague", wish), {"give-criteria"})
        # Naming the same type again refines the search, unless nothing else is said or was found.
        refines = not self.state.found_nothing and bool(
            wish["before"] or wish["after"] or modifiers
        )
        same = not self._old("type") or item.type.lower() == self._old_type()
        keeps = refines and same if self._old("type") else True
        text = self.say(section, wish)
        return Move(text, {"give-criteria"}, modifiers=modifiers, keeps=lambda slot: keeps)

    def switch(self) -> Move:
        item = self._any_item()
        kind = marked("type", self.speech.noun(item))
        families = [_family(slot.key) for slot in self.state.limits]
        families = [key for key in families if f"key-{key}" in GRAMMAR.sections]
        if self.chance(0.1):
            return Move(self.say("switch-keeping", type=kind), {"give-criteria"})
        if families and self.chance(0.2):
            key = self.rng.choice(families)
            text = self.say("switch-keeping-key", type=kind, key=self.speech.key(key))
            return Move(text, {"give-criteria"}, keeps=lambda slot: _family(slot.key) == key)
        text = self.say("switch", self._wish(item), old=self._old_type())
        return Move(text, {"give-criteria"}, keeps=lambda slot: False)

    def refine(self) -> Move:
        item = self._same_type()
        if self.chance(0.28):
            price = self.speech.price(item)
            text = self.say("refine-price", self.speech.money(item), price=price)
            return Move(text, {"give-criteria"})
        if self._old("colour") and self.chance(0.1):
            colour = marked("colour", self.speech.value(item, "colour"))
            return Move(self.say("refine-also", bare=colour), {"give-criteria"}, adds=True)
        return Move(self.say("refine", self.speech.change(item)), {"give-criteria"})

    def drop(self) -> Move:
        slots = [s for s in self.state.limits if f"key-{_family(s.key)}" in GRAMMAR.sections]
        if not slots:
            return self.refine()
        slot = self.rng.choice(slots)
        key = _family(slot.key)
        section = "drop-value" if slot.key in LIMITS and self.chance(0.3) else "drop"
        text = self.say(section, key=self.speech.key(key), old=slot.value)
        if self.chance(0.3):
            text += f", {self.say('refine', self.speech.change(self._same_type()))}"
        return Move(text, {"give-criteria"}, keeps=lambda slot: _family(slot.key) != key)

    def more(self) -> Move:
        return Move(self.say("more", old=self._old_type()), {"show-more"})

    def sort(self) -> Move:
        way = self.rng.choice(("cheapest", "cheapest", "dearest"))
        return Move(self.say(f"sort-{way}"), {"sort-results"}, modifiers=[Slot("order", way)])

    def relative(self) -> Move:
        ref, meant = self.speech.reference()
        if meant and self.chance(0.3):
            key = self.rng.choice(("colour", "brand", "material", "pattern"))
            kind = marked("type", self.speech.noun(self._any_item()))
            text = self.say("same-as", ref=ref, key=self.speech.key(key), type=kind)
            keeps = kind not in text
            return Move(text, {"give-criteria"}, meant, (), [Slot("same", key)], lambda _: keeps)
        way = "lower" if self.chance(0.8) else "higher"
        if meant and way == "lower" and self.chance(0.35):
            text = self.say("lower-than", ref=ref)
        else:
            text, meant = self.say(way), list(self.state.focus[:1])
        return Move(text, {"give-criteria"}, meant, modifiers=[Slot("price", way)])

    def _about(self, section: str, intention: str, several: bool = False, **gaps: Gap) -> Move:
        """A move about some items. With one item in focus, the words may leave it out."""
        if f"{section}-it" in GRAMMAR.sections and self.chance(0.25 if self.state.focus else 0.04):
            alone = self.state.screen if len(self.state.screen) == 1 else ()
            return Move(self.say(f"{section}-it", gaps), {intention}, self.state.focus or alone)
        ref, meant = self.speech.reference(several)
        return Move(self.say(section, gaps, ref=ref), {intention}, meant)

    def describe(self) -> Move:
        return self._about("describe", "give-description")

    def buy(self) -> Move:
        return self._about("buy", "buy", self.chance(0.4))

    def views(self) -> Move:
        return self._about("views", "show-orientation")

    def similar(self) -> Move:
        change = self.speech.change(self._same_type())
        if self.chance(0.45):
            return self._about("similar-changed", "show-similar", False, **change)
        if self.chance(0.15):
            move = self._about("similar", "show-similar", change="but cheaper")
            move.modifiers = [Slot("price", "lower")]
            return move
        return self._about("similar", "show-similar", change=self._but(change))

    def _but(self, change: dict[str, Gap]) -> str:
        price = self.speech.price(self._same_type())
        forms = (f"but {change['bare']}", f"but {change['any']}", change["any"], f"but {price}")
        return str(self.rng.choice(forms)) if self.chance(0.4) else ""

    def photo(self) -> Move:
        item = self._any_item()
        kind, change = marked("type", self.speech.noun(item)), self._but(self.speech.change(item))
        text = self.say("similar-photo", type=kind, change=change) if self.chance(0.7) else ""
        return Move(text, {"show-similar"}, keeps=lambda slot: False, photo=True)

    def goes_with(self) -> Move:
        section = "goes-with-type" if self.chance(0.5) else "goes-with"
        wish = self.speech.wish(self._any_item(), self.rng.choice((0, 0, 1)), 0.1)
        move = self._about(section, "goes-with", False, **wish)
        move.keeps = lambda slot: slot.key == "gender"
        return move

    def _question(self, key: str) -> tuple[str, dict[str, Gap]]:
        """A section that asks for an attribute, and its gaps but the reference."""
        own = "occasion" if key == "usage" else key
        named = self.speech.key("ask-price" if key == "price" else own)
        values = [self.speech.value(self._any_item(), key, 0.6) or "new" for _ in range(2)]
        gaps: dict[str, Gap] = {"keys": named, "value": values[0], "other": values[1]}
        special = f"ask-{own}" in GRAMMAR.sections and (key == "other" or self.chance(0.65))
        return f"ask-{own}" if special else "ask", gaps

    def _asked_key(self) -> str:
        keys = candidates.askable(self.finder)
        weights = {"price": 9, "material": 5, "brand": 4, "colour": 2, "size": 2, "other": 1.5}
        weights |= {"occasion": 2, "usage": 2}
        return self.rng.choices(keys, [weights.get(key, 0.7) for key in keys])[0]

    def ask(self) -> Move:
        key, second = self._asked_key(), self._asked_key()
        section, gaps = self._question(key)
        two = second not in (key, "other") and self.chance(0.25)
        other_section, other_gaps = self._question(second)
        together = two and section == "ask" and self.chance(0.7)
        if together:
            gaps["keys"] = (
                f"{gaps['keys']} {self.rng.choice(('and', '&', ','))} {other_gaps['keys']}"
            )
        move = self._about(section, "ask-attribute", True, **gaps)
        if len(self.state.screen) > 1 and not two and key != "other" and self.chance(0.04):
            ref, move.selected = self.speech.pair()
            move.text = self.say("ask-same", gaps, ref=ref)
        if two and not together:
            pronoun = self.rng.choice(("it", "it", "that", "they"))
            move.text += f" {self.say('and')} {self.say(other_section, other_gaps, ref=pronoun)}"
        move.asks = [key, second] if two else [key]
        return move

    def ask_again(self) -> Move:
        ref, meant = self.speech.reference(True, pronoun=False)
        return Move(self.say("ask-again", ref=ref), {"ask-attribute"}, meant, self.state.asks)

    def compare(self) -> Move:
        state, speech = self.state, self.speech
        way = self.rng.choice(("cheapest", "cheapest", "dearest"))
        among = state.focus if len(state.focus) == 2 else state.screen
        text, meant = self.say(f"compare-{way}", noun=self._old_type()), speech.by_price(among, way)
        meant = list(among) if len(among) == 2 else meant
        if len(state.screen) > 1 and self.chance(0.4):  # Both prices are the answer.
            places = self.rng.sample(range(len(state.screen)), 2)
            if len(state.focus) == 1 and state.focus[0] in state.screen and self.chance(0.5):
                places = list(dict.fromkeys([state.screen.index(state.focus[0]), *places]))[:2]
            (first, one), (second, other) = map(speech.single, places)
            text, meant = self.say("compare-two", first=first, second=second), [one, other]
        return Move(text, {"ask-attribute"}, meant or among, ["price"])

    def clarify(self) -> Move:
        ref, meant = self.speech.reference(pronoun=False)
        if self.chance(0.3):
            ref = re.sub(r"^(the|that) (one |pair )?", "", ref)
        return Move(
            self.say("clarify", ref=ref), set(self.state.intentions), meant, self.state.asks
        )

    def two(self) -> Move:
        """Two moves in a turn. A second one about an item is about the first one's."""
        firsts = (self.ask, self.ask, self.buy, self.buy, self.views, self.refine, self.switch)
        first = self.rng.choice(firsts)()
        if first.intentions == {"give-criteria"}:
            second = self.sort()
            second.keeps = first.keeps
        elif len(first.selected) == 1 and self.chance(0.5):
            key, change = self._asked_key(), self.speech.change(self._same_type())
            section, gaps = self._question(key)
            choices = {
                "ask-attribute": section,
                "show-orientation": "views",
                "show-similar": self.rng.choice(("similar", "similar-changed")),
                "goes-with": "goes-with",
            }
            intention = self.rng.choice([name for name in choices if name not in first.intentions])
            text = self.say(choices[intention], gaps | change, ref="it", change="")
            second = Move(text, {intention}, asks=[key] * (intention == "ask-attribute"))
            if intention == "goes-with":
                second.keeps = lambda slot: slot.key == "gender"
        elif "buy" in first.intentions:
            second = self.rng.choice((self.leave, self.leave, self.switch))()
        else:
            second = self.rng.choice((self.more, self.refine, self.switch, self.sort))()
        parts = [first.text.rstrip("?"), second.text]
        if second.intentions <= {"show-more", "give-criteria"} and self.chance(0.2):
            parts.reverse()
        second.text = f" {self.say('and')} ".join(parts)
        second.intentions |= first.intentions
        second.selected, second.asks = first.selected, [*first.asks, *second.asks]
        return second
