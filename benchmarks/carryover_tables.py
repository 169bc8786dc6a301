"""Rebuilds Tables 1 and 2 of the carryover paper, as Markdown.

python -m benchmarks.carryover_tables --screens A,B,C --dstc2 FOLDER --workdir DIR

Each row is a workdir under DIR, so a second run goes on where the first one stopped.
"""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from jaxdlg import config as configs
from jaxdlg import errors, training

_NONE = {"model.picture": False, "model.utterance": False, "model.similarity": False}
# A row's name, and how it departs from the paper's whole model trained on both corpora.
RUNS: dict[str, dict[str, Any]] = {
    "baseline": _NONE,
    "utterance": _NONE | {"model.utterance": True},
    "similarity": _NONE | {"model.similarity": True},
    "picture": _NONE | {"model.picture": True},
    "picture-utterance": {"model.similarity": False},
    "all-tuned": {"model.unfrozen": 1},
    "all": {},
    "baseline-text-only": _NONE | {"data.train_on": "joint"},
    "baseline-screens-only": _NONE | {"data.joint_dir": ""},
}
TABLES = {
    "Table 1": [*list(RUNS)[:7], "default"],
    "Table 2": ["baseline-text-only", "baseline-screens-only", "baseline", "picture"],
}


def _config(run: str, arguments: argparse.Namespace) -> ConfigDict:
    config = configs.load("carryover" if run == "default" else "carryover:paper")
    config.data.update(reader="screens", dir=arguments.screens, joint_dir=arguments.dstc2)
    config.model.crops = run == "default"
    if run != "default" and not arguments.paper_size:
        config.model.update(embedding=32, width=96, dialog_length=24, vocabulary=4000)
        config.train.update(batch_size=64, schedule="cosine", warmup_steps=50)
        config.train.learning_rate = 2e-3
    config.train.update(steps=arguments.steps, checkpoint_every=max(1, arguments.steps // 4))
    config.update_from_flattened_dict(RUNS.get(run, {}))
    return config


def _row(number: int, run: str, results: dict[str, Any]) -> str:
    dev = results["dev"]
    cells = [f"{dev[f'weighted_{name}']:.3f}" for name in ("precision", "recall", "f1")]
    cells += [
        f"{dev[name]:.3f} ({dev[f'{name}_low']:.3f}-{dev[f'{name}_high']:.3f})"
        for name in ("accuracy", "top1")
    ]
    text = results.get("joint_test") or results.get("joint_dev")
    cells.append(f"{text['slot_f1']:.3f}" if text else "-")
    return f"| {number} | {run} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--screens", required=True, help="folders of screens, commas between")
    parser.add_argument("--dstc2", required=True, help="the text-only corpus")
    parser.add_argument("--workdir", required=True, type=Path)
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--paper-size", action="store_true", help="the paper's widths and batch")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("jaxdlg").setLevel(logging.INFO)
    for title, runs in TABLES.items():
        print(f"\n{title}\n\n| # | run | P | R | F1 | slot accuracy | top-1 | DSTC2 F1 |")
        print("|---" * 8 + "|")
        for number, run in enumerate(runs, start=1):
            done = arguments.workdir / run / "results.json"
            if not done.exists():
                training.run(_config(run, arguments), done.parent)
            print(_row(number, run, json.loads(done.read_text())), flush=True)


if __name__ == "__main__":
    with errors.one_message():
        main()
