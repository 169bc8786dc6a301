import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdlg import cli
from jaxdlg.metrics.text import moses_bleu, mteval, tokenize

replies = st.lists(st.text("ab0 .,-", max_size=12), min_size=1, max_size=6)


def test_scores_equal_the_perl_scripts(real_data):
    corpora = json.loads(real_data("mmd-samples/mteval-golden.json").read_bytes())["corpora"]
    assert corpora
    for corpus in corpora:
        expected = corpus.get("expected_empty_kept", corpus["expected"])
        scores = mteval(corpus["hypotheses"], corpus["references"])
        bleu = [scores[f"bleu{n}"] / 100 for n in range(1, 5)]
        assert bleu == pytest.approx(expected["bleu_1_to_4"], abs=1e-4), corpus["name"]
        assert scores["nist"] == pytest.approx(expected["nist"], abs=1e-4), corpus["name"]


def test_tokens():
    tokens = tokenize("É cel_12 &amp; It's 1,299.50, 3-way t-shirt.")
    assert "|".join(tokens) == "É|cel|_|12|&|it's|1,299.50|,|3|-|way|t-shirt|."


def test_a_case_worked_by_hand():
    scores = mteval(["a b c x"], ["a b c d e"])
    brevity = 100 * math.exp(1 - 5 / 4)
    assert scores["bleu2"] == pytest.approx(brevity * (3 / 4 * 2 / 3) ** (1 / 2))
    assert scores["bleu4"] == pytest.approx(brevity * (3 / 4 * 2 / 3 * 1 / 2 * 1 / 2) ** (1 / 4))
    penalty = 0.5 ** (math.log(4 / 5) / math.log(1.5)) ** 2
    assert scores["nist"] == pytest.approx(penalty * 3 / 4 * math.log2(5))


def test_moses_bleu_is_unsmoothed_and_keeps_tokens_whole():
    assert moses_bleu(["a b c x"], ["a b c d e"]) == 0
    assert moses_bleu(["A b c d_e f."], ["a b c d_e f"]) == pytest.approx(100 * (1 / 5) ** (1 / 4))


@given(replies, replies)
def test_scores_are_bounded_and_ignore_order(hypotheses, references):
    pairs = list(zip(hypotheses, references, strict=False))
    scores = mteval(*zip(*pairs, strict=True))
    assert all(0 <= score <= 100 for score in scores.values())
    assert mteval(*zip(*pairs[::-1], strict=True)) == pytest.approx(scores)


def score(folder, hypotheses, references):
    (folder / "hyp").write_bytes(hypotheses)
    (folder / "ref").write_bytes(references)
    cli.main(["score", "--hyp", str(folder / "hyp"), "--ref", str(folder / "ref")])


def test_command_keeps_empty_replies_in_their_place(tmp_path, capsys):
    score(tmp_path, b"\xef\xbb\xbfred bag\r\n\r\nyes\r\n\r\n", b"red bag\nno\nyes")
    expected = mteval(["red bag", "", "yes"], ["red bag", "no", "yes"])
    assert json.loads(capsys.readouterr().out) == expected


@pytest.mark.parametrize(
    ("hypotheses", "references", "message"),
    [(b"a\nb", b"a", "has 2 lines"), (b"", b"", "no references"), (b"a\n\xe9", b"a", "line 2")],
)
def test_command_names_the_cause(tmp_path, hypotheses, references, message):
    with pytest.raises(SystemExit, match=message):
        score(tmp_path, hypotheses, references)
