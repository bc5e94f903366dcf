"""What a model may and may not change: punctuation, variant characters and unknown characters."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate.edits import apply_edits
from cged.text.chinese_script import to_simplified
from cged.text.normalized import NormalizedText
from cged.text.standard_forms import standardize_forms
from ensemble.runs import Prediction, Proposal
from tests.samples import make_edit


def restore_proposals(text, *proposed, unknown=""):
    normalized = NormalizedText(
        text, 126, dict.fromkeys(set(standardize_forms(text)) - set(unknown), 0)
    )
    candidates = tuple(p if isinstance(p, Proposal) else Proposal(p) for p in proposed)
    return normalized.merge_predictions(
        "1", [Prediction(candidates=candidates) for _ in normalized.segments]
    ).candidates


def correct_text(text, *proposed, unknown=""):
    return apply_edits(text, [p.edit for p in restore_proposals(text, *proposed, unknown=unknown)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我不舒服,想请假.", "我不舒服，想请假。"),
        ("你好, 可以吗?", "你好，可以吗？"),
        ("他问:“谁!”", "他问：“谁！”"),
        ("请把門关上。", "请把门关上。"),
        ("我们学校的図书馆很大。", "我们学校的图书馆很大。"),
        ("毕业以後我想当老师。", "毕业以后我想当老师。"),
    ],
)
def test_standard_forms_need_no_model(text, expected):
    assert correct_text(text) == expected
    assert NormalizedText(text, 126, {}).segments == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "价格是3.5元，共1,000个，10:30开始。",
        "请打开文件.txt或者http://例子.cn/a?b=1。",
        "他说：“Hello, world!”然后走了...",
        "我們學校的圖書館很大。",
        "他欠我钱，王昇和李喆都知道。",
        "“门”的繁体字是“門”。",
        "日语里说「図書館へ行く」。",
    ],
)
def test_standard_forms_spare_correct_text(text):
    assert restore_proposals(text) == ()


@pytest.mark.parametrize(
    ("text", "proposed", "expected"),
    [
        ("你去哪儿。", make_edit(5, 5, "S", "？"), "你去哪儿？"),
        ("天黑了我回家。", make_edit(4, 4, "M", "，"), "天黑了，我回家。"),
        ("我很，好。", make_edit(3, 3, "R"), "我很好。"),
        (
            "我们明天早上七点在门口集合",
            make_edit(14, 14, "M", "。"),
            None,
        ),
        ("我爱《红楼梦。", make_edit(7, 7, "M", "》"), "我爱《红楼梦》。"),
        ("我爱《红楼梦", make_edit(7, 7, "M", "》"), "我爱《红楼梦》"),
        ("春天来了", make_edit(5, 5, "M", "。"), None),
        ("我的家\n我家很大。", make_edit(4, 4, "M", "，"), None),
        ("共1，000个。", make_edit(3, 3, "R"), None),
        ("我用Python写。", make_edit(3, 3, "M", "《"), None),
        ("我很好。", make_edit(4, 4, "S", "吗"), None),
        ("我很好。", make_edit(3, 3, "S", "，"), None),
        ("我很好。", make_edit(4, 4, "S"), None),
    ],
)
def test_punctuation_edits_need_chinese_prose(text, proposed, expected):
    assert [p.edit for p in restore_proposals(text, proposed)] == ([proposed] if expected else [])
    assert correct_text(text, proposed) == (expected or text)


def test_insertion_separates_punctuation():
    either = Proposal(make_edit(3, 3, "M", "的", "，"), 0.8, (0.6, 0.25))
    (kept,) = restore_proposals("漂亮公园。", either)
    assert kept.edit.answers == ("的",)
    assert (kept.probability, *kept.answer_probabilities) == pytest.approx((0.6, 0.8))


def test_unknown_character_needs_confusable_answer():
    assert (
        correct_text("我的朋铕。", make_edit(3, 4, "S", "同学", "朋友"), unknown="铕")
        == "我的朋友。"
    )
    assert (
        restore_proposals(
            "我的朋铕。", make_edit(3, 4, "S", "同学"), make_edit(4, 4, "R"), unknown="铕"
        )
        == ()
    )


@given(st.text("我门門図好,.?: \n3a“”", max_size=12))
def test_standardize_forms_keeps_length(text):
    standard = standardize_forms(text)
    assert len(standard) == len(text)
    assert all(old == new for old, new in zip(text, standard, strict=True) if old in "3a \n")


def test_error_probability_discounts_invalid_edits():
    normalized = NormalizedText("我用iPad看书。", 126, dict.fromkeys("我用看书。", 0))
    candidates = (Proposal(make_edit(3, 6, "S", "电脑"), 0.9), Proposal(make_edit(8, 8, "R"), 0.04))
    joined = normalized.merge_predictions("1", [Prediction("", None, 0.9, (), candidates)])
    assert [proposal.probability for proposal in joined.candidates] == [0.04]
    assert joined.error_probability < 0.05


@pytest.mark.parametrize(
    ("text", "edit", "expected"),
    [
        ("我們要注意衞生。", make_edit(6, 7, "S", "卫生"), "我們要注意衞生。"),
        ("他手裏拿一本書，看着我。", make_edit(5, 5, "M", "着"), "他手裏拿着一本書，看着我。"),
        ("他手裡拿一本書，看著我。", make_edit(5, 5, "M", "着"), "他手裡拿著一本書，看著我。"),
        ("他們在家裏講，我聽。", make_edit(6, 6, "S", "说"), "他們在家裏說，我聽。"),
    ],
)
def test_answer_takes_writers_forms(text, edit, expected):
    normalized = NormalizedText(text, 126, set(to_simplified(text)))
    [segment] = normalized.segments
    assert "衞" not in segment
    prediction = normalized.merge_predictions("1", [Prediction(candidates=(Proposal(edit),))])
    assert apply_edits(text, [proposal.edit for proposal in prediction.candidates]) == expected
