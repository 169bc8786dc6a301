"""The TFDS dataset."""

import numpy as np
from tensorflow_datasets.core import shuffle

from jaxdlg.data import builder


def test_a_split_of_many_gigabytes_is_written_without_tensorflow(tmp_path, monkeypatch):
    add = shuffle.Shuffler.add

    def add_to_a_large_split(self, key, data):
        self._total_bytes += 2**31
        add(self, key, data)
        self._total_bytes -= 2**31

    monkeypatch.setattr(shuffle.Shuffler, "add", add_to_a_large_split)
    record = {
        name: np.ones((2, *shape), dtype) for name, (shape, dtype) in builder._FEATURES.items()
    }
    builder.build(tmp_path, {"train": [record] * 3})
    assert builder.Records(tmp_path, "train")[2]["tokens"].tolist() == [1, 1]
