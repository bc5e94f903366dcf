"""Models read prose without markup and wraps, and their edits land in the text as given."""

import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from annotate.edits import M
from cged.text.passages import find_passages
from cged.text.prose import apply_prose_edits, predict_on_prose, project_to_prose
from cged.text.structure import Region
from cged.text.units import TextUnit
from ensemble.runs import Prediction, Proposal
from tests.random_edits import make_random_edits
from tests.rule_model import predict_by_rule
from tests.samples import make_edit

PARAGRAPH = "我非常喜欢中国的文化，所以去年来到了北京。虽然学习很累，但是我觉得每天都很开心。"
DOG = "他养了一个狗"


def list_prose(text):
    return [passage.text for passage in find_passages(text)]


def predict(text, **options):
    [prediction] = predict_on_prose(predict_by_rule, [TextUnit("7", text)], **options)
    return prediction


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("他养了一个**狗**。", ["他养了一个狗。"]),
        ("**注意：**请看~~这~~[那里](http://a.cn/一个狗)。", ["注意：请看这那里。"]),
        ("运行`一个狗`，看https://a.cn/wiki/一个狗。", ["运行X，看X。"]),
        ("---\ntitle: 一个狗\n---\n# 题\n\n```\n一个狗\n```\n\n- [x] 好。", ["题", "好。"]),
        ("| 甲 | 乙 |\n|--|--|\n| 好<br>坏 | <b>高</b> |", ["甲", "乙", "好", "坏", "高"]),
        ("    我很好。\n\n    print('一个狗')", ["我很好。"]),
        ("[小王]: 你好。", ["[小王]: 你好。"]),
        ("3 * 4是十二。", ["3 * 4是十二。"]),
        ("这个$5，那个$6。", ["这个$5，那个$6。"]),
        ("我的家\r\n　　我非常喜欢中国的文\r\n化。", ["我的家", "我非常喜欢中国的文化。"]),
        ("> 虽然很累，但\n> 是我很开心。", ["虽然很累，但是我很开心。"]),
    ],
    ids=range(11),
)
def test_find_passages(text, expected):
    assert list_prose(text) == expected


@pytest.mark.parametrize("width", range(7, 36))
def test_find_passages_joins_wraps(width):
    wrapped = "\n".join(textwrap.wrap(PARAGRAPH, width))
    title, *parts = list_prose(f"我的生活\n\n{wrapped}\n")
    assert (title, "".join(parts)) == ("我的生活", PARAGRAPH)
    assert all(part.endswith("。") for part in parts)


@given(
    st.lists(st.sampled_from([*"好。，*_`[]()<>|-#\\!~&$ \t\n\r\u3000\x1d\0", "1. ", "a", "```"]))
)
def test_find_passages_maps_offsets(parts):
    text = "".join(parts)
    for passage in find_passages(text):
        assert list(passage.offsets) == sorted(set(passage.offsets))
        for index, offset in enumerate(passage.offsets):
            assert index in passage.placeholders or text[offset] == passage.text[index]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("他养了一个狗。", "他养了一只狗。"),
        ("他养了一**个**狗。", "他养了一**只**狗。"),
        ("他养了[一个狗](a.html)。", "他养了[一只狗](a.html)。"),
        ("# 狗\n\n- 他养了一个**狗**。`一个狗`", "# 狗\n\n- 他养了一只**狗**。`一个狗`"),
        ("他比我**非常高**。", "他比我**高**。"),
        ("> 大家都说他比我非\n> 常高。", "> 大家都说他比我\n> 高。"),
        ("这是**漂亮**[公园](a.html)。", "这是**漂亮**的[公园](a.html)。"),
        ("他每天晚上都学\n习在家。", "他每天晚上都在\n家学习。"),
    ],
    ids=range(8),
)
def test_apply_prose_edits_keeps_markup(text, expected):
    prediction = predict(text)
    assert (prediction.id, prediction.text) == ("7", text)
    assert apply_prose_edits(text, prediction.fix) == expected


@pytest.mark.parametrize(
    "text",
    [
        "他比我**非常**高。",
        "他学习***在家***。",
        "他学习<a>在家</a>。",
        "他学习[[在家]]。",
        "他学习[^1]在家。",
        f"[{DOG}]\n\n[{DOG}]: https://example.org",
        f"[[{DOG}。]]",
        f"D:\\{DOG}。\\x.txt",
        f"#{DOG}",
        f"@{DOG}",
    ],
    ids=range(10),
)
def test_predict_on_prose_withholds_fix_across_structure(text):
    prediction = predict(text)
    assert [proposal.applied for proposal in prediction.chosen] == [False]
    assert apply_prose_edits(text, prediction.edits) == text


