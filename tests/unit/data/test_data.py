import lzma
import subprocess

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz import fuzz, process

from cged.data import everyday
from cged.data.answers import recover_answers
from cged.data.overlap import NearDuplicateIndex, filter_near_duplicates
from cged.data.packed import PackedCorpus
from cged.data.prepare import read_official_units
from cged.formats.inputs import read_records
from cged.text.chinese_script import to_simplified
from cged.text.segments import compute_segment_bounds
from cged.text.units import TextUnit
from tests.samples import format_markup_lines, make_edit

DEVELOPMENT = "我觉得学习汉语最重要的是每天跟中国朋友聊天。"


@pytest.fixture
def official(tmp_path, write, monkeypatch):
    monkeypatch.setattr(everyday, "TRAINING_PATH", write("everyday.tsv", "other\t很好好。\t很好。"))
    units = [
        TextUnit("1", "我買了一個書。", (make_edit(5, 5, "S"),), "我買了一本書。"),
        TextUnit("2", "我买了一个书", (make_edit(5, 5, "S"),), "我买了一本书"),
        TextUnit("3", DEVELOPMENT.replace("觉得", "认为"), (make_edit(1, 1, "R"),)),
        TextUnit("4", "好。", (make_edit(1, 9, "R"),)),
        TextUnit("5", "这是测试的句子。", ()),
    ]
    files = {
        "cged2018/train_CGED2018.xml": "\n".join(format_markup_lines(units)),
        "cged2018/test_CGED2018.xml": f"1\t{DEVELOPMENT}\n",
        "cged2018/test_truth0.txt": "1,\tcorrect\n",
        "cged2020/test_2020-m.txt": "1\t这是测试的句子。\n",
    }
    for name, text in files.items():
        (tmp_path / "official" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "official" / name).write_text(text, "utf-8")
    return tmp_path / "official"


def test_download_copies_or_clones(cli, official, tmp_path):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Add data"]):
        subprocess.run(["git", *command], cwd=official, check=True)
    for name, source in (("copied", official), ("cloned", official.as_uri())):
        cli("data", "download", source, "-o", tmp_path / name)
        assert (tmp_path / name / "cged2018/test_truth0.txt").read_text() == "1,\tcorrect\n"
    assert (
        "already exists" in cli("data", "download", official, "-o", tmp_path / "copied", code=2).err
    )
    assert (
        "cannot fetch"
        in cli("data", "download", tmp_path / "none", "-o", tmp_path / "x", code=2).err
    )
    assert not (tmp_path / "x").exists()


def test_prepare_converts_recovers_and_removes(cli, official, tmp_path):
    printed = cli("data", "prepare", official, "-o", tmp_path / "out", "--fairseq").lines
    assert printed[1].split() == ["hsk.jsonl", "5", "1", "0", "1", "2", "1", "1", "1"]
    (unit,) = read_records(tmp_path / "out/hsk.jsonl")
    assert (unit.text, unit.edits) == ("我买了一个书。", (make_edit(5, 5, "S", "本"),))
    assert (tmp_path / "out/fairseq/hsk.tgt").read_text("utf-8") == "我 买 了 一 本 书 。\n"


def test_check_reads_workbook(cli, tmp_path):
    workbook = openpyxl.Workbook()
    for row in (("原句", "修改后"), ("他不有书。", "他没有书。"), ("他不有书。", "他没书。")):
        workbook.active.append(row)
    workbook.save(tmp_path / "pairs.xlsx")
    _, unit_count, *_, repeat_count = cli("data", "check", tmp_path / "pairs.xlsx").lines[1].split()
    assert (unit_count, repeat_count) == ("2", "1")


def test_check_reports_broken_spans_and_overlap(cli, official):
    files = official / "cged2018/train_CGED2018.xml", official / "cged2018/test_CGED2018.xml"
    printed = cli("data", "check", *files, code=1).out
    assert "1-9 lies outside the text of 4" in printed
    assert f"1 units of {files[0]} have a duplicate or near duplicate" in printed


@pytest.mark.parametrize("corrected", ["他买了一本新的书。", "昨天他买了一本新的书！"])
def test_recover_answers(corrected):
    spans = [make_edit(8, 8, "M"), make_edit(2, 2, "R"), make_edit(6, 6, "S")]
    expected = (make_edit(2, 2, "R"), make_edit(6, 6, "S", "本"), make_edit(8, 8, "M", "的"))
    assert recover_answers("他是买了一个新书。", spans, corrected) == expected


def test_near_duplicates():
    assert DEVELOPMENT[2:] + "对不对？" in NearDuplicateIndex([DEVELOPMENT])
    assert "我觉得学习英语很难。" not in NearDuplicateIndex([DEVELOPMENT])
    assert filter_near_duplicates(
        ["一二三四五六七八甲乙", "一二三四五六七甲乙丙"], ["一二三四五六七八九十"]
    ) == [
        False,
        True,
    ]


