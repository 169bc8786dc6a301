"""UniTranSeR: once on the same packs, and once from raw dialogs and picture files.

Twins are products with the same words and picture. Their scores differ by rounding alone, so
the counts `same_*` let one stand for another, and `identical_*` do not.
"""

import collections
import dataclasses
import functools
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
import torch
from ml_collections import ConfigDict

from benchmarks.parity.common import exported, largest_gap
from jaxdlg.backbones.slices import slice_features
from jaxdlg.data.corpus import Corpus
from jaxdlg.data.cuts import EXTRAS
from jaxdlg.data.knowledge import NameIndex, hashed
from jaxdlg.data.prepared import Prepared, Split, load_array
from jaxdlg.models import inputs
from jaxdlg.models.search import Search
from jaxdlg.record import Dialog, Item, Route
from jaxdlg.tasks.unitranser import layout
from jaxdlg.tasks.unitranser.batches import Question, Questions
from jaxdlg.tasks.unitranser.evaluation import RECOMMENDED
from jaxdlg.tasks.unitranser.task import UniTranSeRTask
from jaxdlg.torch.tensors import map_tree, to_numpy, to_tensors
from jaxdlg.training import packing, refusals
from jaxdlg.training import workdir as workdirs
from jaxdlg.training.batches import pad_packs

PACKS = 16


def _replies(tokens: Any, like: Any) -> inputs.Replies:
    """One pack's written replies as targets, so that every place's logits can be compared."""
    count, length = tokens.shape
    position, owner = np.tile(np.arange(length), count), np.arange(count).repeat(length)
    return inputs.Replies(tokens.reshape(-1), like(position), like(owner), None)


def _in_flax(model: Any, question: Question) -> dict[str, Any]:
    found = model.understand(question.context)
    tokens = model.generate(found.condition, question.ids, Search(length=model.positions))
    logits = model.decoder(_replies(tokens, jax.numpy.asarray), found.condition, True)
    return {
        "tokens": tokens,
        "route": found.route,
        "intentions": found.intention_logits,
        "query": found.picture_query,
        "scores": model.rank(found.picture_query, question.rankings),
        "words": logits.reshape(*tokens.shape, -1),
    }


def _in_torch(network: Any, question: Question, length: int) -> dict[str, Any]:
    found = network.understand(question.context)
    condition, ids = found.condition.flatten(0, 1), question.ids.flatten()
    tokens = network.generate(condition, ids, Search(length=length)).view(*question.ids.shape, -1)
    packs = [_replies(pack, torch.tensor) for pack in tokens]
    replies = map_tree(lambda *parts: torch.stack(parts), *packs)
    logits = network.words.logits(network.decoder(network.words, replies, found.condition))
    return {
        "tokens": tokens,
        "route": found.route,
        "intentions": found.intention_logits,
        "query": found.picture_query,
        "scores": network.rank(found.picture_query, question.rankings),
        "words": logits.view(*tokens.shape, -1),
    }


def _answers(
    task: UniTranSeRTask, params: Any, network: Any, split: Split, pack_size: int
) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray], dict[str, np.ndarray]]]:
    """Some examples at a time: their numbers, and Flax's and PyTorch's rows for them."""
    questions = Questions(split, np.arange(len(split)))
    plan = packing.make_plan(questions.costs, len(split), pack_size, pack_size, assignments=1)
    apply = functools.partial(task.model.apply, method=_in_flax)
    run = jax.jit(jax.vmap(apply, (None, 0)))
    packs = pad_packs(plan.assignments[0, :, 0], PACKS)
    for ids in packs.reshape(-1, PACKS, packs.shape[1]):
        laid = [questions.pack(pack, plan.capacity, None) for pack in ids]
        batch = jax.tree.map(lambda *leaves: np.stack(leaves), *laid)
        ours = jax.device_get(run({"params": params}, batch))
        theirs = to_numpy(_in_torch(network, to_tensors(batch), task.model.positions))
        real = ids >= 0
        ours["twins"] = _twins(batch.rankings.candidates)
        yield ids[real], *({k: v[real] for k, v in one.items()} for one in (ours, theirs))  # type: ignore[misc]


