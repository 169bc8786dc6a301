"""A shop's assistant."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxdlg.data import raw
from jaxdlg.data.shop import CATALOG, Shop
from jaxdlg.errors import InputError
from jaxdlg.models.joined_inputs import Clauses, Scene, Tokens
from jaxdlg.models.search import Search
from jaxdlg.shopping.state import Conversation
from jaxdlg.tasks.joined.layout import Example
from jaxdlg.tasks.shop.clerk import Clerk, Photo, Reply
from jaxdlg.tasks.shop.lessons import Simulation
from jaxdlg.tasks.shop.replay import replay
from jaxdlg.tasks.shop.stages import Network, Stages
from jaxdlg.tasks.shop.turns import shop_layout
from jaxdlg.torch.dual import DualEncoder
from jaxdlg.torch.joined.model import JoinedModel
from jaxdlg.torch.tensors import stack, to_numpy


class Assistant(JoinedModel):
    """Holds conversations as `jaxdlg.Assistant` does. One thread at a time may call it.

    A dialog to learn from is what `raw.Reader.dialog` takes; see `summary` for its labels.
    """

    title = "A shop's assistant"
    summary = """
        jaxdlg's joined model, with its shop in `catalog/`. It reads words and photos, replies in
        words, recommends a list of products and selects those that the shopper means.

        It learns from simulated shoppers, or from your own conversations. In those, a user turn
        has its `intentions`, the ids `selected`, and as `carried` the limits that hold after it
        (`type`, `colour`, `max_price`, ...) and what it asks for (the key `ask`). A system turn's
        `images` are the ids of the list that was shown.
    """
    usage = """
        talk = model.conversation()
        reply = model.reply(talk, "show me something red")  # photo= takes a path or a PIL image.
        print(reply.text, reply.items)
        reply = model.reply(talk, "how much is the first one?")
        print(reply.text, reply.selected)

        # One step of fine-tuning, on a conversation of your own and on simulated ones.
        import torch

        first = model.shop.items[0].id
        price = {"key": "ask", "value": "price"}
        asked = {"text": "what's the damage?", "intentions": ["ask-attribute"], "carried": [price]}
        dialog = [{"speaker": "system", "images": [first]}, asked | {"selected": [first]}]
        optimizer = torch.optim.Adam(model.parameters(), lr=1e-5)
        model.train()
        (model([dialog]) + model.loss(model.simulate(16))).backward()
        optimizer.step()
    """
    folders = (CATALOG,)
    make_layout = shop_layout

    @property
    def pretrained(self) -> Mapping[str, str]:
        """See `Exported`."""
        use = "frozen; loaded for the first photo, or wish about looks"
        return {**super().pretrained, self.config.data.encoder: use}

    @functools.cached_property
    def shop(self) -> Shop:
        """The products, as `items`, and each one's `picture(id)`."""
        return Shop(self.home / CATALOG)

    def conversation(self) -> Conversation:
        """The state of a new shopper."""
        return Conversation()

    def reply(self, conversation: Conversation, text: str, photo: Photo | None = None) -> Reply:
        """Answers one turn, and moves the conversation on."""
        with self.inferring():
            return self._clerk.reply(conversation, text, photo)

    def reply_all(
        self, turns: Sequence[tuple[Conversation, str, Photo | None]]
    ) -> list[Reply | InputError]:
        """Answers a turn of each of several conversations together."""
        with self.inferring():
            return self._clerk.reply_all(turns)

    def simulate(self, turns: int, seed: int = 0) -> list[Example]:
        """Turns of the simulated shopper whom the assistant first learnt from, for `loss`."""
        return self._simulation.examples(f"{seed} more", raw.counted(turns, "turns"))

    def examples(self, dialogs: Sequence[Any]) -> list[Example]:
        """One for each user turn."""
        reader = raw.Reader()
        with self.inferring():
            return [
                example
                for number, dialog in enumerate(reader.dialogs(dialogs))
                for example in replay(dialog, self._clerk, f"dialogs[{number}]", reader.pictures)
            ]

    @functools.cached_property
    def _simulation(self) -> Simulation:
        return Simulation(self.shop.items, self.wording, self.config.seed)

    @functools.cached_property
    def _clerk(self) -> Clerk:
        stages = Stages(self.wording, Network(self._read, self._carry, self._write))
        return Clerk(self.shop, stages, lambda: self._encoder)

    @functools.cached_property
    def _encoder(self) -> DualEncoder:
        return DualEncoder(self.config.data.encoder, lambda: self.device)

    def _read(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
        states, tags = to_numpy(self.network.read(stack([tokens], self.device)))
        return states[0], tags[0]

    def _carry(
        self, tokens: Tokens, states: np.ndarray, scene: Scene
    ) -> tuple[np.ndarray, np.ndarray]:
        intentions, grounds = self.network.carry(*stack([(tokens, states, scene)], self.device))
        return to_numpy((intentions[0], grounds.carried[0]))

    def _write(self, clauses: Clauses, search: Search) -> np.ndarray:
        batch = stack([clauses], self.device)
        return to_numpy(self.network.generate(batch, None, batch.example, search)[0])
