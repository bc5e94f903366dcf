from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate.edits import are_conflicting
from cged.errors import InputError
from cged.voting.options import DecisionOptions
from cged.voting.presets import load_settings
from cged.voting.selection import select_edits
from cged.voting.word_lists import read_replacements
from ensemble.runs import Run
from ensemble.settings import SpanThresholds
from tests.samples import make_edit
from tests.vote_samples import (
    BOOK,
    TUNED,
    UNTUNED,
    correct_text,
    make_prediction,
    make_run,
    make_settings,
    select_one,
)

MEETING = "明天我要见面我的朋友。"
MOVE, INSERTION = make_edit(5, 10, "W", "我的朋友见面"), make_edit(5, 5, "M", "跟")
MEASURE_WORD, DELETION = make_edit(5, 5, "S", "本"), make_edit(3, 3, "R")


@pytest.mark.parametrize(
    ("text", "probabilities", "expected"),
    [
        ("他喜欢躺看书。", {(5, 5, "M", "着"): 0.55, (4, 4, "R"): 0.45}, "他喜欢躺着看书。"),
        ("我还不去过上海。", {(3, 3, "S", "没"): 0.6, (5, 5, "R"): 0.23}, "我还没去过上海。"),
        (MEETING, {(5, 10, "W", "我的朋友见面"): 0.4, (5, 5, "M"): 0.6}, MEETING),
        (
            "昨天我没去了学校。",
            {(6, 8, "W", "学校了"): 0.23, (6, 6, "R"): 0.69},
            "昨天我没去学校。",
        ),
        ("我去北京旅行明天。", {(7, 8, "R"): 0.9, (2, 2, "M", "明天"): 0.8}, "我明天去北京旅行。"),
    ],
)
@pytest.mark.parametrize("settings", [UNTUNED, TUNED])
def test_fix_is_consistent(text, probabilities, expected, settings):
    run = make_run(text, {make_edit(*edit): p for edit, p in probabilities.items()})
    assert correct_text([run], settings) == expected


def test_marks_two_part_fix():
    (parts,) = select_one([make_run(MEETING, {MOVE: 0.9, INSERTION: 0.9})]).marks
    assert [(part.edit, part.applied) for part in parts] == [(INSERTION, True), (MOVE, True)]
    assert [part.fix_probability for part in parts] == pytest.approx([0.8, 0.8])


def test_marks_separated_by_comma():
    edits = make_edit(4, 7, "W", "七点起床"), make_edit(9, 9, "S", "戴")
    prediction = select_one([make_run("我每天起床七点，穿眼镜。", dict.fromkeys(edits, 0.9))])
    assert (len(prediction.marks), prediction.fix) == (2, list(edits))


@pytest.mark.parametrize(
    ("text", "answer", "is_applied"),
    [
        ("金额为参万元。", "千", False),
        ("金额为叁万元。", "三", False),
        ("金额为二万元。", "两", True),
    ],
)
def test_number_keeps_its_value(text, answer, is_applied):
    assert bool(select_one([make_run(text, {make_edit(4, 4, "S", answer): 0.9})]).fix) == is_applied


def test_marks_with_shared_alternative_merge():
    early, late = make_edit(5, 5, "M", "跟"), make_edit(7, 7, "M", "跟")
    run = make_run(MEETING, {early: 0.25, late: 0.28, make_edit(5, 6, "S", "见"): 0.2})
    assert select_one([run], suggestions=True).edits == [late]


def test_marks_keep_punctuation_apart():
    edits = make_edit(5, 5, "R"), make_edit(6, 6, "S", "。")
    prediction = select_one([make_run("他比我高很.", dict.fromkeys(edits, 0.9))])
    assert [[(p.edit, p.applied) for p in mark] for mark in prediction.marks] == [
        [(e, True)] for e in edits
    ]


def test_marks_list_alternatives():
    best, other_answer = make_edit(5, 5, "M", "着"), make_edit(5, 5, "M", "下")
    other_span = make_edit(4, 4, "R")
    runs = [
        make_run("他喜欢躺看书。", {best: 0.9}),
        make_run("他喜欢躺看书。", {other_answer: 0.3, other_span: 0.6}, name="b"),
    ]
    ((mark,),) = select_one(runs).marks
    assert mark.edit == make_edit(5, 5, "M", "着", "下")
    assert [alternative.edits for alternative in mark.alternatives] == [
        (other_span,),
        (other_answer,),
    ]
    assert mark.probability == pytest.approx(0.9)


def test_suggestions_only_on_request():
    runs = [make_run(BOOK, {DELETION: 0.25})]
    assert select_one(runs).chosen == ()
    prediction = select_one(runs, suggestions=True)
    assert [(p.edit, p.is_suggestion, p.applied) for p in prediction.chosen] == [
        (DELETION, True, False)
    ]
    assert prediction.marks == []


def test_marks_certain_error_without_answer():
    ((mark,),) = select_one([make_run(BOOK, {make_edit(5, 5, "S"): 0.8})]).marks
    assert (mark.applied, mark.fix_probability) == (False, None)