@pytest.mark.parametrize(
    "text",
    [f"---\na: 1\n\ntitle: {DOG}\n---\n好。", f"看[这里]({DOG}。)", f"看${DOG}。$", "看`代码`吧。"],
    ids=range(4),
)
def test_predict_on_prose_skips_non_prose(text):
    assert predict(text).chosen == ()


def test_predict_on_prose_withholds_all_parts():
    def predict_parts(units):
        edits = make_edit(1, 1, "M", "在"), make_edit(2, 3, "R")
        return [Prediction(chosen=tuple(Proposal(edit, fix_id=0) for edit in edits))]

    passages = find_passages("我们学习", [Region(2, 2, "close")])
    [prediction] = predict_on_prose(predict_parts, [TextUnit("1", "我们学习", passages=passages)])
    assert [proposal.applied for proposal in prediction.chosen] == [False, False]


def test_predict_on_prose_by_sentence():
    texts = []

    def predict_and_record(units):
        texts.extend(unit.text for unit in units)
        return predict_by_rule(units)

    unit = TextUnit("1", f"他说：“好！走吧。”{DOG}。这是漂亮公园")
    [prediction] = predict_on_prose(predict_and_record, [unit], by_sentence=True)
    assert texts == ["他说：“好！走吧。”", f"{DOG}。", "这是漂亮公园"]
    assert prediction.edits == [make_edit(15, 15, "S", "只"), make_edit(22, 22, "M", "的")]
    assert len(prediction.marks) == 2


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" ", "empty"),
        ("wǒ hěn hǎo", "no-chinese"),
        ("????", "no-chinese"),
        (f"```\n{DOG}\n```", "code"),
        ("我唔知佢去咗邊度。", "cantonese"),
        ("好。\n\n我唔知佢去咗邊度。", "partial"),
        ("My Day\n\n今天很好。", None),
    ],
    ids=range(7),
)
def test_predict_on_prose_reports_unchecked(text, reason):
    assert predict(text).unchecked_reason == reason


def test_predict_on_prose_reports_unchecked_beside_marks():
    prediction = predict(f"{DOG}。\n\n我唔知佢去咗邊度。")
    assert (len(prediction.marks), prediction.unchecked_reason) == (1, "partial")


def test_project_to_prose():
    unit = TextUnit("1", "# 狗\n\n他养了**一个**狗。很好。")
    edits = make_edit(12, 12, "S", "只"), make_edit(17, 17, "M", "它")
    parts = project_to_prose(unit, Prediction(chosen=tuple(map(Proposal, edits))), by_sentence=True)
    assert [(part.text, part.edits) for part in parts] == [
        ("狗", []),
        (f"{DOG}。", [make_edit(5, 5, "S", "只")]),
        ("很好。", [make_edit(1, 1, "M", "它")]),
    ]


STRUCTURES = [
    "**学习**",
    "[学习](甲.md)",
    "[乙]",
    "[[丙]]",
    "`丁`",
    "$戊$",
    " #己 ",
    "<b>学习</b>",
    "[^1]",
]


@given(st.lists(st.sampled_from([*STRUCTURES, "我们", "很好", "\n\n- "]), max_size=6), st.randoms())
def test_apply_prose_edits_keeps_all_but_prose(parts, generator):
    text = f"---\ntitle: 庚\n---\n我{'们'.join(parts)}们。\n\n[乙]: https://example.org/辛\n"

    def predict_randomly(units):
        for unit in units:  # as a model's, these edits leave Latin text, spaces and list items be
            edits = make_random_edits(generator, unit.text)
            edits = [
                e
                for e in edits
                if e.type is M or (e.start > 1 and "X" not in unit.text[slice(*e.bounds)])
            ]
            yield Prediction(chosen=tuple(map(Proposal, edits)))

    def describe_structure(markdown):
        html = MarkdownIt().render(markdown)
        return [re.sub("[我们很好学习新词]", "", s) for s in (markdown, html)], re.findall(
            r"\[\[.*?\]\]|#\w+|\*{4}", markdown
        )

    [prediction] = predict_on_prose(predict_randomly, [TextUnit("1", text)])
    assert describe_structure(apply_prose_edits(text, prediction.fix)) == describe_structure(text)
