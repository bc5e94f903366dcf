"""MaxMatch, GLEU and the spelling measures, on examples that are worked by hand."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cged
from cged.scoring.max_match import project_tokens
from ensemble.runs import Prediction, Proposal
from tests.samples import EXAMPLES

M2 = """S 他 的 味 确实 很 好 。
A 2 3|||S|||味道|||REQUIRED|||-NONE-|||0

S 我 试 三 条 裙子 。
A 2 2|||M|||了||过|||REQUIRED|||-NONE-|||0

S 他 学习 在家 ， 很 幸富 。
A 1 3|||W|||在家 学习|||REQUIRED|||-NONE-|||0
A 5 6|||S|||幸福|||REQUIRED|||-NONE-|||0
A 5 6|||S|||快乐|||REQUIRED|||-NONE-|||1

S 今天 很 冷 。
"""
OUTPUTS = [
    "他 的 味道 确实 很 好 。",
    "我 试 过 三 条 裙子 。",
    "他 学习 在家 ， 很 快乐 。",
    "明天 很 热 。",
]


@pytest.mark.parametrize("separator", [" ", ""])
def test_m2_counts(cli, write, separator):
    """The last sentence has one false alarm, since one unchanged word lies between its changes."""
    run = write("run.txt", "\n".join(OUTPUTS).replace(" ", separator))
    result = json.loads(cli("score", run, write("gold.m2", M2), "--metric", "m2", "--json").out)
    assert (result["tp"], result["fp"], result["fn"]) == (3, 1, 0)
    assert result["f05"] == pytest.approx(1.25 * 0.75 / (0.25 * 0.75 + 1))
    assert ("tokens:given" if separator else "tokens:projected") in result["signature"]


def test_m2_with_table_gold():
    gold = [("他比我很高。", "他比我高。"), ("我很幸富。", "我很幸福。")]
    assert cged.score(["他比我高。", "我很幸运。"], gold, metric="m2") == (1, 1, 1)


def test_m2_warns_of_other_tokens(write, caplog):
    outputs = [*OUTPUTS[:3], "今 天 很 冷 。"]
    assert cged.score(outputs, write("gold.m2", M2), metric="m2") == (3, 1, 0)
    assert "units 4: its tokens differ" in caplog.text


def test_f05_accepts_m2_alternative(write):
    by_character = "S 我 试 三 条\nA 2 2|||M|||了||过|||REQUIRED|||-NONE-|||0\n"
    assert cged.score(["我试过三条"], write("char.m2", by_character), metric="f05") == (1, 0, 0)
    assert cged.score({"2": OUTPUTS[1]}, write("word.m2", M2), metric="f05", only="2") == (1, 0, 0)


def test_project_tokens_keeps_source_boundaries():
    source = ("大", "虾六", "到", "九", "只", "味")
    assert project_tokens("大虾六到九只和柠檬", [source]) == (*source[:-1], "和", "柠檬")


@given(
    st.text("他的味道 很好", max_size=12), st.lists(st.text("他的味道很好", min_size=1), max_size=5)
)
def test_project_tokens_keeps_text(text, guide):
    tokens = project_tokens(text, [tuple(guide)])
    assert all(tokens)
    assert "".join(tokens) == text.replace(" ", "")


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("一二三四五六七九", 1),
        # Each order has one n-gram with 八, which is no match and also a penalty.
        ("一二三四五六七八", (6 / 8 * 5 / 7 * 4 / 6 * 3 / 5) ** 0.25),
        ("一二三四五六七十", (7 / 8 * 6 / 7 * 5 / 6 * 4 / 5) ** 0.25),
        ("一二三四五六", math.exp(1 - 8 / 6)),
        ("", 0),
    ],
)
def test_gleu(output, expected):
    gold = [("一二三四五六七八", "一二三四五六七九")]
    assert cged.score([output], gold, metric="gleu").gleu == pytest.approx(expected)


def test_gleu_averages_references():
    gold = [("一二三四五六七八", "一二三四五六七九", "一二三四五六七十")]
    expected = (7.5 / 8 * 6.5 / 7 * 5.5 / 6 * 4.5 / 5) ** 0.25
    assert cged.score(["一二三四五六七九"], gold, metric="gleu").gleu == pytest.approx(expected)


def test_csc_counts():
    rows = [  # source, reference, output
        ("我去公园。", "我去公园。", "我去公圆。"),  # a false positive
        ("身体建糠。", "身体健康。", "身体件康。"),  # detected, wrongly corrected
        ("我很高心。", "我很高兴。", "我很高兴。"),
        ("今天很冷。", "今天很冷。", "今天很冷。"),
        ("我不知到。", "我不知道。", "我不只到。"),  # another character changed
    ]
    scores = cged.score([row[2] for row in rows], [row[:2] for row in rows], metric="csc")
    assert (scores.fpr, scores.detection, scores.correction) == (0.5, (2, 4, 3), (1, 4, 3))
    assert (scores.lenient_detection, scores.lenient_correction) == ((2, 3, 3), (1, 2, 3))
    record = scores.to_dict()["correction"]
    assert [record[key] for key in ("tp", "fp", "fn", "accuracy")] == [1, 3, 2, 0.4]


def test_csc_counts_insertion_as_wrong():
    scores = cged.score(["我很高兴啊。"], [("我很高心。", "我很高兴。")], metric="csc")
    assert scores.detection == scores.correction == (0, 1, 1)


@pytest.mark.parametrize(
    ("metric", "measure"),
    [("cged", "position"), ("f05", "f05"), ("m2", "f05"), ("gleu", "gleu"), ("csc", "correction")],
)
def test_compare_takes_diagnoses(metric, measure):
    gold = [("今天我觉得很高心。", "今天我觉得很高兴。")] * 40
    proposals = tuple(map(Proposal, cged.annotate(*gold[0])))
    fixed, unchanged = (
        cged.Diagnosis.from_prediction(Prediction("1", gold[0][0], None, chosen))
        for chosen in (proposals, ())
    )
    assert cged.score([fixed] * 40, gold, metric=metric).get_measures()[measure] == 1
    difference = cged.compare([fixed] * 40, [fixed, unchanged] * 20, gold, metric=metric)[measure]
    assert 0 < difference.low < difference.first - difference.second < difference.high
    assert difference.p <= difference.p_adjusted < 0.05


@pytest.mark.parametrize("metric", ["gleu", "csc"])
def test_by_kind_is_refused_without_edits(cli, metric):
    files = EXAMPLES / "corrected.txt", EXAMPLES / "references.tsv"
    assert (
        "counts no single edits"
        in cli("score", *files, "--metric", metric, "--by-kind", code=2).err
    )
