"""Training markup, parses and sentence labels."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cged import InputError
from cged.data.check import summarize_file
from cged.formats.conllu import parse_conllu
from cged.formats.files import TextFile
from cged.formats.inputs import read_records, read_units
from cged.formats.jsonl import format_corpus_line
from cged.formats.markup import parse_markup
from cged.formats.sentence_labels import parse_sentence_labels
from cged.formats.submission import format_submission_lines, parse_labels
from cged.text.units import TextUnit, Word
from tests.samples import format_conllu, format_markup_lines, make_edit

edits = st.lists(
    st.builds(
        make_edit,
        st.integers(1, 9),
        st.integers(1, 9),
        st.sampled_from("SM"),
        st.sampled_from('甲<"'),
    ),
    unique=True,
    max_size=4,
)

WRONG = "我昨天买了一个书。"


def test_parse_markup_tolerates_damage(write, cli):
    path = write(
        "a.xml",
        '<CJX>\n<TEXT id="1">\n我好\n</TEXT>\n<ERROR start_off="1"end_off="1"type="S"'
        " answer='你，他'</ERROR>\n"
        '</DOC>\n<DOC></DOC>\n<TEXT id="2">a<b</TEXT>\n'
        '<ERROR start_off="1" end_off="1" type=""></ERROR>',
    )
    assert [u[:3] for u in read_records(path)] == [
        ("1", "我好", (make_edit(1, 1, "S", "你", "他"),)),
        ("2", "a<b", ()),
    ]
    assert "a.xml:9: left out an error of unknown type" in cli("data", "check", path, code=1).err


@given(edits, st.text("我<>&; \"'DOC", min_size=1).filter(str.strip))
def test_parse_markup_round_trip(edit_list, text):
    assert parse_labels(format_submission_lines("007", edit_list), "") == {"007": edit_list}
    unit = TextUnit("x_1", text, tuple(edit_list), text)
    assert (
        parse_markup(TextFile.from_lines([*format_markup_lines([unit])]), "").records[0][:4]
        == unit[:4]
    )


def test_parse_conllu_multiword_tokens():
    rows = [("1-2", "我的", "_", "_"), ("1", "我", "3", "nmod:poss"), ("2", "的", "1", "RAD")]
    rows += [("2.1", "是", "_", "_"), ("3", "书包", "0", "root")]
    (unit,) = parse_conllu(format_conllu(rows).split("\n"), "")
    assert unit.text == "我的书包"
    assert unit.words == (Word(0, 1, 2, "nmod"), Word(1, 2, 0, "rad"), Word(2, 4, -1, "root"))


@pytest.mark.parametrize(
    "row",
    [
        ("1", "我", "5", "root"),
        ("2", "我", "0", "root"),
        ("1", "我", "0", "odd"),
        ("1", "a\tb", "0", "root"),
    ],
)
def test_parse_conllu_names_bad_line(row):
    with pytest.raises(InputError, match=r"^f:2: "):
        list(parse_conllu(format_conllu([row]).split("\n"), "f"))


@pytest.mark.parametrize(
    "text", ["1\t很好。\tchecked", "Title\nsentence\tnote\tlabel\n很好。\tchecked\t1"]
)
def test_parse_sentence_labels_ignores_other_columns(text):
    assert [(u.text, u.label) for u in parse_sentence_labels(text.split("\n"), "f")] == [
        ("很好。", True)
    ]


def test_parse_sentence_labels_names_unknown_label():
    with pytest.raises(InputError, match="f:2: unknown label '2'"):
        list(parse_sentence_labels(["1\t好", "2\t好"], "f"))


def test_official_file_counts(real_data):
    for name, expected in json.loads((real_data / "cged_datasets.counts.json").read_text()).items():
        summary = summarize_file(real_data / "cged_datasets" / name)
        assert (summary.units, summary.erroneous) == (expected["units"], expected["erroneous"]), (
            name
        )
        assert summary.errors == (expected["errors"] or 0), name
        assert summary.types == {error_type: expected[error_type] or 0 for error_type in "RMSW"}, (
            name
        )


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("*/*/*/*HSK_TrainingSet.txt", 10072),
        ("*/*/*/*TOCFL_TrainingSet.txt", 10693),
        ("*/train.r*", 10423),
    ],
)
def test_read_records_of_training_sets(real_data, pattern, count):
    assert len(read_records(next((real_data / "cged_datasets").glob(pattern)))) == count


def test_read_units_of_real_m2(real_data):
    units = read_units(real_data / "m2/nlpcc2018_test.m2")
    assert len(units) == 2000
    assert all(e.is_within(unit.text) for unit in units for e in unit.edits)


@pytest.mark.parametrize(
    "markup",
    [
        f'<TEXT id="1">{WRONG}</TEXT><ERROR start_off="7" end_off="7" type=""></ERROR>',
        f'<SENTENCE id="1">{WRONG}</SENTENCE><MISTAKE id="1"><TYPE></TYPE></MISTAKE>',
    ],
)
def test_corpus_line_keeps_unparsed_errors(write, markup):
    (unit,) = read_records(write("a.xml", markup))
    (stored,) = read_records(write("a.jsonl", format_corpus_line(unit)))
    assert (stored.edits, stored.unparsed_error_count, stored.has_error) == ((), 1, True)
