"""Truths, uploads, run files and M2."""

import zipfile

import pytest

from cged import InputError
from cged.formats.m2 import format_m2_block, parse_m2
from cged.parallel_text.readers import read_references, read_system_output
from tests.samples import make_edit


def write_zip(path, name, content):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "text",
    [
        "1, 2, 3, S, 了解, ，理解\n2, correct\n",
        "\ufeff1,\t2,\t3,\tS,\t了解,\t，理解\r\n\r\n2,\tcorrect\r\n",
        "1,2,3,s,了解,，理解,\n2,Correct,,,,\n,,,\n",
        "My run\nid;start;end;type;answer\n1;2;3;Selection;了解;，理解\n2;correct\n",
        '"1"\t"2"\t"3"\t"S"\t了解\t，理解\n2\tcorrect\n',
    ],
)
def test_read_references_of_any_form(write, text):
    assert read_references(write("t.txt", text)).labels == {
        "1": [make_edit(2, 3, "S", "了解", "，理解")],
        "2": [],
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1, 2, 3, X", "unknown error type"),
        ("1, a, 3, S", "whole numbers"),
        ("1，2，3，S", "full-width"),
    ],
)
def test_read_references_names_bad_line(write, line, message):
    with pytest.raises(InputError, match=f"t.txt:2: .*{message}"):
        read_references(write("t.txt", f"0, correct\n{line}\n"))


def test_m2_round_trip_by_word():
    text = "我 学习在家，很幸富了"
    edits = (
        make_edit(3, 6, "W", "在家学习"),
        make_edit(8, 8, "M", "我"),
        make_edit(10, 10, "S"),
        make_edit(11, 11, "R"),
    )
    (unit,) = parse_m2(list(format_m2_block(text, edits, by_word=True)), "")
    assert (unit.text, unit.edits) == (text, edits)


def test_run_file_refuses_later_version(write):
    with pytest.raises(InputError, match=r"r.jsonl:1: format version 2"):
        read_system_output(write("r.jsonl", '{"version": 2, "id": "1", "edits": []}'))


def test_upload_refuses_many_lines(tmp_path):
    with pytest.raises(InputError, match="more than 1,000,000 lines"):
        read_references(write_zip(tmp_path / "a.zip", "cged.pred.txt", "\n" * 1_000_001))


@pytest.mark.parametrize(("other", "expected"), [("-inf", [0.5, 0.5]), ("-0.5", [1, 0])])
def test_fairseq_lowest_score(cli, write, tmp_path, other, expected):
    generated = write("out.txt", f"H-0\t{other}\t一 本 书\nH-0\t-inf\t一 些 书\n")
    cli("annotate", write("a.txt", "一个书"), generated, "-o", tmp_path / "run.jsonl")
    rewrites = read_system_output(tmp_path / "run.jsonl").to_run().predictions["1"].rewrites
    assert [rewrite.probability for rewrite in rewrites] == expected
