"""UniTranSeR on raw text and pictures."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from jaxdlg.data import raw
from jaxdlg.data.cutting import Options
from jaxdlg.data.vocabulary import Vocabulary
from jaxdlg.errors import InputError
from jaxdlg.models.inputs import Entities
from jaxdlg.models.search import Search
from jaxdlg.record import Dialog, Item, Route, Triple, Turn
from jaxdlg.tasks.unitranser import layout
from jaxdlg.tasks.unitranser.batches import Questions
from jaxdlg.tasks.unitranser.settings import from_config, loss_weights, training_examples
from jaxdlg.torch.exported import Exported
from jaxdlg.torch.losses import total_loss
from jaxdlg.torch.tensors import fresh_draw, lay_out, to_tensors
from jaxdlg.torch.unitranser.catalog import Catalog
from jaxdlg.torch.unitranser.network import UniTranSeR
from jaxdlg.torch.unitranser.pictures import PictureEncoder

_BATCH, _PRODUCTS = 256, 1024  # Dialogs and products at a time.
_NEGATIVE_POOL = 32  # Products of the catalogue that a training batch may draw negatives from.
_NOT_OF_THE_NETWORK = ("mask_", "replace_", "catalog_", "loss_")


class Reply(NamedTuple):
    """The system's next turn."""

    text: str
    intention: str | None  # The user's. None where reasoning was ablated.
    items: list[str]  # The catalogue's best ids, if the intention calls for pictures.


class _Read(NamedTuple):
    """`Understanding`, a row a dialog."""

    intention: Tensor
    route: Tensor
    condition: Tensor
    picture_query: Tensor


