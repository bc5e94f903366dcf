import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate.edits import apply_edits
from cged.data.simplify import simplify_unit
from cged.explanations import KINDS
from cged.formats.files import read_lines
from cged.formats.jsonl import parse_records, parse_unit_record
from cged.parallel_text.annotator import annotate_pair
from cged.synth.confusions import ConfusionSampler
from cged.synth.corruption import apply_corruptions
from cged.synth.patterns import PatternCorrupter, count_patterns
from cged.synth.random_errors import RandomCorrupter
from cged.synth.rules import RuleCorrupter, load_bundled_rules
from cged.synth.schemes import SCHEMES, SynthesisConfig, build_corrupter
from cged.synth.tables import ConfusionTables, mine_tables
from cged.synth.typos import TypoCorrupter, count_typos
from cged.text.chinese_script import to_simplified
from cged.text.lexicon import load_bundled_lexicon
from cged.text.units import TextUnit
from tests.samples import CORRECT_EDGE_CASES, EXAMPLES, PAIRS, make_edit

SENTENCE = "我去年在北京认识了很多朋友，我们常常一起学习汉语。"


@pytest.fixture(scope="module")
def confusions():
    return ConfusionSampler(ConfusionTables.load_bundled(), [("高兴", "欣喜")])


def test_list_candidates(confusions):
    assert "欣喜" in confusions.list_candidates("高兴")["synonym"]
    assert "再" in confusions.list_candidates("在")["sound"]
    assert confusions.list_candidates("发展")["japanese"] == ["発展"]
    assert "学生" in confusions.list_candidates("学习")["related"]
    assert "的" in confusions.list_candidates("地")["mined"]
    assert "入" in confusions.list_candidates("人")["shape"]


def test_mine_tables():
    tables = mine_tables(
        [TextUnit("1", "个书很好", (make_edit(1, 1, "S", "本"), make_edit(3, 3, "R")), "本 书好")]
        * 2
    )
    assert (tables.mined, tables.redundant) == ({"本": {"个": 2}}, {"很": 2})


@given(st.sampled_from([SENTENCE, *CORRECT_EDGE_CASES]), st.integers(0, 10**6))
def test_random_edits_restore_sentence(confusions, sentence, seed):
    text, edits = RandomCorrupter(confusions, 0.4, 0.1).corrupt_sentence(sentence, Random(seed))
    assert all(e.is_within(text) for e in edits)
    assert apply_edits(text, edits) == sentence


def test_random_scheme_skips_names(confusions):
    corrupter = RandomCorrupter(confusions, 0.3, 0)
    edits = [
        e for seed in range(300) for e in corrupter.corrupt_sentence(SENTENCE, Random(seed))[1]
    ]
    assert {e.type for e in edits} == set("RMSW")
    assert not any(e.answers == ("北京",) for e in edits)


@pytest.mark.slow
def test_output_ignores_workers_and_shards(cli, write):
    clean = write("clean.txt", "我没有钱。\n\n" * 8100)
    whole = cli("synth", clean, "--workers", 1).lines
    assert cli("synth", clean, "--workers", 2).lines == whole
    parts = [
        line
        for i in (1, 2, 3)
        for line in cli("synth", clean, "--workers", 1, "--shard", f"{i}/3").lines
    ]
    assert sorted(parts, key=lambda line: int(json.loads(line)["id"])) == whole
    assert cli("synth", clean, "--workers", 1, "--seed", 2).lines != whole


def sample_corruptions(generator, text, sample_count=60):
    unit = TextUnit("1", text, (), text)
    return {
        apply_corruptions(unit, generator(text, Random(seed))).text for seed in range(sample_count)
    }


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("我没有钱。", "我不有钱。"),
        ("这是第二次。", "这是第两次。"),
        ("因为下雨，所以不去。", "因为下雨，但是不去。"),
        ("他比我高。", "他比我很高。"),
        ("明天跟老师见面。", "明天见面老师。"),
        ("我们见过面。", "我们见面过。"),
        ("他在图书馆学习。", "他学习在图书馆。"),
    ],
)
def test_rules_make_errors(right, wrong):
    assert wrong in sample_corruptions(RuleCorrupter({}, punctuation=False), right)


def test_rules_and_typos_cover_every_kind():
    kinds = {rule.kind for rule in load_bundled_rules()} | {"sound-typo", "other"}
    assert kinds == set(KINDS) - {"word-list"} | {"other"}


