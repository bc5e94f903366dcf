"""`cged diagnose` from file to file, with a stand-in for the models."""

import io
import json
import os
import re
import subprocess
import sys

import docx
import pytest

import cged
from cged.formats.documents import InputOptions
from cged.formats.inputs import read_units
from cged.formats.stdin_stream import stream_documents
from cged.outputs.writers import FORMATS
from cged.text.prose import predict_on_prose
from cged.voting.options import DecisionOptions
from tests.rule_model import predict_by_rule

DOG, DOG_FIXED = "他养了一个狗。", "他养了一只狗。"


class RuleDiagnoser:
    language, options = "en", DecisionOptions()

    def predict(self, units, *_, **__):
        return predict_on_prose(predict_by_rule, units)


@pytest.fixture(autouse=True)
def load_options(monkeypatch):
    """The keywords that the command loaded its models with."""
    options = {}
    monkeypatch.setattr("cged.pipeline.load", lambda *_, **k: options.update(k) or RuleDiagnoser())
    return options


@pytest.fixture
def essays(tmp_path, write):
    (directory := tmp_path / "essays").mkdir()
    document = docx.Document()
    document.add_paragraph(DOG, "Quote")
    document.save(directory / "安娜.docx")
    write("essays/~$安娜.docx", "Word's lock file")
    write("essays/Tom.txt", DOG)
    return directory


def read_texts(path):
    return [unit.text for unit in read_units(path)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "春天来了\n他养了一个狗\n王明\t5月1日\n"),
        ("a.txt", f"小王：\t{DOG}\n小李：\t{DOG}\n"),
        ("a.txt", "我的狗\r\n\r\n　　我的朋友很喜欢动\r\n物。去年，他养了一个\r\n狗。"),
        ("a.csv", f'id,name,text\r\n01,"王,明",{DOG}\r\n'),
        ("a.json", f'[{{"text": "{DOG}"}}]'),
        ("a.md", "# 狗\n\n他养了一个**狗**。\n"),
    ],
    ids=range(6),
)
def test_corrected_keeps_document(cli, write, tmp_path, name, text):
    cli("diagnose", write(name, text), "--format", "corrected", "-o", tmp_path / f"new-{name}")
    assert (tmp_path / f"new-{name}").read_bytes().decode() == text.replace("一个", "一只")


@pytest.mark.parametrize(
    ("output_format", "expected"),
    [
        ("cged", ["0007, 6, 6, S, 只"]),
        ("sentences", [f"={DOG_FIXED}"]),
        ("pairs", [f"0007\t'={DOG}\t'={DOG_FIXED}"]),
    ],
)
def test_line_formats(cli, write, output_format, expected):
    source = write("a.txt", f"(NID=0007) ={DOG}")
    assert cli("diagnose", source, "--format", output_format).lines == expected


def test_m2_keeps_markup(cli, write, tmp_path):
    cli("diagnose", write("a.md", "他学习**在家**，养了一**个**狗。"), "-o", tmp_path / "a.m2")
    assert read_units(tmp_path / "a.m2")[0].corrected == "他学习**在家**，养了一**只**狗。"


def test_options_reach_load(cli, write, load_options):
    words, fixes = write("words.txt", "喜茶"), write("fixes.tsv", "因该\t应该")
    arguments = ["--suggestions", "--disable", "de", "--disable", "le", "--replace", "nmt=mine"]
    cli("diagnose", "--text", DOG, *arguments, "--never-flag", words, "--replacements", fixes)
    expected = {"suggestions": True, "disable": ["de", "le"], "replace": ["nmt=mine"]}
    assert load_options.items() >= (expected | {"never_flag": words, "replacements": fixes}).items()


