import json

import docx
import pytest

import cged
from cged.formats.m2 import format_m2_block, parse_m2
from cged.formats.run_file import format_run_line
from cged.parallel_text.readers import read_id_list, read_references, read_system_output
from ensemble.runs import Alternative, Prediction, Proposal, Rewrite
from tests.samples import make_edit

BOOK, BOOK_FIXED = "我昨天买了一个书。", "我昨天买了一本书。"
TALL, TALL_FIXED = "他比我很高。", "他比我高。"
EXPECTED = ["1, 7, 7, S, 本", "2, 4, 4, R"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lang8.txt", f"1\t2\t{BOOK}\t{BOOK_FIXED}\t我昨天买了书。\n1\t1\t{TALL}\t{TALL_FIXED}\n"),
        ("columns.tsv", f"{BOOK}\t{BOOK_FIXED}\t我昨天买了书。\n{TALL}\t{TALL_FIXED}\n"),
        (
            "rows.tsv",
            f"a\t{BOOK}\t{BOOK_FIXED}\nb\t{TALL}\t{TALL_FIXED}\na\t{BOOK}\t我昨天买了书。\n",
        ),
    ],
)
def test_read_references_keeps_every_reference(write, name, text):
    entries = read_references(write(name, text)).entries.values()
    assert [(entry.source, entry.corrections) for entry in entries] == [
        (BOOK, (BOOK_FIXED, "我昨天买了书。")),
        (TALL, (TALL_FIXED,)),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", "1\t我不知到。\t我不知道。\n0\t你好。\t你好。\n1\t我很高心。\t我很高兴。\n"),
        ("a.json", json.dumps([{"original_text": "我不知到。", "correct_text": "我不知道。"}])),
    ],
)
def test_read_references_reads_spelling_corpora(write, name, text):
    first, *_ = read_references(write(name, text)).entries.values()
    assert (first.source, first.corrections) == ("我不知到。", ("我不知道。",))


def test_read_references_refuses_note(write):
    with pytest.raises(cged.InputError, match=r"gold.tsv:2: '同上' is a note"):
        read_references(write("gold.tsv", f"{BOOK}\t{BOOK_FIXED}\n{TALL}\t同上\n"))


def test_read_system_output_warns_of_several_outputs(write, caplog):
    path = write("run.tsv", f"1\t{BOOK}\t{BOOK_FIXED}\t{BOOK}\n")
    assert cged.score(path, [(BOOK, BOOK_FIXED)], metric="f05") == (1, 0, 0)
    assert "run.tsv:1: several outputs" in caplog.text


def test_read_system_output_keeps_empty_line(write, caplog):
    path = write("run.txt", f"\n{TALL_FIXED}\n")
    assert cged.score(path, [(BOOK, BOOK_FIXED), (TALL, TALL_FIXED)], metric="f05") == (1, 1, 1)
    assert "1 empty outputs" in caplog.text


@pytest.mark.parametrize("output", [[None], {"1": 7}, [[(1, 1, "R")]], 3])
def test_read_system_output_refuses_other_types(output):
    with pytest.raises(cged.InputError, match=r"the run: .*expected"):
        read_system_output(output)


def test_run_file_round_trip(write):
    edit, other = make_edit(7, 7, "S", "本", "些"), make_edit(7, 7, "R")
    alternatives = (Alternative((other,), 0.125),)
    chosen = Proposal(edit, 0.9, (0.75, 0.25), 1, 0.5, False, "kind", "why", 0, False, alternatives)
    suggestion = Proposal(make_edit(1, 1, "R"), 0.1, applied=False, is_suggestion=True)
    rewrites = (Rewrite(BOOK_FIXED, 0.5, (edit,)),)
    prediction = Prediction("a", BOOK, 0.9, (chosen, suggestion), (Proposal(other),), rewrites, "x")
    corpus = read_system_output(write("run.jsonl", format_run_line(prediction, model="large")))
    assert (corpus.to_run().predictions, corpus.model) == ({"a": prediction}, "large")
    assert corpus.labels == {"a": [make_edit(7, 7, "S", "本")]}


@pytest.mark.parametrize("old_comment", [False, True])
def test_m2_keeps_id(old_comment):
    lines = list(format_m2_block(BOOK, [make_edit(7, 7, "S", "本")], unit_id="x|||7"))
    if old_comment:
        lines[1] = lines[1].replace("id=", 'cged1:{"id":"').replace("7|||0", '7"}|||0')
    (unit,) = parse_m2(lines, "a.m2")
    assert (unit.id, unit.corrected) == ("x|||7", BOOK_FIXED)


def test_annotate_reads_word_corrections(cli, tmp_path):
    for name, texts in ("essay", [BOOK, TALL]), ("corrected", [BOOK_FIXED, "", TALL_FIXED]):
        document = docx.Document()
        for text in texts:
            document.add_paragraph(text)
        document.save(tmp_path / f"{name}.docx")
    assert cli("annotate", tmp_path / "essay.docx", tmp_path / "corrected.docx").lines == EXPECTED


def test_annotate_keeps_spaces_of_correction(cli, write):
    corrected = "他是我的 good, old friend。"
    pairs = write("pairs.tsv", f"他是我的朋友。\t{corrected}\n")
    assert cli("annotate", pairs, "--format", "corrected").lines == [corrected]
    assert cged.annotate("他是我的朋友。", corrected)[0].answers == ("good, old friend",)


@pytest.mark.parametrize(
    "text",
    ["3\n7\n", "id,text\n3,好\n7,好\n", "(sid=3)\t好\n7, 1, 1, R\n", "(NID=3) 好\n(pid=7)\t好\n"],
)
def test_read_id_list_from_file(write, text):
    assert read_id_list(str(write("ids.txt", text))) == ["3", "7"]


def test_select_takes_ids_and_ranges():
    gold = read_references({unit_id: [] for unit_id in ["01", "2", "3", "9", "1-9", "A-1"]})
    assert list(gold.select(read_id_list("A-1, 1-2")).entries) == ["01", "2", "A-1"]
    assert list(gold.select(["1-9", 3]).entries) == ["3", "1-9"]
    with pytest.raises(cged.InputError, match=r"has no id missing\.txt"):
        gold.select(read_id_list("missing.txt"))