def test_simplified_text_is_not_converted():
    assert to_simplified("这本著作讲的是哪吒。") == "这本著作讲的是哪吒。"
    assert to_simplified("他看著我們。") == "他看着我们。"


@given(st.text("我們乾著髮后。，！” a😀\0", max_size=60), st.integers(2, 20))
def test_segments_cover_text(text, limit):
    assert len(to_simplified(text)) == len(text)
    segments = [text[start:end] for start, end in compute_segment_bounds(text, limit)]
    assert "".join(segments) == text
    assert all(0 < len(segment) <= limit for segment in segments)


def test_prepare_without_official_data(cli, official, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = "".join(f"我有{n}个书。\t我有{n}本书。\n" for n in range(20))
    cli("data", "prepare", "--pairs", write("pairs.tsv", pairs), "-o", "out")
    development, training = (read_records(f"out/{name}.jsonl") for name in ("dev", "pairs"))
    assert [unit.text for unit in development] == ["我有9个书。", "我有19个书。"]
    assert development[0].edits == (make_edit(4, 4, "S", "本"),)
    assert len(training) == 18


def test_prepare_protects_input(cli, official, write, tmp_path):
    pair = '{"text": "他是很高。", "corrected": "他很高。"}\n'
    own = write("pairs.jsonl", pair)
    refusal = cli("data", "prepare", official, "--pairs", own, "-o", tmp_path, code=2).err
    assert "is also an input" in refusal
    assert own.read_text("utf-8") == pair


def test_prepare_drops_held_out_and_unparsed(cli, official, write, tmp_path):
    untyped = '<ERROR start_off="1" end_off="1" type=""></ERROR>'
    markup = f'<DOC><TEXT id="9">他是很高。</TEXT><CORRECTION>他很高。</CORRECTION>{untyped}</DOC>'
    write("official/cged2018/train_CGED2018.xml", markup)
    clean, test = write("clean.txt", "今天很好。\n明天下雨。\n"), write("test.txt", "今天很好！\n")
    cli("data", "prepare", official, "--clean", clean, "--hold-out", test, "-o", tmp_path / "out")
    assert [unit.text for unit in read_records(tmp_path / "out/clean.jsonl")] == ["明天下雨。"]
    assert read_records(tmp_path / "out/hsk.jsonl") == []


def test_everyday_sets_are_distinct():
    training, development = (
        [example.text for example in everyday.read_everyday(path)]
        for path in (everyday.TRAINING_PATH, everyday.DEVELOPMENT_PATH)
    )
    assert len(set(training)) >= 15_000
    assert process.cdist(training, development, scorer=fuzz.ratio).max() < 62


def test_prepare_reads_lang8(cli, official, write, tmp_path):
    rows = [
        "1\t2\t他是很高。\t他很高。\t他是很高的。",
        "2\t0\t明天下雨。",
        "3\t1\t他是很高。\t他很高。",
        "4\t1\t我有三个书。\t请多多关照！",
    ]
    path = tmp_path / "data.train.xz"
    path.write_bytes(lzma.compress("\n".join(rows).encode()))
    lines = cli("data", "prepare", official, "--pairs", f"lang8={path}", "-o", tmp_path).lines
    assert lines[1].split()[:7] == ["lang8.jsonl", "5", "0", "1", "1", "0", "3"]
    corpus = PackedCorpus(tmp_path / "lang8.jsonl.packed")
    targets = {unit.target for unit in corpus.read_units("all", 0, corpus.count_tokens("all"))}
    assert targets == {"他很高。", "他是很高的。", "明天下雨。"}


def test_prepare_refuses_reserved_name(cli, official, write):
    pairs = write("pairs.tsv", "他是很高。\t他很高。")
    assert (
        "dev is in use" in cli("data", "prepare", official, "--pairs", f"dev={pairs}", code=2).err
    )


def test_pairs_supply_official_corrections(cli, official, write, tmp_path):
    unit = TextUnit("1", "他有三个书。", (make_edit(4, 4, "S"),))
    write("official/cged2018/train_CGED2018.xml", "\n".join(format_markup_lines([unit])))
    pairs = write("pairs.tsv", "他有三个书。\t他有三本书。")
    cli("data", "prepare", official, "--pairs", pairs, "-o", tmp_path / "out")
    assert read_records(tmp_path / "out/hsk.jsonl")[0].edits == (make_edit(4, 4, "S", "本"),)


def test_original_2017_file_is_read(real_data):
    units = read_official_units(real_data / "cged_originals", ("cged2017/train*",))
    assert len(units) > 10_400