def _order(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")[:, :RECOMMENDED]


def _twins(products: inputs.Entities) -> np.ndarray:
    """For each product, a number that only its twins share."""
    rows = np.concatenate([products.names, products.pictures], axis=-1, dtype=np.float32)
    first: dict[bytes, int] = {}
    flat = rows.reshape(-1, rows.shape[-1])
    numbers = [first.setdefault(row.tobytes(), place) for place, row in enumerate(flat)]
    return np.array(numbers, int).reshape(rows.shape[:-1])


def _raw_corpus(corpus: Corpus, split: Split) -> tuple[list[Item], list[Dialog], dict[str, str]]:
    """The products, and each example's dialog so far, with pictures as a caller would give them.

    Also the file of each picture among them.
    """
    files: dict[str, str] = {}

    @functools.cache
    def source(name: str) -> Any:
        if corpus.pictures and corpus.pictures.feature_size:
            return corpus.pictures.features(name)
        path = corpus.pictures and corpus.pictures.path(name)
        return path and files.setdefault(name, os.fspath(path))

    def sources(names: Sequence[str]) -> tuple[Any, ...]:
        found = (owners.get(name) if source(name) is None else source(name) for name in names)
        return tuple(one for one in found if one is not None)

    found = [item for read in corpus.products for item in read() if isinstance(item, Item)]
    owners = {name: item.id for item in found for name in item.images}
    items = {item.id: item for item in reversed(found)}
    products = [
        dataclasses.replace(
            item, images=tuple(x for x in map(source, item.images) if x is not None)
        )
        for item in map(items.__getitem__, split.prepared.product_ids)
    ]
    whole = {}
    for dialog in (one for read in corpus.dialogs["test"] for one in read()):
        if isinstance(dialog, Dialog):
            turns = (
                dataclasses.replace(t, images=sources(t.images), negatives=()) for t in dialog.turns
            )
            whole[dialog.id] = dataclasses.replace(dialog, turns=tuple(turns))
    cuts = map(split.__getitem__, range(len(split)))
    dialogs = [whole[json.loads(cut.original.tobytes())[0]].before(cut.turn) for cut in cuts]
    return products, dialogs, files


def _in_float32(prepared: Prepared, files: dict[str, str]) -> None:
    """Computes these pictures' features again, since preparation may have used bfloat16."""
    if not files:
        return
    rows = NameIndex(load_array(prepared.folder, "picture_of")).find(hashed(files))
    paths = list(itertools.compress(files.values(), rows))
    found = slice_features(paths, prepared.options.backbone, "float32")
    prepared.slices, prepared.means = prepared.slices.copy(), prepared.means.copy()
    for row, features in zip(rows[rows > 0], map(np.asarray, found), strict=True):
        prepared.slices[row] = features
        prepared.means[row] = features[:, :-EXTRAS].mean(0, dtype=np.float32)


@torch.no_grad()
def compare(workdir: str | os.PathLike[str], config: ConfigDict) -> dict[str, float]:
    """Counts of examples on which the two agree, and the largest gaps of their outputs."""
    task, model = UniTranSeRTask(config, np.float32), exported(workdir)
    params, prepared = workdirs.load_params(workdir), task.evaluator.prepared
    refusals.check_data(workdirs.locate(workdir), task.fingerprint, task.assets)
    split, main = Split(prepared, "test"), prepared.main_picture
    items, dialogs, files = _raw_corpus(task.evaluator.corpus, split)
    _in_float32(prepared, files)
    model.set_catalog(items, task.evaluator.corpus.knowledge)
    raw = model.respond(dialogs, method="greedy")
    products = layout.products(prepared, np.arange(1, len(main)), main[1:])
    product_keys = functools.partial(task.model.apply, method="product_keys")
    keys = np.asarray(jax.jit(product_keys)({"params": params}, products))
    their_keys = to_numpy(model.network.product_keys(to_tensors(products)))
    gaps, twins = {"keys": largest_gap(keys, their_keys)}, _twins(products)
    twin_of = dict(zip(prepared.product_ids, twins, strict=True))
    counts = collections.Counter[str]()
    for ids, ours, theirs in _answers(task, params, model.network, split, config.train.pack_size):
        for name in ("intentions", "query", "scores", "words"):
            gaps[name] = float(np.max([gaps.get(name, 0), largest_gap(ours[name], theirs[name])]))
        orders = [_order(side["scores"]) for side in (ours, theirs)]
        best = [_order(ours["query"] @ keys.T), _order(theirs["query"] @ their_keys.T)]
        pairs = {
            "same_replies": (ours["tokens"], theirs["tokens"]),
            "same_rankings": [np.take_along_axis(ours["twins"], order, 1) for order in orders],
            "identical_rankings": orders,
            "same_top_of_catalog": [twins[rows] for rows in best],
            "identical_top_of_catalog": best,
        }
        counts.update({name: int((a == b).all(-1).sum()) for name, (a, b) in pairs.items()})
        for row, reply in enumerate(raw[index] for index in ids):
            shown = twins[best[0][row]].tolist() if ours["route"][row] == Route.MULTIMODAL else []
            text = prepared.vocabulary.decode(ours["tokens"][row])
            counts["raw_same_replies"] += reply.text == text
            counts["raw_same_top_of_catalog"] += [twin_of[one] for one in reply.items] == shown
    sizes = {"examples": len(split), "twins": len(twins) - len(set(twins))}
    return sizes | counts | {f"{name}_gap": gap for name, gap in gaps.items()}
