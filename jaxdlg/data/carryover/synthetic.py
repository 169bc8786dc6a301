"""The paper's synthetic pipeline (4.1.2): a type, three attribute values, retrieval, a phrase.

Departures: retrieval is among the type's products whose catalogue entry does not contradict the
value; there are also references by position, title, comparison and negation; and each screen
follows a few turns that set slots.
"""

import dataclasses
import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from jaxdlg.backbones.dual_base import DualBase
from jaxdlg.data.carryover.corpus import CarryCorpus, SlotMap, held_out
from jaxdlg.data.carryover.references import ORDINALS
from jaxdlg.errors import InputError
from jaxdlg.record import Dialog, Item, Slot, Turn

ATTRIBUTES = ("colour", "pattern", "material", "style", "shape")
MOST_TYPES, MOST_VALUES, SHOWN = 24, 10, 3
PHRASES = {
    "search": ("show me {}", "i am looking for {}", "do you sell {}", "find {} for me"),
    "switch": ("now show me {}", "forget that, i need {}", "something else: {}"),
    "refine": ("what about {}", "make it {}", "only {} please", "do you have that in {}"),
    "attribute": ("the {value} one", "i want the {value} {noun}", "the one in {value}"),
    "position": ("the {place} one", "i'll take the {place}", "number {number}"),
    "title": ("the {word} one", "the one called {word}", "i like the {word} {noun}"),
    "cheapest": ("the cheapest one", "the least expensive {noun}"),
    "dearest": ("the most expensive one", "the priciest"),
    "likeness": ("like the {place} one but {value}",),
    "negation": (
        "not the {value} one, and not the {other}",
        "the one that is not {value} or {other}",
    ),
    "several": ("all but the {value} one", "the ones that aren't {value}"),
    "none": ("none of these", "neither, thanks", "the {absent} one"),
}
_KINDS = [*["attribute"] * 5, *list(PHRASES)[4:]]
Shelves = dict[tuple[str, str], dict[str, list[Item]]]  # By type and attribute, then by value.


def simulate(
    items: Sequence[Item], encoder: DualBase, dialogs: int, top_k: int, seed: int
) -> CarryCorpus:
    """Makes `dialogs` for training, and a fifth as many for dev and test from other products."""
    pictured = [item for item in items if item.images and item.type]
    common = dict(Counter(item.type for item in pictured).most_common(MOST_TYPES))
    pictured = [item for item in pictured if item.type in common]
    found = zip(pictured, encoder.pictures([item.images[0] for item in pictured]), strict=True)
    looks = {item.id: views[0].copy() for item, views in found if isinstance(views, np.ndarray)}
    pictured = [item for item in pictured if item.id in looks]
    nouns = {kind: _noun(kind, [i.title for i in pictured if i.type == kind]) for kind in common}
    ids = [item.id for item in pictured]
    parts: dict[str, list[Item]] = {"train": [], "dev": [], "test": []}
    for item, test, other in zip(pictured, held_out(ids, 0.2), held_out(ids, 0.4), strict=True):
        parts["test" if test else "dev" if other else "train"].append(item)
    splits = {}
    for split, products in parts.items():
        shelves = _retrieve(products, looks, nouns, encoder, top_k)
        if not shelves:
            raise InputError(
                f"the catalogue is too small to make screens from: each fifth of it needs pictured"
                f" products of one type with {SHOWN} values of one of {', '.join(ATTRIBUTES)}"
            )
        rng = random.Random(f"{seed} {split}")
        count = dialogs if split == "train" else max(1, dialogs // 5)
        splits[split] = [_dialog(f"{split}-{n}", shelves, rng) for n in range(count)]
    notice = (
        "The dialogs are simulated from a catalogue. Do not compare their figures with a paper's."
    )
    return CarryCorpus(splits, SlotMap(), notice)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]{3,}", text.lower())


def _noun(kind: str, titles: Sequence[str]) -> str:
    """What titles call a type whose own name may be a code, such as `finering`."""
    said = Counter(w for title in titles for w in _words(title) if w.rstrip("s") in kind.lower())
    return max(
        said, key=lambda word: said[word] * len(word), default=kind.lower().replace("_", " ")
    )