def test_input_options(cli, write):
    source = write("a.txt", f"1\t王明\t{DOG}\n", "gbk")
    assert "2 (王明)" in cli("diagnose", source, code=2).err
    arguments = "--text-column", "3", "--name-column", "2", "--encoding", "gbk", "--layout", "ids"
    assert cli("diagnose", source, *arguments).lines == ["1, 5, 5, S, 只"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", f"    {DOG}"),
        ("a.md", f"\t{DOG}"),
        ("a.md", f"```\n{DOG}"),
        ("a.csv", "id,text\n1,????????"),
        ("a.txt", "wǒ hěn hǎo"),
        ("a.txt", "I bought a book."),
        ("a.txt", "我唔知佢去咗邊度。"),
    ],
    ids=range(7),
)
def test_unchecked_text_is_reported(cli, write, name, text):
    result = cli("diagnose", write(name, text), "--format", "text")
    assert "Not checked: " in result.out
    assert "correct" not in result.out.split()


@pytest.mark.parametrize("output_format", FORMATS)
def test_every_format_reports_unchecked(cli, tmp_path, output_format):
    output = tmp_path / ("out.docx" if output_format == "docx" else "out")
    result = cli("diagnose", "--text", "Hello", "--format", output_format, "-o", output)
    assert "Not checked: there are no Chinese characters (ids: 1)" in result.err
    if output_format in ("text", "html", "jsonl"):
        assert re.search("no Chinese characters|no-chinese", output.read_text("utf-8"))


@pytest.mark.parametrize("output_format", ["text", "html"])
def test_partly_checked_text_shows_both(cli, output_format):
    result = cli("diagnose", "--text", f"{DOG}\n\n我唔知佢去咗邊度。", "--format", output_format)
    assert "只" in result.out
    assert re.search(r'unchecked_reason": ?"partial"|\n +Not checked: a part', result.out)


def test_hidden_markdown_is_not_published(cli, write):
    text = f"---\nnote: 秘密\n---\n<!-- 秘密\n秘密 -->\n\n好。<!--秘密-->{DOG}\n\n---\n"
    result = cli("diagnose", source := write("a.md", text), "--format", "html")
    assert ("秘密" in result.out, result.err) == (False, "")
    assert cli("diagnose", source, "--format", "corrected").out == text.replace("一个", "一只")


def test_directory_order_and_bad_file(cli, write, tmp_path):
    (tmp_path / "in").mkdir()
    for name in (
        "in/essay 10.txt",
        "in/essay 9.md",
        "in/.hidden.txt",
        "in/scan.pdf",
        "in/bad.docx",
    ):
        write(name, DOG)
    result = cli("diagnose", tmp_path / "in")
    assert result.lines == ["essay%209.md:1, 5, 5, S, 只", "essay%2010.txt:1, 5, 5, S, 只"]
    assert "left out, by their suffixes: scan.pdf" in result.err
    assert "bad.docx is damaged" in result.err


def test_directory_with_gbk_file_name(cli, tmp_path):
    (tmp_path / os.fsdecode("安娜.txt".encode("gbk"))).write_text(DOG, "utf-8")
    assert cli("diagnose", tmp_path).lines == ["%B0%B2%C4%C8.txt:1, 5, 5, S, 只"]
    cli("diagnose", tmp_path, "-o", tmp_path / "class.html")


@pytest.mark.parametrize("output_format", FORMATS)
def test_gbk_file_name_in_every_format(cli, tmp_path, output_format):
    (directory := tmp_path / "in").mkdir()
    (directory / (name := os.fsdecode("安娜.txt".encode("gbk")))).write_text(DOG, "utf-8")
    cli("diagnose", directory, "--format", output_format, "-o", output := tmp_path / "out")
    if output_format == "corrected":
        assert (output / name).read_text("utf-8") == DOG_FIXED
    elif output_format == "docx":
        assert read_texts(output / f"{name}.docx") == [DOG_FIXED]
    else:
        assert "只" in output.read_text("utf-8")


def test_error_escapes_gbk_file_name(tmp_path):
    command = [sys.executable, "-m", "cged", "diagnose", "安娜.txt".encode("gbk")]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert re.fullmatch(r"cged: error: (\\\w+)+\.txt: No such file or directory\n", result.stderr)


