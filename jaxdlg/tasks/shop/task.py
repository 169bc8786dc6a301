"""Trains the joined model on conversations simulated over a shop's catalogue."""

import dataclasses
import itertools
import random
from collections.abc import Iterator, Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from ml_collections import ConfigDict
from tqdm import tqdm

from jaxdlg.data.shop import Shop
from jaxdlg.errors import InputError
from jaxdlg.models.joined import Joined
from jaxdlg.models.layers import DType
from jaxdlg.record import Item
from jaxdlg.shopping.finder import Finder
from jaxdlg.shopping.mentions import TAGS
from jaxdlg.shopping.policy import TEMPLATES, Policy, Sentence
from jaxdlg.shopping.shopper import Labelled, Shopper
from jaxdlg.shopping.state import INTENTIONS
from jaxdlg.tasks.base import Evaluation, Params, Runner
from jaxdlg.tasks.joined.layout import Clause, Example, Examples, Pack
from jaxdlg.tasks.joined.task import JoinedTask
from jaxdlg.tasks.shop import turns

_MOST_PRODUCTS = 3000  # Conversations are simulated over this many at most.


class ShopTask(JoinedTask):
    """See `Task`."""

    best_metric = "turn_accuracy"
    splits = ("dev",)
    notice = "These conversations are simulated over the catalogue; real shoppers are harder."

    def __init__(self, config: ConfigDict, dtype: DType) -> None:
        if not config.data.dir:
            raise InputError("a shop is built by `jaxdlg shop FILE --workdir DIR`")
        words = {w for line in TEMPLATES.values() for w in line.split() if w[0] != "<"}
        shape = {"intentions": len(INTENTIONS), "tags": len(TAGS), "acts": len(TEMPLATES)}
        super().__init__(
            config.model, dtype, words, positions=turns.REPLY_LENGTH, grounded=False, **shape
        )
        shop = Shop(config.data.dir)
        self.fingerprint = shop.fingerprint
        rng = np.random.default_rng(config.seed)
        items = [shop.items[row] for row in rng.permutation(len(shop.items))[:_MOST_PRODUCTS]]
        vocabulary = sorted(self.wording.tokenizer.get_vocab().items(), key=lambda pair: pair[1])
        words_by_use = [word for word, _ in vocabulary if word.isascii() and word.isalpha()]
        items = [_varied(item, words_by_use, rng) for item in items]
        # Lists need only vary here, so random vectors stand in for pictures and phrases.
        looks = rng.normal(size=(len(items), 8)).astype(np.float32)
        finder = Finder(items, self.wording.is_word, self.wording.name)
        self._policy = Policy(finder, looks, lambda phrase: looks[len(phrase) % len(looks)])
        self._other_words = words_by_use[:10_000]
        self.train = self._simulate(f"{config.seed} train", config.data.turns)
        self.dev = self._simulate(f"{config.seed} dev", config.data.turns // 40 + 1)

    def _simulate(self, seed: str, count: int) -> Examples:
        rng = random.Random(seed)

        def endless() -> Iterator[Labelled]:
            while True:
                yield from Shopper(self._policy, self._other_words, rng).play()

        played = itertools.islice(endless(), count)
        progress = tqdm(played, "simulating", count, leave=False, delay=3, disable=None)
        # A sentence depends on its act alone, so the acts are taught in turn, rare ones too.
        examples = map(self._example, progress, itertools.cycle(map(_taught, TEMPLATES)))
        return Examples(turns.shop_layout(self.wording), list(examples))

    def _example(self, turn: Labelled, clause: Clause) -> Example:
        utterance = turns.Utterance(turn.text, self.wording)
        return Example(
            utterance.tagged(turn.spans),
            utterance.view(turn.candidates, turn.situation),
            np.array(turn.intentions, np.int8),
            np.array(turn.carried, np.int8),
            [clause],
        )

    def _right(self, params: Params, pack: Pack) -> dict[str, Array]:
        return self.model.apply({"params": params}, pack, method=_right)  # type: ignore[return-value]

    def evaluate(self, params: Params, split: str, runner: Runner, full: bool) -> Evaluation:
        """The share of turns for which each stage, given the right input, is wholly right."""
        right = runner.predict(self._right, params, self.dev)
        right["turn"] = np.all(list(right.values()), axis=0)
        metrics = {f"{name}_accuracy": float(np.mean(each)) for name, each in right.items()}
        labels = np.array([example.intentions for example in self.dev.examples])
        commonest = np.unique(labels, axis=0, return_counts=True)[1].max()
        return Evaluation(metrics | {"intention_accuracy_rule": commonest / len(labels)})


def _varied(item: Item, words: Sequence[str], rng: np.random.Generator) -> Item:
    """Some products get a made-up name or brand, as products that are added later will have."""

    def made_up() -> str:
        first, second = (words[at] for at in rng.integers(len(words) // 4, len(words), 2))
        return (first, f"{first} {second}", first[:4] + second[-4:])[rng.integers(3)]

    brand = {"brand": made_up()} if rng.random() < 0.15 else {}
    title = f"{item.title} {made_up()}" if rng.random() < 0.5 else item.title
    return dataclasses.replace(item, title=title, attributes={**item.attributes, **brand})


def _taught(act: str) -> Clause:
    words = TEMPLATES[act].split()
    roles = [word[1:-1] for word in words if word[0] == "<"]
    target = [roles.index(word[1:-1]) if word[0] == "<" else word for word in words]
    return turns.clause(Sentence(act, dict.fromkeys(roles, "")))._replace(target=target)


def _right(model: Joined, pack: Pack) -> dict[str, Array]:
    tokens, scene, clauses, labels = pack
    states, tags = model.read(tokens)
    intentions, grounds = model.carry(tokens, states, scene)
    replies = labels.replies
    written = model.decoder(replies, model.decoder.source(clauses, None)).argmax(-1)
    writer = jnp.where(replies.owner >= 0, clauses.example[replies.owner], -1)

    def faultless(wrong: Array, owner: Array) -> Array:
        return ~jnp.any(wrong & (jnp.arange(len(intentions))[:, None] == owner), axis=-1)

    return {
        "tag": faultless(tags.argmax(-1) != labels.tags, tokens.owner),
        "intention": jnp.all((intentions > 0) == labels.intentions, axis=-1),
        "carryover": faultless((grounds.carried > 0) != labels.carried, scene.candidates.owner),
        "reply": faultless(written != replies.targets, writer),
    }
