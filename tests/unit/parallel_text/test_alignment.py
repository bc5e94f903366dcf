import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cged
from cged.parallel_text.alignment import is_note
from tests.samples import EXAMPLES, make_edit

PAIRS = [
    ("我昨天买了一个书。", "我昨天买了一本书。"),
    ("他比我很高。", "他比我高。"),
    ("她高兴的说话。", "她高兴地说话。"),
]
SOURCES, CORRECTIONS = map(list, zip(*PAIRS, strict=True))
EXPECTED = ["1, 7, 7, S, 本", "2, 4, 4, R", "3, 4, 4, S, 地"]


def join_lines(lines):
    return "".join(f"{line}\n" for line in lines)


def format_run(texts):
    edits = [{"start": 1, "end": 1, "type": "R"}]
    records = ({"id": i, "text": text, "edits": edits} for i, text in enumerate(texts, 1))
    return join_lines(map(json.dumps, records))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (CORRECTIONS[::-1], "c.txt:1: this corrects unit 3"),
        (["第三课的作业", *CORRECTIONS], "has 4 sentences, but"),
        (["第三课的作业", *CORRECTIONS[:2]], "this corrects unit"),
        (
            ["今日天气晴朗万里无云。", "火车八点从北京站出发。", "苹果五块钱一斤不算贵。"],
            "unrelated",
        ),
    ],
)
def test_annotate_refuses_misaligned_corrections(cli, write, lines, message):
    files = write("s.txt", join_lines(SOURCES)), write("c.txt", join_lines(lines))
    assert message in cli("annotate", *files, code=2).err


def test_annotate_refuses_table_sorted_by_other_key(cli, write):
    names = ["安娜", "王明", "李红"]
    sources = ["姓名,句子", *map(",".join, zip(names, SOURCES, strict=True))]
    corrections = ["姓名,句子", *sorted(map(",".join, zip(names, CORRECTIONS, strict=True)))]
    files = write("s.csv", join_lines(sources)), write("c.csv", join_lines(corrections))
    assert "this corrects unit" in cli("annotate", *files, code=2).err


def test_annotate_pairs_by_source(cli, write):
    pairs = write("c.tsv", join_lines(map("\t".join, reversed(PAIRS))))
    assert cli("annotate", write("s.txt", join_lines(SOURCES)), pairs).lines == EXPECTED


@pytest.mark.parametrize("note", ["同上", "✓", "正确", "#N/A"])
@pytest.mark.parametrize("is_one_file", [False, True])
def test_annotate_takes_note_for_no_change(cli, write, note, is_one_file):
    corrections = [CORRECTIONS[0], note, CORRECTIONS[2]]
    files = [write("s.txt", join_lines(SOURCES)), write("c.txt", join_lines(corrections))]
    if is_one_file:
        files = [write("c.txt", join_lines(map("\t".join, zip(SOURCES, corrections, strict=True))))]
    result = cli("annotate", *files)
    assert result.lines == [EXPECTED[0], "2, correct", EXPECTED[2]]
    assert "c.txt:2: a note" in result.err


@pytest.mark.parametrize(
    ("source", "corrected"),
    [("高心", "开朗"), ("我們買書", "我们买书了"), ("好好好好。", "好好。")],
)
def test_short_correction_is_no_note(source, corrected):
    assert not is_note(source, corrected)


@pytest.mark.parametrize("command", ["score", "report"])
def test_run_about_other_text_is_refused(cli, write, tmp_path, command):
    run, gold = write("run.jsonl", format_run(SOURCES)), write("g.jsonl", format_run(CORRECTIONS))
    rest = [gold] if command == "score" else ["--gold", gold, "-o", tmp_path / "report.html"]
    assert "run.jsonl:1: the text of unit 1 differs" in cli(command, run, *rest, code=2).err


def test_truth_outside_texts_is_refused(write):
    truth = {str(i): [make_edit(40, 41, "R")] for i in (1, 2, 3)}
    with pytest.raises(cged.InputError, match="3 of 3 units have an edit outside"):
        cged.score(write("run.jsonl", format_run(SOURCES)), truth)


@pytest.mark.parametrize("metric", ["f05", "m2", "gleu", "csc"])
@pytest.mark.parametrize(
    ("run", "message"),
    [
        (join_lines(CORRECTIONS[::-1]), "this corrects unit"),
        ("1, correct\n2, 9, 9, R\n", ":2: 9-9"),
    ],
)
def test_text_metric_refuses_misaligned_run(write, metric, run, message):
    with pytest.raises(cged.InputError, match=message):
        cged.score(write("run.txt", run), PAIRS, metric=metric)


def test_sources_may_differ_in_width(write, caplog):
    block = "S 他 说 {} 很 高 心\nA 5 6|||S|||兴|||REQUIRED|||-NONE-|||0\n"
    run, gold = write("run.m2", block.format(":")), write("gold.m2", block.format("："))
    assert cged.score(run, gold, metric="f05") == (1, 0, 0)
    assert "run.m2:1: the source differs" in caplog.text


def test_missing_units_get_notice(caplog):
    cged.score({"1": [], "2": [], "3": []}, EXAMPLES / "truth.txt")
    assert "leaves out 5 of the 8 units" in caplog.text


def test_list_without_ids_is_not_paired_with_other_ids():
    with pytest.raises(cged.InputError, match="not the sentence numbers"):
        cged.score([[], [make_edit(1, 1, "R")]], {"2": [], "1": []})


@given(st.permutations(range(len(PAIRS))))
def test_permuted_outputs_are_scored_by_id_or_refused(order):
    by_id = {str(index + 1): CORRECTIONS[index] for index in order}
    assert cged.score(by_id, PAIRS, metric="f05") == (3, 0, 0)
    if order != sorted(order):
        with pytest.raises(cged.InputError, match="this corrects unit"):
            cged.score(list(by_id.values()), PAIRS, metric="f05")