@pytest.mark.parametrize(("name", "text"), [("a.txt", DOG), ("a.json", f'[{{"text": "{DOG}"}}]')])
def test_output_does_not_replace_model_metadata(cli, write, tmp_path, name, text):
    (tmp_path / "mine").mkdir()
    metadata = write("mine/model.json", '{"version": 3}')
    result = cli("diagnose", write(name, text), "--model", metadata.parent, "-o", metadata, code=2)
    assert str(metadata) in result.err
    assert metadata.read_text() == '{"version": 3}'


def test_subdirectory_names_pupil(cli, write, tmp_path):
    for name in ("安娜/1.txt", "安娜/2.txt", "我的家/Tom.txt"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        write(f"in/{name}", DOG)
    cli("diagnose", tmp_path / "in", "-o", output := tmp_path / "class.docx")
    assert read_texts(output) == ["安娜", DOG_FIXED, DOG_FIXED, "我的家/Tom", DOG_FIXED]


def test_class_file_groups_rows_and_reports_empty_file(cli, write, tmp_path):
    table = write("a.csv", f"name,text\n安娜,{DOG}\n大卫,很好。\n安娜,好。")
    result = cli("diagnose", table, write("Tom.txt", ""), "-o", output := tmp_path / "class.docx")
    assert read_texts(output) == ["安娜", DOG_FIXED, "好。", "大卫", "很好。", "Tom"]
    assert "Not checked: there is no text (ids: Tom.txt:1)" in result.err


def test_word_input(cli, essays, tmp_path):
    cli("diagnose", essays / "安娜.docx", "-o", marked := tmp_path / "marked.docx")
    document = docx.Document(marked)
    assert (read_texts(marked), document.paragraphs[0].style.name) == ([DOG_FIXED], "Quote")
    assert ["只" in comment.text for comment in document.comments] == [True]
    assert cli("diagnose", essays / "安娜.docx", "--format", "corrected").lines == [DOG_FIXED]


@pytest.mark.parametrize(
    ("output_format", "names"),
    [
        ("corrected", {"安娜.docx", "Tom.txt", "Tom.txt.docx"}),
        ("docx", {"安娜.docx", "Tom.txt (2).docx", "Tom.txt.docx"}),
    ],
)
def test_output_directory(cli, essays, tmp_path, output_format, names):
    (essays / "Tom.txt.docx").write_bytes((essays / "安娜.docx").read_bytes())
    for _ in range(2):  # cged may replace its own files
        cli("diagnose", essays, "--format", output_format, "-o", tmp_path / "out")
    texts = {path.name: read_texts(path) for path in (tmp_path / "out").iterdir()}
    assert texts == {name: [DOG_FIXED] for name in names}


def test_output_directory_for_one_file(cli, essays, tmp_path):
    cli("diagnose", essays / "Tom.txt", "--format", "corrected", "-o", f"{tmp_path}/out/")
    assert read_texts(tmp_path / "out/Tom.txt") == [DOG_FIXED]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("essays/Tom.txt --format docx", "needs `-o NAME.docx`"),
        ("essays/Tom.txt --format corrected -o a.docx", "is not .docx"),
        ("essays/Tom.txt -o a.csv", "is not .csv"),
        ("essays/Tom.txt -o a.json", "is not .json"),
        ("essays/Tom.txt -o a.xlsx", "is not .xlsx"),
        ("essays/Tom.txt -o a.pdf", "no format is written as .pdf"),
        ("essays/Tom.txt --format text -o a.html", "not written as .html"),
        ("essays/Tom.txt -o out/", "is a directory"),
        ("essays/Tom.txt -o essays/Tom.txt --force", "also an input"),
        ("essays/Tom.txt -o originals/Tom.txt", "--force"),
        ("essays --format corrected -o originals", "--force"),
        ("essays -o all.csv", "need a directory"),
        ("essays/Tom.txt -o a.xz", "no format is written as .xz"),
        ("essays --format corrected", "need a directory"),
        ("essays --format docx -o essays", "inside the input"),
        ("essays -o essays/class.docx", "inside the input"),
    ],
)
def test_output_is_refused(cli, write, essays, monkeypatch, arguments, message):
    monkeypatch.chdir(root := essays.parent)
    (root / "originals").mkdir()
    write("originals/Tom.txt", "my only copy")
    files = {path: path.read_bytes() for path in root.rglob("*.*")}
    assert message in cli("diagnose", *arguments.split(), code=2).err
    assert {path: path.read_bytes() for path in root.rglob("*.*")} == files


