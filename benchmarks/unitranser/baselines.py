"""The exported network, run as the field usually runs one, and as well as PyTorch allows.

Their batches are laid out before the clock starts, so their input pipeline costs them nothing.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

import jaxdlg.torch
from benchmarks.torch_mode import Mode
from benchmarks.unitranser import jobs
from benchmarks.work import Contender, Setting
from jaxdlg.allocator import keep_memory
from jaxdlg.data.cutting import Options
from jaxdlg.data.prepare import prepare
from jaxdlg.data.prepared import Split
from jaxdlg.models.inputs import EOS
from jaxdlg.tasks.draw import Draw
from jaxdlg.tasks.unitranser.batches import Questions
from jaxdlg.tasks.unitranser.settings import from_config, loss_weights, training_examples
from jaxdlg.torch.decoding import decode
from jaxdlg.torch.layers import TransformerLayer
from jaxdlg.torch.losses import total_loss
from jaxdlg.torch.tensors import lay_out, stack
from jaxdlg.training import packing

_POOL = 64  # Batches that are sorted into buckets together.
_DECODED_TOGETHER = 512


def _open(setting: Setting, mode: Mode, name: str, tuned: bool) -> tuple[Any, Any, Split]:
    config, corpus = jobs.job(name)
    model = jaxdlg.torch.load(jobs.folder(setting, name, "export")).to(mode.device)
    if tuned:
        keep_memory()
        # Compiling the layers alone takes a fraction of the time, and survives changing shapes.
        for layer in model.modules():
            if isinstance(layer, TransformerLayer):
                layer.forward = mode.compile(layer.forward, dynamic=True)  # type: ignore[method-assign]
    return config, model, Split(prepare(corpus, from_config(Options, config.data)), "train")


def _buckets(costs: Mapping[str, np.ndarray], ids: np.ndarray, size: int) -> list[np.ndarray]:
    """Batches of like examples, lightest first. Each cut halves along the most varied length."""
    weights = {"words": 1, "reply": 2, "pictures": 4, "knowledge": 1, "triples": 0.1}
    table = np.stack([weights.get(axis.split(".")[-1], 0) * costs[axis] for axis in costs], 1)

    def cut(ids: np.ndarray) -> list[np.ndarray]:
        if len(ids) <= size:
            return [ids]
        ids = ids[np.argsort(table[ids, table[ids].std(0).argmax()], kind="stable")]
        half = max(len(ids) // size // 2, 1) * size
        return cut(ids[:half]) + cut(ids[half:])

    return sorted(cut(ids), key=lambda batch: table[batch].sum())


def train(
    setting: Setting, mode: Mode, name: str, style: str, steps: int, rounds: int
) -> Contender:
    """A round is `steps` steps. Those of `tuned` are spread evenly over its buckets."""
    usual = style == "usual"
    config, model, split = _open(setting, mode, name, not usual)
    network, settings, size = model.network.train(), config.train, config.train.batch_size
    examples = training_examples(split, network.routes.tolist(), config.model)
    pool = jobs.asked(len(split), _POOL * size)

    def padded(ids: np.ndarray) -> Any:
        return lay_out(examples, ids, 1, Draw(0, 1, np.sort(ids)), mode.device), len(ids)

    if style == "packed":
        plan = packing.make_plan(examples.costs, len(examples), size, settings.pack_size)
        batches = []
        for ids in plan.epoch(0)[: steps * rounds]:
            draw = Draw(0, 1, np.sort(ids[ids >= 0]))
            packs = [examples.pack(pack, plan.capacity, draw) for pack in ids]
            batches.append((stack(packs, mode.device), len(draw.batch)))
    elif usual:
        batches = [padded(ids) for ids in pool.reshape(-1, size)[: steps * rounds]]
    else:
        buckets, count = _buckets(examples.costs, pool, size), steps * rounds
        batches = [padded(buckets[int((n + 0.5) * len(buckets) / count)]) for n in range(count)]
    if not usual:
        network.word_loss = mode.compile(network.word_loss, dynamic=True)
    optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=not usual)
    weights = loss_weights(*config.model.loss_weights)

    def take(batch: Any) -> None:
        with mode.autocast():
            loss = total_loss(network(*batch, all_places=usual), weights)
        optimizer.zero_grad()
        loss.backward()
        if settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(network.parameters(), settings.clip_norm, foreach=True)
        optimizer.step()

    def run(number: int) -> int:
        # Round 0 is the variants' trial, for which the middle batch is enough.
        some = batches[number - 1 :: rounds] if number else [batches[len(batches) // 2]]
        for batch, _ in some:
            take(batch)
        mode.wait()
        return sum(count for _, count in some)

    def meet_every_shape() -> None:
        for batch, _ in batches if mode.compiled and style == "tuned" else ():
            take(batch)

    return Contender(run, meet_every_shape)


def _ending(step: Callable[..., Any]) -> Callable[..., Any]:
    """`step`, with each reply made to end at its limit."""

    def limited(state: Any, tokens: torch.Tensor, place: int) -> Any:
        logits, inner = step(state[0], tokens, place)
        logits[:, EOS] = torch.where(state[1] <= place + 1, 1e4, -1e4)
        return logits, (inner, state[1])

    return limited


def generate(
    setting: Setting, mode: Mode, name: str, style: str, count: int, alone: bool = False
) -> Contender:
    """A round answers `count` questions: in batches or, if `alone`, one by one."""
    usual = style == "usual"
    config, model, split = _open(setting, mode, name, not usual)
    network, search = model.network.eval(), model.search
    questions = Questions(split, jobs.asked(len(split), count))
    size, order = 1 if alone else config.train.batch_size, np.arange(count)
    groups = list(order.reshape(-1, size)) if usual else _buckets(questions.costs, order, size)
    limits = [torch.tensor(split.sizes["reply"][questions.chosen[ids]]) for ids in groups]
    batches = [lay_out(questions, ids, 1, None, mode.device) for ids in groups]
    together = 1 if usual or alone else _DECODED_TOGETHER // size
    step = network.step_from_the_start if usual else network.step
    for layer in () if usual else network.decoder.layers:
        # The whole step would be compiled anew whenever replies leave the batch.
        layer._mix = mode.compile(layer._mix, dynamic=True)
    mode.autocast().__enter__()  # For good, so that the weights are rounded only once.

    def condition(question: Any) -> torch.Tensor:
        understood = network.understand(question.context)
        if not alone:
            network.rank(understood.picture_query, question.rankings)
        return understood.condition[:, 0]

    @torch.no_grad()
    def run(_: int) -> int:
        for start in range(0, len(batches), together):
            some = slice(start, start + together)
            conditions = torch.cat(list(map(condition, batches[some])))
            ids = torch.arange(len(conditions), device=mode.device)
            if usual:
                cache = ids.new_zeros(len(ids), 0)
            else:
                cache = network.decoder.empty_cache(len(ids), search.length)
            state = (conditions, cache), torch.cat(limits[some]).to(mode.device)
            decode(_ending(step), state, ids, search, shrink=not usual).cpu()
        return count

    return Contender(run)