class Responder(Exported):
    """Generates replies, recommends products, and gives the loss of whole dialogs.

    A dialog is what `raw.Reader.dialog` takes. Its `images` are paths, PIL images or products' ids.
    """

    title = "UniTranSeR"
    summary = """
        A task-oriented dialog model that reads words, pictures and facts, replies in words, and
        recommends products. It follows Ma et al., "UniTranSeR" (ACL 2022). A turn's `images` are
        paths, PIL images or products' ids.
    """
    usage = """
        # Your own products. With "images": ["tote.jpg"] their pictures count too.
        model.set_catalog([
            {"id": "b1", "type": "bag", "price": 40, "attributes": {"colour": "red"}},
            {"id": "b2", "type": "bag", "price": 25, "attributes": {"colour": "black"}},
        ])
        dialog = ["hello", "hello, how can i help?", "show me a red bag"]
        print(model.generate(dialog))
        print(model.recommend(dialog))  # (id, score), best first.

        # One step of fine-tuning, on every system turn.
        import torch

        optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
        answer = {"speaker": "system", "text": "here is one", "images": ["b1"], "negatives": ["b2"]}
        model.train()
        model([[*dialog, answer]]).backward()
        optimizer.step()
    """
    network: UniTranSeR

    def __init__(
        self, config: Mapping[str, Any], assets: Mapping[str, bytes], notice: str = ""
    ) -> None:
        super().__init__(config, assets, notice)
        shape, data, scoring = json.loads(assets["labels.json"]), self.config.data, self.config.eval
        self.intentions: list[str] = shape.pop("intentions")
        sizes = {k: v for k, v in config["model"].items() if not k.startswith(_NOT_OF_THE_NETWORK)}
        self.network = UniTranSeR(rounds=data.context, **shape, **sizes)
        self.vocabulary = Vocabulary(assets["tokenizer.json"].decode())
        self.search = from_config(Search, scoring, length=shape["positions"], seed=config["seed"])
        self._pictures = PictureEncoder(data.backbone, shape["features"])
        self.set_catalog([])

    @property
    def pretrained(self) -> Mapping[str, str]:
        """See `Exported`."""
        parts = {self.config.data.tokenizer: "the word pieces that the vocabulary is cut from"}
        if self._pictures.size > 1:
            parts[self.config.data.backbone] = "frozen; downloaded when a picture is first read"
        return parts

    def set_catalog(self, products: Sequence[Any], knowledge: Sequence[Any] = ()) -> None:
        """Sets the products that dialogs may show, and facts such as style tips. Not saved.

        A product has `id` and any of `title`, `type`, `price`, `images` and `attributes`. A fact
        has `head`, `relation` and `tail`.
        """
        reader = raw.Reader()
        self._catalog = Catalog(
            from_config(Options, self.config.data),
            self.vocabulary,
            self._pictures.size,
            reader.records(Item, products, "products"),
            reader.records(Triple, knowledge, "knowledge"),
            reader.pictures,
        )
        self._products: list[Entities] | None = None  # The catalogue's, once they are needed.

    def generate(self, dialog: Any, **search: Any) -> str:
        """The next reply. Takes `method` (greedy, beam, sample), `beams`, `temperature`, `seed`."""
        reader = raw.Reader()
        with self.inferring():
            return self._write(self._read([reader.dialog(dialog)], reader), 0, search)[0]

    def recommend(
        self, dialog: Any, among: Sequence[Any] | None = None, k: int = 10
    ) -> list[tuple[Any, float]]:
        """The best `k` with their scores: of the catalogue's ids, or of `among`.

        That may hold ids, products and pictures, which come back as they were given.
        """
        reader, k = raw.Reader(), raw.counted(k, "k")
        if among is None and not self._catalog.items:
            raise InputError("there is nothing to recommend: call set_catalog, or give `among`")
        given = list(self._catalog.by_id) if among is None else raw.listed(among, "among")
        with self.inferring():
            query = self._read([reader.dialog(dialog)], reader).picture_query
            if among is None:
                keys = self._catalog_keys()
            else:
                items = [self._candidate(one, reader, f"among[{i}]") for i, one in enumerate(given)]
                keys = self._keys(self._laid_out(items, reader.pictures))
            scores, rows = _best(query, keys, k)
        return [(given[row], score) for row, score in zip(rows[0], scores[0], strict=True)]

    def respond(self, dialogs: Sequence[Any], k: int = 10, **search: Any) -> list[Reply]:
        """The whole next turn of many dialogs at once, as jaxdlg's evaluation makes it."""
        reader, k, replies, keys = raw.Reader(), raw.counted(k, "k"), [], None
        records, items = reader.dialogs(dialogs), self._catalog.items
        with self.inferring():
            for start in range(0, len(records), _BATCH):
                read = self._read(records[start : start + _BATCH], reader)
                shows = (read.route == int(Route.MULTIMODAL)).tolist()
                if keys is None and any(shows):
                    keys = self._catalog_keys()
                best = [] if keys is None else _best(read.picture_query, keys, k)[1]
                for row, text in enumerate(self._write(read, start, search)):
                    name = self.intentions[read.intention[row]] if self.network.reasoning else None
                    ids = [items[index].id for index in best[row]] if shows[row] else []
                    replies.append(Reply(text, name, ids))
        return replies

    def forward(self, dialogs: Sequence[Any]) -> Float[Tensor, ""]:
        """Eq. 16's loss of all the dialogs' system turns. `intentions` label users' turns."""
        reader, items, settings = raw.Reader(), self._catalog.items, self.config.model
        pool = [items[index] for index in torch.randperm(len(items))[:_NEGATIVE_POOL]]
        records = reader.dialogs(dialogs)
        cuts, _ = self._catalog.cuts(records, self.intentions, reader.pictures, self._encode, pool)
        examples = training_examples(cuts, self.network.routes.tolist(), settings)
        draw = fresh_draw(len(cuts))
        batch = lay_out(examples, draw.batch, self.config.train.pack_size, draw, self.device)
        return total_loss(self.network(*batch), loss_weights(*settings.loss_weights))

    def _encode(self, sources: Mapping[str, Any]) -> Mapping[str, np.ndarray]:
        return self._pictures(sources, self.device)

    def _candidate(self, given: Any, reader: raw.Reader, place: str) -> Item:
        if isinstance(name := reader.name(given), str):
            if name in self._catalog.by_id:
                return self._catalog.by_id[name]
            return dataclasses.replace(self._catalog.find(name) or Item(name), images=(name,))
        return reader.record(Item, given, place)

    def _read(self, dialogs: Sequence[Dialog], reader: raw.Reader) -> _Read:
        unsaid = Turn("system", "?")  # An example is cut for each system turn.
        asked = [dataclasses.replace(dialog, turns=(*dialog.turns, unsaid)) for dialog in dialogs]
        cuts, ends = self._catalog.cuts(asked, self.intentions, reader.pictures, self._encode)
        ids, size = np.arange(len(ends)), self.config.train.pack_size
        questions = lay_out(Questions(cuts, ends - 1), ids, size, None, self.device)
        found = self.network.understand(questions.context)
        parts = found.intention_logits.argmax(-1), found.route, found.condition, found.picture_query
        return _Read(*(part.flatten(0, 1)[: len(ids)] for part in parts))

    def _write(self, read: _Read, first: int, search: Mapping[str, Any]) -> list[str]:
        settings = dataclasses.replace(self.search, **search)
        if settings.samples != 1 or not 0 < settings.length <= self.search.length:
            raise InputError(f"samples must be 1, and length from 1 to {self.search.length}")
        ids = first + torch.arange(len(read.condition), device=self.device)
        tokens = self.network.generate(read.condition, ids, settings)
        return [self.vocabulary.decode(row) for row in tokens.tolist()]

    def _laid_out(self, items: Sequence[Item], pictures: Mapping[str, Any]) -> Iterator[Entities]:
        for start in range(0, len(items), _PRODUCTS):
            some = items[start : start + _PRODUCTS]
            tables, _ = self._catalog.tables(some, (), pictures, self._encode)
            yield layout.products(tables, np.arange(len(some)) + 1, tables.main_picture[1:])

    def _keys(self, products: Iterable[Entities]) -> Float[Tensor, "items width"]:
        keys = (self.network.product_keys(to_tensors(some, self.device)) for some in products)
        return torch.cat([torch.zeros(0, self.config.model.width, device=self.device), *keys])

    def _catalog_keys(self) -> Float[Tensor, "items width"]:
        """Only the network's inputs are kept, since its weights may change between calls."""
        if self._products is None:
            self._products = list(self._laid_out(self._catalog.items, {}))
        return self._keys(self._products)


def _best(queries: Tensor, keys: Tensor, k: int) -> tuple[list[list[float]], list[list[int]]]:
    scores, rows = (queries @ keys.T * keys.shape[1] ** -0.5).topk(min(k, len(keys)))
    return scores.tolist(), rows.tolist()
