"""Times a selection among 10 items whose features are cached, the utterance's encoding included.

python -m benchmarks.selection [--model DIR]
"""

import argparse
import functools
import json

import numpy as np

from benchmarks.measure import interleaved
from jaxdlg.assistant.selector import Selector
from jaxdlg.data.catalog import read_catalog
from jaxdlg.data.sample_shop import sample_shop

UTTERANCES = {
    "description": "the red striped bag",
    "negation": "a bag, but not the striped one",  # Two phrases are encoded.
    "position": "the second one",  # None is.
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", metavar="DIR")
    parser.add_argument("--dtype", default="auto")
    arguments = parser.parse_args()
    selector = Selector(arguments.model, dtype=arguments.dtype)
    items = read_catalog(sample_shop()).items[:10]
    works = {
        kind: functools.partial(selector.select, text, items) for kind, text in UTTERANCES.items()
    }
    for kind, seconds in interleaved(works, 30).items():
        median, slow = np.percentile(1000 * np.array(seconds), [50, 95]).round(1)
        print(json.dumps({"utterance": kind, "median_ms": median, "p95_ms": slow}))


if __name__ == "__main__":
    main()