def test_untuned_settings_use_span_thresholds():
    runs = [make_run(BOOK, {MEASURE_WORD: 0.6})]
    assert correct_text(runs, make_settings(0.7)) == BOOK
    assert select_one([make_run(BOOK, {DELETION: 0.22})], UNTUNED).edits == [DELETION]


def test_rewrites_link_distant_edits():
    text, deletion = "虽然很累，所以我很开心。", make_edit(1, 2, "R")
    swap = make_edit(6, 7, "S", "但是")
    probabilities = {deletion: 0.45, swap: 0.55}
    exclusive = make_run(text, probabilities, rewrites=[(0.55, (swap,)), (0.45, (deletion,))])
    assert correct_text([exclusive]) == "虽然很累，但是我很开心。"
    assert select_one([exclusive]).chosen[0].alternatives[0].edits == (deletion,)
    rewrites = [(0.25, ()), (0.2, (deletion,)), (0.3, (swap,)), (0.25, (deletion, swap))]
    assert len(select_one([make_run(text, probabilities, rewrites=rewrites)]).marks) == 2

    rewrites = [(0.6, ()), (0.4, (deletion, swap))]
    joint = make_run(text, {deletion: 0.4, swap: 0.4}, rewrites=rewrites)
    assert [[p.edit for p in mark] for mark in select_one([joint]).marks] == [[deletion, swap]]


def test_equivalent_edits_pool_votes():
    word = make_edit(4, 5, "S", "一本")
    assert correct_text([make_run(BOOK, {word: 0.2})]) == BOOK
    assert correct_text([make_run(BOOK, {word: 0.2, MEASURE_WORD: 0.2})]) == "我买了一本书。"
    runs = [make_run("买菜了了。", {make_edit(n, n, "R"): 0.5}, name=str(n)) for n in (3, 4)]
    assert [p.fix_probability for p in select_one(runs).chosen] == [pytest.approx(0.5)]


def test_gate_and_punctuation_by_use():
    probabilities = {MEASURE_WORD: 0.6, make_edit(8, 8, "S", "。"): 0.9}
    runs, gated = [make_run("我买了一个词典,", probabilities, 0.3)], replace(TUNED, gate=0.7)
    assert select_one(runs, gated, "submission").edits == []
    assert select_one(runs, TUNED, "submission").edits == [MEASURE_WORD]
    assert select_one(runs, gated).edits == list(probabilities)
    assert correct_text(runs, gated, punctuation=False) == "我买了一本词典,"
    assert correct_text(runs, gated, min_confidence=0.7) == "我买了一个词典。"


@pytest.mark.parametrize(
    ("probability", "min_confidence", "expected"),
    [(0.6, 0, "我买一本书。"), (0.35, 0, "我买了一本书。"), (0.6, 0.7, "我买了一本书。")],
)
def test_near_fixes(probability, min_confidence, expected):
    run = make_run(BOOK, {MEASURE_WORD: 0.9, DELETION: probability})
    assert correct_text([run], min_confidence=min_confidence) == expected


def test_external_run_typo_but_not_style():
    text = "我每天下午都跟朋友们一起去学校的操场打蓝球。"
    external = make_run(text, {make_edit(20, 20, "S", "篮"): 1.0, make_edit(7, 7, "S", "和"): 1.0})
    own = make_run(text, {make_edit(20, 20, "S", "篮"): 0.1, make_edit(7, 7, "S", "和"): 0.1})
    assert correct_text([own], external_runs=[external]) == text.replace("蓝", "篮")


@pytest.mark.parametrize(
    ("text", "is_changed"),
    [(BOOK, True), (BOOK[:-1] + "，打算下个周末和朋友一起在宿舍里慢慢地把它读完。", False)],
)
def test_external_majority_by_length(text, is_changed):
    external_runs = [make_run(text, {DELETION: 1.0}, name=name) for name in "bc"]
    assert (correct_text([make_run(text, {})], external_runs=external_runs) != text) == is_changed


@pytest.mark.parametrize("use", ["submission", "marks"])
def test_excluded_edit_is_not_replaced(use):
    settings, weak = replace(TUNED, gate=0.5, insist=0.5), {DELETION: 0.04}
    assert select_one([make_run(BOOK, weak, 0.9)], settings, "submission").edits == [DELETION]
    runs = [make_run(BOOK, weak | {MEASURE_WORD: 0.9}, 0.9)]
    assert select_one(runs, replace(settings, never_flag=("一个",)), use).edits == []
    assert select_one(runs, settings, use, disable=frozenset({"measure-word"})).edits == []
    assert select_one(runs, settings, use, disable=frozenset({"aspect"})).edits == [MEASURE_WORD]
    runs = [make_run(BOOK, weak | {make_edit(7, 7, "S", "！"): 0.9}, 0.9)]
    assert select_one(runs, settings, use, punctuation=False).edits == []