def test_force_and_csv_suffix(cli, write):
    source, output = write("a.csv", f"id,text\n1,{DOG}\n"), write("b.csv", "old")
    cli("diagnose", source, "-o", output, "--force")
    assert output.read_text("utf-8") == f"id,text\n1,{DOG_FIXED}\n"


def test_mark_files(essays, tmp_path):
    cged.mark_files(essays, tmp_path / "class.docx", RuleDiagnoser())
    assert read_texts(tmp_path / "class.docx") == ["Tom", DOG_FIXED, "安娜", DOG_FIXED]
    cged.mark_files(essays, tmp_path / "class.html", RuleDiagnoser(), language="zh")
    assert "安娜" in (tmp_path / "class.html").read_text("utf-8")
    with pytest.raises(cged.InputError, match="also an input"):
        cged.mark_files(essays, essays / "安娜.docx", RuleDiagnoser(), force=True)


@pytest.mark.parametrize(
    ("line", "layout", "ids"),
    [
        (f"{DOG}\n", None, "12"),
        ("他养了一个狗\n", "lines", "12"),
        ("N\t好。\n", None, "78"),
        ('{"id": N, "text": "好。"}\n', None, "78"),
    ],
    ids=range(4),
)
def test_stream_documents_answers_each_line(monkeypatch, line, layout, ids):
    read_end, write_end = os.pipe()
    with open(read_end) as stdin, open(write_end, "w", 1, encoding="utf-8") as keyboard:
        monkeypatch.setattr(sys, "stdin", stdin)
        documents = stream_documents(InputOptions(layout))
        for number, expected_id in zip("78", ids, strict=True):
            keyboard.write(line.replace("N", number))
            document = next(documents)
            assert [unit.id for unit in document.units] == [expected_id]
            assert document.apply_changes({}).decode() == line.replace("N", number)
        keyboard.close()
        assert list(documents) == []


class SlowPipe(io.RawIOBase):
    """Gives at most `size` bytes at a time, from a descriptor that is no regular file."""

    def __init__(self, data, size, descriptor):
        self.stream, self.size, self.fileno = io.BytesIO(data), size, lambda: descriptor

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.stream.readinto(memoryview(buffer)[: self.size])


@pytest.mark.parametrize(
    "text",
    [
        f"{DOG}\n我非常喜欢中国的文\n化。虽然很累，但\n是他养了一个狗。",
        f"{DOG}\n\n```\n{DOG}\n```\n",
        f"id,text\n1,{DOG}\n2,很好。\n",
        f"1\t{DOG}\n2\t很好。\n3\t好",
        json.dumps([{"text": DOG}] * 2, indent=1),
    ],
    ids=range(5),
)
def test_stdin_is_independent_of_timing(cli, write, monkeypatch, text):
    formats = ("pairs", "corrected")
    expected = [cli("diagnose", write("a.txt", text), "--format", name).out for name in formats]
    with open(os.devnull) as device:
        for size in (1, 20, 1000):
            for name, output in zip(formats, expected, strict=True):
                pipe = io.BufferedReader(SlowPipe(text.encode(), size, device.fileno()))
                monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
                assert cli("diagnose", "-", "--format", name).out == output