def _retrieve(
    products: Sequence[Item],
    looks: dict[str, np.ndarray],
    nouns: dict[str, str],
    encoder: DualBase,
    top_k: int,
) -> Shelves:
    """For each slot, such as "red bag", the `top_k` pictures with the highest inner product."""
    shelves: Shelves = defaultdict(dict)
    for kind, noun in nouns.items():
        stock = [item for item in products if item.type == kind]
        for attribute in ATTRIBUTES:
            given = [item.attributes.get(attribute, "").lower() for item in stock]
            values = Counter(value for value in given if value.isalpha()).most_common(MOST_VALUES)
            if len(values) < SHOWN:
                continue
            slots = encoder.texts([f"{value} {noun}" for value, _ in values])
            for (value, _), slot in zip(values, slots, strict=True):
                able = [i for i, own in zip(stock, given, strict=True) if own in (value, "")]
                order = np.argsort([-slot @ looks[item.id] for item in able], kind="stable")
                shelves[noun, attribute][value] = [able[place] for place in order[:top_k]]
    return shelves


def _dialog(name: str, shelves: Shelves, rng: random.Random) -> Dialog:
    turns: list[Turn] = []
    state: dict[str, str] = {}

    def say(intention: str, **slots: str) -> None:
        state.update(slots)
        text = rng.choice(PHRASES[intention]).format(" ".join(slots.values()))
        turns.append(_user(text, intention, slots, state))
        turns.append(Turn("system", "Anything else?", intentions=("ask",)))

    for intention in ("search", "switch")[: rng.choice((1, 1, 2))]:
        noun, attribute = rng.choice(sorted(shelves))
        state.clear()
        say(intention, type=noun)
        if intention == "search" and rng.random() < 0.7:
            for _ in range(rng.choice((1, 2))):
                say("refine", **{attribute: rng.choice(sorted(shelves[noun, attribute]))})
    values = rng.sample(sorted(shelves[noun, attribute]), SHOWN)
    shown = [rng.choice(shelves[noun, attribute][value]) for value in values]
    if len({item.id for item in shown}) < SHOWN:  # An unlabelled product was retrieved twice.
        return Dialog(name, tuple(turns[:-1]))
    kind, text, meant, value = _refer(shown, values, noun, rng)
    # Titles often state the attribute, so half of the screens leave the pictures to speak.
    if kind != "title" and rng.random() < 0.5:
        shown = [dataclasses.replace(item, title="", type="", attributes={}) for item in shown]
    turns[-1] = Turn("system", "Here are a few.", items=tuple(shown), intentions=("offer",))
    slots = {attribute: value} if value else {}
    last = _user(text, "select", slots, state | slots)
    turns.append(dataclasses.replace(last, selected=tuple(shown[place].id for place in meant)))
    return Dialog(f"{kind}/{name}", tuple(turns))


def _refer(
    shown: Sequence[Item], values: Sequence[str], noun: str, rng: random.Random
) -> tuple[str, str, list[int], str]:
    """The kind of reference, its words, the places meant, and the value that it asks for."""
    kind = rng.choice(_KINDS)
    target, second, third = rng.sample(range(SHOWN), SHOWN)
    elsewhere = {*_words(shown[second].title), *_words(shown[third].title), *values}
    own = [word for word in _words(shown[target].title) if word not in elsewhere]
    prices = [item.price or 0 for item in shown]
    priced = all(prices) and len(set(prices)) == SHOWN
    if (kind == "title" and not own) or (kind in ("cheapest", "dearest") and not priced):
        kind = "attribute"
    meant = {
        "cheapest": [prices.index(min(prices))],
        "dearest": [prices.index(max(prices))],
        "several": sorted([target, third]),
        "none": [],
    }.get(kind, [target])
    text = rng.choice(PHRASES[kind]).format(
        noun=noun,
        value=values[second if kind in ("negation", "several") else target],
        other=values[third],
        place=ORDINALS[second if kind == "likeness" else target],
        number=target + 1,
        word=own and own[0],
        absent=ORDINALS[SHOWN + target],
    )
    return kind, text, meant, values[target] if kind in ("attribute", "likeness") else ""


def _user(text: str, intention: str, slots: dict[str, str], state: dict[str, str]) -> Turn:
    said, carried = (tuple(Slot(*pair) for pair in pairs.items()) for pairs in (slots, state))
    return Turn("user", text, slots=said, intentions=(intention,), carried=carried)