@pytest.mark.parametrize(
    ("edit", "is_allowed"),
    [
        ((5, 5, "S", "洗"), False),
        ((6, 6, "M", "欢"), False),
        ((5, 6, "R"), False),
        ((4, 6, "S"), False),
        ((2, 6, "W", "在喜樂工作"), True),
        ((2, 6, "W"), True),
        ((7, 7, "M", "了"), True),
        ((4, 6, "S", "於喜樂"), True),
    ],
)
def test_never_flag_keeps_grammar(edit, is_allowed):
    run = make_run("我工作在喜樂。", {make_edit(*edit): 0.9})
    assert bool(select_one([run], never_flag=("喜乐",)).chosen) == is_allowed


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("请登陆网站。", "请登录网站。"),
        ("請登陸網站。", "請登錄網站。"),
        ("微软和微软公司。", "微软公司和微软公司。"),
    ],
)
def test_replacements(text, expected):
    replacements = (("登陆", "登录"), ("微软", "微软公司"))
    run = make_run(text, {make_edit(2, 2, "S", "等"): 0.9})
    assert correct_text([run], replacements=replacements) == expected


def test_read_replacements(write):
    path = write("list.tsv", "登陆\t登录\n\n帐号，账号\n")
    assert read_replacements(path) == (("登陆", "登录"), ("帐号", "账号"))
    with pytest.raises(InputError, match=r"bad\.tsv:2"):
        read_replacements(write("bad.tsv", "登陆\t登录\n帐号\n"))


@pytest.mark.parametrize("line", ['"登陆"\t"登录"', '"登陆","登录"', "登陆;登录", "登陆\t登录\t"])
def test_read_replacements_from_spreadsheet(write, line):
    assert read_replacements(write("list.csv", line + "\n")) == (("登陆", "登录"),)


def test_options_unknown_kind():
    with pytest.raises(InputError, match="cannot disable 'tense'"):
        DecisionOptions(disable=frozenset({"tense"}))


@pytest.mark.parametrize("char", [None, SpanThresholds(UNTUNED.thresholds)])
@pytest.mark.parametrize("use", ["submission", "marks"])
def test_by_character_narrows_spans(char, use):
    edits = (3, 3, "S", "味道"), (7, 8, "S"), (13, 14, "S", "一本")
    run = make_run("它的味很好，应该们都喜欢一个书。", {make_edit(*edit): 0.6 for edit in edits})
    expected = [make_edit(4, 4, "M", "道"), make_edit(7, 8, "S"), make_edit(14, 14, "S", "本")]
    assert select_one([run], replace(TUNED, char=char), use, by_character=True).edits == expected


TEXT = "了了一个，书了。好好的"
EDITS = st.builds(
    lambda start, extent, kind, answers: make_edit(
        start, start + extent * (kind != "M"), kind, *answers * (kind != "R")
    ),
    st.integers(1, 10),
    st.integers(0, 2),
    st.sampled_from("RMSW"),
    st.lists(st.text("了一好，", min_size=1, max_size=2), unique=True, max_size=2),
)
PROBABILITIES = st.dictionaries(EDITS, st.sampled_from([0.1, 0.4, 0.9, 1.0]), max_size=6)


@given(st.lists(PROBABILITIES, min_size=1, max_size=3), st.booleans(), st.booleans())
def test_select_edits_invariants(by_run, by_character, has_external):
    runs = [make_run(TEXT, probabilities, name=str(n)) for n, probabilities in enumerate(by_run)]
    keywords = {"by_character": by_character, "external_runs": runs[:has_external]}
    prediction = select_one(runs, suggestions=True, **keywords)
    assert select_one(runs, use="fix", **keywords).edits == prediction.fix
    assert not any(are_conflicting(a, b) for a, b in combinations(prediction.edits, 2))
    assert all(edit.is_within(TEXT) and edit.replacement is not None for edit in prediction.fix)
    for proposal in prediction.chosen:
        assert 0 <= (proposal.fix_probability or 0) <= proposal.probability <= 1
        assert all(0 <= p <= 1 for p in proposal.answer_probabilities)
    assert all(len({part.applied for part in mark}) == 1 for mark in prediction.marks)


def test_document_context():
    settings = replace(load_settings("default"), runs={}, gate=0)
    settings = replace(
        settings, fix=replace(settings.fix, coefficients={"vote": 1, "text_errors": 1})
    )

    def compute_probability(other_edits, document_ids):
        predictions = {"1": make_prediction(BOOK, {MEASURE_WORD: 0.8})}
        for unit_id in "23456789":
            predictions[unit_id] = make_prediction("他比我很高。", other_edits, unit_id=unit_id)
        options = DecisionOptions(suggestions=True)
        runs = [Run("a", predictions)]
        return (
            select_edits(runs, settings, "marks", options, (), document_ids)[0]
            .chosen[0]
            .fix_probability
        )

    errors, essay = {make_edit(4, 4, "R"): 1.0}, dict.fromkeys("123456789", "essay")
    assert compute_probability({}, essay) < 0.7 < 0.85 < compute_probability(errors, essay)
    assert compute_probability({}, {}) == compute_probability(errors, {}) == pytest.approx(0.8)
