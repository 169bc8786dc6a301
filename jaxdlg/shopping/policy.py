"""From carryover's decision to the lists to show and the sentences to write.

Each sentence is an act with the only facts that it may state, so the decoder cannot reach a
value of another product.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jaxdlg.data.simulator.grammar import Grammar
from jaxdlg.record import Item, Slot
from jaxdlg.shopping import search
from jaxdlg.shopping.finder import Finder, text_of
from jaxdlg.shopping.mentions import NOT, PRICES
from jaxdlg.shopping.state import LIST_LENGTH, SEARCHES, Conversation, Decision

TEMPLATES = {act: line for act, (line,) in Grammar("replies.txt", __file__).sections.items()}
"""What the decoder is taught to say for each act."""

ABOUT_AN_ITEM = frozenset(("ask-attribute", "give-description", "buy", "show-orientation"))
ANCHORED = frozenset(("show-similar", "goes-with"))
_MOST_FACTS = 18


class Sentence(NamedTuple):
    """An act, and what it may copy, by relation."""

    act: str
    facts: dict[str, str]


@dataclass
class Plan:
    """A reply before it is put into words."""

    sentences: list[Sentence] = field(default_factory=list)
    items: tuple[str, ...] = ()
    facts: list[dict[str, str | None]] = field(default_factory=list)
    views: list[str] = field(default_factory=list)
    similarities: dict[str, float] = field(default_factory=dict)

    def say(self, act: str, **facts: str) -> None:
        stated = {role: value for role, value in facts.items() if f"<{role}>" in TEMPLATES[act]}
        self.sentences.append(Sentence(act, stated))


@dataclass(frozen=True)
class Policy:
    """Acts on decisions. `looks` has a row a product, in the space of `embed`'s phrases."""

    finder: Finder
    looks: np.ndarray
    embed: Callable[[str], np.ndarray]

    def item(self, name: str) -> Item:
        return self.finder.items[self.finder.row[name]]

    def act(self, state: Conversation, decided: Decision, photo: np.ndarray | None = None) -> Plan:
        """Plans the reply and moves the conversation on."""
        plan, wanted = Plan(), set(decided.intentions)
        meant = [self.item(name) for name in decided.selected]
        needy = wanted & ABOUT_AN_ITEM
        if photo is None:
            needy |= wanted & ANCHORED
        unclear = bool(needy) and not meant
        doable = wanted - needy if unclear else wanted
        lists = photo is not None or bool(doable & {*SEARCHES, "sort-results"})
        if wanted == {"greeting"} and not lists:
            plan.say("greeting")
        for item in meant:
            numbered = item.id in state.screen and not lists
            number = f" (no. {state.screen.index(item.id) + 1})" if numbered else ""
            self._answer(plan, item, f"{item.title or item.id}{number}", wanted, decided.asks)
        if photo is not None or doable & SEARCHES:
            self._search(plan, state, decided, meant, photo)
        elif "sort-results" in wanted:
            self._sort(plan, state, decided.modifiers)
        if unclear:
            plan.say("which" if state.screen else "no-screen")
            if needy & SEARCHES:
                state.limits = decided.limits
        elif "exit" in wanted and not lists:
            plan.say("exit")
        if not plan.sentences:
            plan.say("off-topic")
        if plan.items:
            state.show(plan.items)
        if meant:
            state.point_at(decided.selected)
        if meant and plan.items:
            state.point_at(())
        if wanted - {"off-topic", "greeting"}:
            state.intentions, state.asks = decided.intentions, decided.asks
            state.unanswered, state.tied = unclear, decided.tied
        return plan

    def _answer(
        self, plan: Plan, item: Item, name: str, wanted: set[str], asks: Sequence[str]
    ) -> None:
        keys = list(asks) if "ask-attribute" in wanted else []
        for intention, act in (("give-description", "description"), ("buy", "buy")):
            if intention in wanted:
                plan.say(act, item=name)
                told = ("price",) if act == "buy" else ("price", "material")
                keys += [key for key in told if text_of(item, key) and key not in keys]
        for key in keys[: _MOST_FACTS - len(plan.facts)]:
            value = text_of(item, key)
            plan.facts.append({"item": item.id, "key": key, "value": value or None})
            if value and key == "price":
                if "highest_price" in item.attributes:
                    value += f" to {item.attributes['highest_price']}"
                value = f"{value} {item.attributes.get('currency', '')}".strip()
            act = "other" if key == "other" else "fact" if value else "no-fact"
            plan.say(act, item=name, attribute=key.replace("_", " "), value=value)
        if "show-orientation" in wanted:
            plan.say("views" if item.images[1:] else "no-views", item=name)
            plan.views += [item.id] * bool(item.images[1:])

    def _limits(self, state: Conversation, decided: Decision, meant: Sequence[Item]) -> list[Slot]:
        """The carried slots, with what is said relative to an item made absolute."""
        limits, wanted = list(decided.limits), decided.intentions
        derived: list[Slot] = []
        if meant and "show-similar" in wanted:
            row = self.finder.row[meant[0].id]
            new = [slot for slot in limits if slot not in state.limits]
            if not search.within([s for s in state.limits if s.key == "type"], self.finder)[0][row]:
                limits = new  # The item is from an earlier search.
            if meant[0].type and all(slot.key != "type" for slot in new):
                derived.append(Slot("type", meant[0].type.lower()))
        for modifier in decided.modifiers:
            value = text_of(meant[0], modifier.value).partition(";")[0].lower() if meant else ""
            if modifier.key == "same" and value:
                derived.append(Slot(modifier.value, value))
            elif modifier.key == "price":
                others = meant or [self.item(name) for name in state.screen]
                derived += search.beyond(modifier.value, others)
        replaced = {slot.key for slot in derived}
        limits = [slot for slot in limits if slot.key not in replaced] + derived
        new = [slot for slot in limits if slot not in state.limits]
        return [slot for slot in limits if slot in new or not self._contradicted(slot, new)]

    def _contradicted(self, old: Slot, new: Sequence[Slot]) -> bool:
        """Whether an old limit cannot stand beside the new ones."""
        if old.key in PRICES:
            prices = [slot for slot in new if slot.key in PRICES]
            return bool(prices) and not search.within([old, *prices], self.finder)[0].any()
        return any(s.value == old.value and NOT in (s.key[:4], old.key[:4]) for s in new)

    def _search(
        self,
        plan: Plan,
        state: Conversation,
        decided: Decision,
        meant: Sequence[Item],
        photo: np.ndarray | None,
    ) -> None:
        finder, wanted = self.finder, decided.intentions
        limits = self._limits(state, decided, meant)
        anchor = meant[0] if meant and ANCHORED & set(wanted) else None
        more = "show-more" in wanted and set(limits) == set(state.limits) and photo is None
        rows, applied = search.within(limits, finder)
        some_fit = rows.any()
        act = "closest" if any(slot.key == "looks" for slot in limits) else "list"
        if more:
            act = "more"
            rows[[finder.row[name] for name in state.seen]] = False
        else:
            state.seen = ()
            if {s for s in limits if s.key == "type"} != {
                s for s in state.limits if s.key == "type"
            }:
                state.like = None
        if anchor or photo is not None:
            act = "goes-with" if "goes-with" in wanted else "similar"
            state.like = photo
        if anchor:
            rows[finder.row[anchor.id]] = False
            state.like = np.array(self.looks[finder.row[anchor.id]])
            if act == "goes-with" and all(slot.key != "type" for slot in limits):
                rows &= ~finder.rows("type", anchor.type)
        self._rank(plan, rows, limits, anchor, state.like, decided.modifiers)
        # A value that no product has would empty every later search too.
        possible = [slot for slot in limits if search.within([slot], finder)[0].any()]
        if any(s.key == "type" for s in possible) or all(s.key != "type" for s in limits):
            state.limits = tuple(possible[-12:])
        state.found_nothing = not plan.items
        if not plan.items:
            act = "no-more" if some_fit else "nothing"
        plan.say(act, wish=search.described(applied))

    def _rank(
        self,
        plan: Plan,
        rows: np.ndarray,
        limits: Sequence[Slot],
        anchor: Item | None,
        like: np.ndarray | None,
        modifiers: Sequence[Slot],
    ) -> None:
        """The memory query: a phrase's or a picture's looks, against every product's."""
        query = [] if like is None else [like]
        if any(slot.key == "looks" for slot in limits) and rows.any():
            phrase = [s.value for key in ("looks", "type") for s in limits if s.key == key]
            query.append(self.embed(" ".join(phrase)))
        scores = search.word_scores(limits, anchor, self.finder)
        cosines = self.looks @ np.mean(query, axis=0) if query else None
        scores += 0 if cosines is None else cosines
        best = search.first(rows, self._by_price(modifiers, scores), LIST_LENGTH)
        plan.items = tuple(self.finder.items[row].id for row in best)
        if cosines is not None:
            plan.similarities = dict(zip(plan.items, cosines[best].tolist(), strict=True))

    def _by_price(self, modifiers: Sequence[Slot], otherwise: np.ndarray) -> np.ndarray:
        for way, sign in (("cheapest", -1), ("dearest", 1)):
            if Slot("order", way) in modifiers:
                return np.nan_to_num(sign * self.finder.prices, nan=-np.inf)
        return otherwise

    def _sort(self, plan: Plan, state: Conversation, modifiers: Sequence[Slot]) -> None:
        rows = [self.finder.row[name] for name in state.screen]
        if not rows:
            return
        if np.isnan(self.finder.prices[rows]).all():
            plan.say("no-prices")
            return
        way = "dearest" if Slot("order", "dearest") in modifiers else "cheapest"
        scores = self._by_price([Slot("order", way)], self.finder.prices)[rows]
        plan.items = tuple(state.screen[at] for at in np.argsort(-scores, kind="stable"))
        plan.say("sorted", order=way)
