"""Trains the joined model on conversations simulated over a shop's catalogue."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from ml_collections import ConfigDict

from jaxdlg.data.shop import Shop
from jaxdlg.errors import InputError
from jaxdlg.models.joined import Joined
from jaxdlg.models.layers import DType
from jaxdlg.shopping.mentions import TAGS
from jaxdlg.shopping.policy import TEMPLATES
from jaxdlg.shopping.state import INTENTIONS
from jaxdlg.tasks.base import Evaluation, Params, Runner
from jaxdlg.tasks.joined.layout import Examples, Pack
from jaxdlg.tasks.joined.task import JoinedTask
from jaxdlg.tasks.shop import turns
from jaxdlg.tasks.shop.lessons import Simulation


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
        play = Simulation(shop.items, self.wording, config.seed).examples
        layout, count = turns.shop_layout(self.wording), config.data.turns
        self.train = Examples(layout, play(f"{config.seed} train", count))
        self.dev = Examples(layout, play(f"{config.seed} dev", count // 40 + 1))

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
