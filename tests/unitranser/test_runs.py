"""Whole runs, on simulated and on real files."""

import json

import numpy as np
import pytest

from jaxdlg import training
from jaxdlg.config import load
from jaxdlg.record import Route
from jaxdlg.tasks.unitranser.evaluation import Answer, Gold
from tests.unitranser import tiny


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_run_learns_and_reports_every_example_once(corpus_folder, workdir):
    test = json.loads((workdir / "results.json").read_text())["test"]
    losses = [line["loss"] for line in lines(workdir / "metrics.jsonl")]
    assert losses[-1] < 0.8 * losses[0]
    assert {"bleu4", "bleu4_rule", "nist", "recall1", "catalog_recall10", "entity_f1"} <= set(test)
    answered = [(p["dialog"], p["turn"]) for p in lines(workdir / "predictions.jsonl")]
    expected = [
        (turns[0]["dialog-id"], index)
        for path in corpus_folder.glob("dialogs/test/*.json")
        for turns in [json.loads(path.read_text())]
        for index, turn in enumerate(turns)
        if turn["speaker"] == "system"
    ]
    assert sorted(pair for pair in answered if pair[0].startswith("test")) == sorted(expected)
    report = (workdir / "report.html").read_text()
    for part in ("data:image/jpeg", "confusion matrix", "Word-to-patch", "hop 1"):
        assert part in report


def test_ties_wrong_routes_and_short_lists_earn_no_recall(trial):
    scores = np.array([[2, 1, 1, 1, 1], [1, 1, 0, 0, 0], [2, 1, 1, 1, 1], [2, 1, -9, -9, -9.0]])
    routes = np.array([Route.MULTIMODAL, Route.MULTIMODAL, Route.GENERAL, Route.MULTIMODAL])
    gold = [Gold("", 0, "", (), (), 0, [1], negatives) for negatives in (4, 4, 4, 1)]
    metrics = trial.task.evaluator._ranking_metrics(Answer(None, None, routes, scores, None), gold)
    assert (metrics["recall1"], metrics["recall2"]) == pytest.approx((1 / 3, 2 / 3))


def test_the_real_mmd_files_are_trained_on(real_data, tmp_path):
    config = tiny.config(real_data("mmd-samples"))
    config.train.update(steps=30, log_every=10, learning_rate=1e-2)
    assert training.run(config, tmp_path, "train")["test"]["examples"] > 5
    losses = [line["loss"] for line in lines(tmp_path / "metrics.jsonl")]
    assert losses[-1] < losses[0]


def test_the_paper_config_holds_table_6():
    config = load("mmd:paper")
    model, train = config.model, config.train
    assert (train.batch_size, train.learning_rate, config.data.vocab_size) == (64, 1e-4, 26_422)
    assert (model.width, model.dropout, model.teacher_forcing) == (512, 0.15, 0.9)
    assert (model.mask_length, model.mask_probability, model.replace_probability) == (6, 0.15, 0.15)
