"""The exported network, trained in PyTorch as most would, as an expert would, and on our packs."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from benchmarks.torch_mode import Mode
from benchmarks.work import Contender, Setting
from benchmarks.works.carryover import EXAMPLES, PACKS, ROUNDS, STEPS, TASK, WEIGHTS, steps
from jaxdlg import allocator
from jaxdlg.tasks.carryover.encoding import Encoder
from jaxdlg.tasks.carryover.lexicon import UNKNOWN, Lexicon
from jaxdlg.tasks.carryover.settings import loss_weights
from jaxdlg.torch import convert
from jaxdlg.torch.carryover.network import Batch, Network
from jaxdlg.torch.dual import DualEncoder
from jaxdlg.torch.exported import Settings
from jaxdlg.torch.losses import total_loss
from jaxdlg.torch.sentences import SentenceEncoder
from jaxdlg.torch.tensors import to_tensors

_BY_CANDIDATE, _BY_EXAMPLE = ("words", "features", "labels", "pictures"), ("intent", "utterance")


class Padded:
    """The examples in memory. A batch has a row for each, padded to its longest."""

    def __init__(self, pack: Batch, word_dropout: float) -> None:
        """`pack` holds them all."""
        self._pack, self._word_dropout = pack, word_dropout
        self.candidates, self.lengths = pack["segments"].bincount(), (pack["dialog"] > 0).sum(1)
        self._starts = self.candidates.cumsum(0) - self.candidates

    def batch(self, ids: torch.Tensor) -> Batch:
        counts = self.candidates[ids, None]
        columns = torch.arange(int(counts.max()), device=ids.device)
        real = columns < counts
        rows = self._starts[ids, None] + columns * real
        batch = {name: self._pack[name][rows] for name in _BY_CANDIDATE}
        batch |= {name: self._pack[name][ids, None] for name in _BY_EXAMPLE}
        batch["dialog"] = self._pack["dialog"][ids, None, : int(self.lengths[ids].max())]
        for words in (batch["dialog"], batch["words"]):
            dropped = torch.rand(words.shape, device=ids.device) < self._word_dropout
            words.masked_fill_(dropped & (words > 0), UNKNOWN)
        return batch | {"segments": (~real).long()}


def usual(setting: Setting, mode: Mode) -> Contender:
    """Shuffled batches."""
    examples = _examples(setting, mode)
    order = torch.randperm(len(examples.lengths), generator=torch.Generator().manual_seed(0))
    batches = order.to(mode.device).tensor_split(ROUNDS * STEPS)
    return _contender(setting, mode, lambda step: examples.batch(batches[step]), fused=False)


def tuned(setting: Setting, mode: Mode) -> Contender:
    """The whole epoch is sorted by candidates and then by length, which leaves little padding."""
    allocator.keep_memory()
    examples = _examples(setting, mode)
    # Lengths rise and fall by turns, so that a batch across two counts has like lengths too.
    sizes = examples.candidates * 1000 + examples.lengths * (-1) ** examples.candidates
    buckets = sizes.argsort(stable=True).tensor_split(ROUNDS * STEPS)
    # Dealt back and forth, so that every round has the same mix of sizes.
    deal = np.arange(ROUNDS * STEPS).reshape(STEPS, ROUNDS)
    deal[1::2] = deal[1::2, ::-1]
    batches = [buckets[at] for at in deal.T.ravel()]
    return _contender(setting, mode, lambda step: examples.batch(batches[step]), fused=True)


def packed(setting: Setting, mode: Mode) -> Contender:
    """Our batches, laid out beforehand: it pays nothing for its input pipeline."""
    allocator.keep_memory()
    paths = [setting.folder / PACKS.format(step) for step in range(ROUNDS * STEPS)]
    batches = [to_tensors(safetensors.numpy.load_file(path), mode.device) for path in paths]
    return _contender(setting, mode, batches.__getitem__, fused=True)


def _record(setting: Setting) -> Any:
    return Settings(json.loads((setting.folder / TASK).read_bytes()))


def _examples(setting: Setting, mode: Mode) -> Padded:
    pack = to_tensors(safetensors.numpy.load_file(setting.folder / EXAMPLES), mode.device)
    return Padded(pack, _record(setting).config.model.word_dropout)


def _contender(
    setting: Setting, mode: Mode, source: Callable[[int], Batch], fused: bool
) -> Contender:
    record, losses = _record(setting), []
    model = record.config.model
    network = Network(Encoder(model, DualEncoder, SentenceEncoder), Lexicon.loads(record.lexicon))
    convert.from_flax(network, safetensors.numpy.load_file(setting.folder / WEIGHTS))
    network.to(mode.device).train()
    rate = record.config.train.learning_rate
    optimiser = torch.optim.Adam(network.parameters(), rate, fused=fused or None)
    # The compiler does not take an LSTM, which is one fused kernel already.
    network.carryover.decoder = mode.compile(network.carryover.decoder)

    def train(number: int) -> int:
        count = 0
        for batch in map(source, steps(number)):
            with mode.autocast():
                loss = total_loss(network(batch), loss_weights(model))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            count += (batch["dialog"][..., 0] > 0).sum()
        losses.append(loss.item())
        return int(count)

    def warm() -> None:
        for number in range(1, ROUNDS):
            train(number)

    return Contender(train, warm if mode.compiled else None, figures=lambda: {"loss": losses[-1]})