def test_patterns_generalize():
    pairs = [("他学习在学校。", "他在学校学习。"), ("她是很忙。", "她很忙。")] * 2
    units = [
        TextUnit("1", wrong, tuple(annotate_pair(wrong, right)), right) for wrong, right in pairs
    ]
    patterns = PatternCorrupter(count_patterns(units, {"在", "很"}), ["在", "很"])
    assert sample_corruptions(patterns, "我们在医院学习。") == {"我们学习在医院。"}
    assert sample_corruptions(patterns, "我很累。") == {"我是很累。"}


def test_typos_are_confusable():
    seen = [
        TextUnit("1", "以经", (make_edit(1, 2, "S", "已经"),)),
        TextUnit("2", "个", (make_edit(1, 1, "S", "本"),)),
    ]
    assert count_typos(seen) == {"已经": {"以经": 1}}
    typos = sample_corruptions(
        TypoCorrupter(count_typos(seen), ConfusionTables.load_bundled().vocabulary), "已经", 200
    )
    assert {"以经", "己经", "经已", "已已经"} <= typos
    replaced = [typo[0] for typo in typos if len(typo) == 2 and typo[1] == "经"]
    assert all(load_bundled_lexicon().are_confusable("已", character) for character in replaced)


@given(
    st.sampled_from([name for name in SCHEMES if name not in ("typing", "model")]),
    st.sampled_from([SENTENCE, *CORRECT_EDGE_CASES]),
    st.integers(0, 10**6),
)
def test_scheme_keeps_target(scheme, sentence, seed):
    clean = simplify_unit(TextUnit("1", sentence, (), sentence))
    assert build_corrupter(SynthesisConfig(scheme))(clean, Random(seed)).target == clean.text


def test_existing_errors_are_kept():
    unit = TextUnit("1", "我昨天买了一个书，今天已经看完了。", (make_edit(7, 7, "S", "本"),))
    corrupted = [
        build_corrupter(SynthesisConfig("typos"))(unit, Random(seed)) for seed in range(40)
    ]
    assert {each.target for each in corrupted} == {unit.target}
    assert sum(len(each.edits) > 1 for each in corrupted) > 20


def test_rate_options_select_random_scheme(cli, write):
    clean = write("clean.txt", SENTENCE + "\n")
    by_name = cli("synth", clean, "--workers", 1, "--scheme", "random").lines
    assert cli("synth", clean, "--workers", 1, "--word-rate", 0.08).lines == by_name
    assert "belong to" in cli("synth", clean, "--word-rate", 0.1, "--scheme", "typos", code=2).err


def test_ids_stay_out_of_text(cli):
    lines = cli("synth", EXAMPLES / "corrected.txt", "--scheme", "typos").lines
    expected = [row.split("\t")[1] for row in read_lines(EXAMPLES / "corrected.txt")]
    assert [json.loads(line)["corrected"] for line in lines] == list(map(to_simplified, expected))


@pytest.mark.parametrize(
    ("correct", "expected"),
    [
        ("我妈妈是老师，她教数学。", "我妈妈是老师，他教数学。"),
        ("通过不断的努力，考上了大学。", "通过不断地努力，考上了大学。"),
        ("我觉得好。", "我觉得觉得好。"),
        ("我觉得好。", "觉得"),
    ],
)
def test_typing_scheme(correct, expected):
    corrupt_unit, unit = build_corrupter(SynthesisConfig("typing")), TextUnit("1", correct, ())
    assert expected in {corrupt_unit(unit, Random(seed)).text for seed in range(40)}


@pytest.mark.slow
def test_model_scheme_samples_learner_errors(cli, tiny_settings, write, tmp_path):
    sources = "stages.0.data=[{path='hsk.jsonl', use='reversed'}]", "stages.0.epochs=400"
    cli("train", "tiny/position", *(f"--set={each}" for each in tiny_settings(tmp_path, *sources)))
    clean = write("clean.txt", "".join(f"{target}\n" for _, target in PAIRS[:4]) * 10)
    lines = cli("synth", clean, "--generator", tmp_path, "--only-changed").lines
    units = list(parse_records(lines, "output", parse_unit_record))
    assert {(unit.text, unit.target) for unit in units} >= set(PAIRS[:4])
    assert all(unit.target == unit.corrected != unit.text for unit in units)
    assert "require each other" in cli("synth", clean, "--scheme", "model", code=2).err
