"""The TFDS dataset of cut dialogs."""

import contextlib
import io
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core import shuffle

from jaxdlg.data.cutting import Example, Utterance
from jaxdlg.models.inputs import NAME_TOKENS, RELATION_TOKENS, TAIL_TOKENS

Record = Mapping[str, np.ndarray]

# TFDS would look for a ready copy on Google's storage, and ask a metadata server for credentials.
tfds.core.utils.gcs_utils._is_gcs_disabled = True
tfds.disable_progress_bar()
# Past 1 GB TFDS would spill records through TensorFlow, only to read them all back at once.
shuffle.MAX_MEM_BUFFER_SIZE = sys.maxsize

_FEATURES = {
    "tokens": ((), np.int16),
    "utterances": ((len(Utterance._fields),), np.int32),
    "examples": ((len(Example._fields),), np.int32),
    "memory": ((4,), np.int32),
    "candidates": ((2,), np.int32),
    "names": ((NAME_TOKENS,), np.int16),
    "spans": ((3,), np.int32),
    "triples": ((1 + RELATION_TOKENS + TAIL_TOKENS,), np.int16),
    "original": ((), np.uint8),
}


class Dialogs(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A record a dialog, in the order given. Each feature is the bytes of one table."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, folder: Path, splits: Mapping[str, Iterable[Record]]) -> None:
        self._splits = splits
        super().__init__(data_dir=folder, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        features = {name: tfds.features.Tensor(shape=(), dtype=np.str_) for name in _FEATURES}
        return tfds.core.DatasetInfo(
            builder=self,
            description="Dialogs cut into examples for UniTranSeR.",
            features=tfds.features.FeaturesDict(features),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {name: self._generate_examples(records) for name, records in self._splits.items()}

    def _generate_examples(self, records: Iterable[Record]) -> Iterator[tuple[int, Any]]:
        for index, record in enumerate(records):
            yield index, {name: record[name].tobytes() for name in _FEATURES}


def build(folder: Path, splits: Mapping[str, Iterable[Record]]) -> None:
    """Writes the dataset under `folder`."""
    config = tfds.download.DownloadConfig(try_download_gcs=False)
    with contextlib.redirect_stdout(io.StringIO()):  # It would speak of downloading.
        Dialogs(folder, splits).download_and_prepare(download_config=config)


class Records:
    """Random access to a split."""

    def __init__(self, folder: Path, split: str) -> None:
        self._source = Dialogs(folder, {}).as_data_source(split)

    def __getitem__(self, index: int) -> Record:
        stored = self._source[index]
        return {
            name: np.frombuffer(stored[name], dtype).reshape(-1, *shape)
            for name, (shape, dtype) in _FEATURES.items()
        }
