"""Tables, subsets, significance tests and notices of `score` and `compare`."""

import codecs
import csv
import json
import zipfile

import numpy as np
import pytest

import cged
from cged.parallel_text.readers import read_references
from cged.scoring import contamination
from cged.scoring.bootstrap import adjust_p_values
from cged.scoring.tables import format_table
from tests.samples import EXAMPLES, make_edit

TRUTH, INPUT = EXAMPLES / "truth.txt", EXAMPLES / "sentences.txt"


@pytest.fixture
def run(write):
    """One hit (unit 1), one false alarm (unit 6) and five misses."""
    others = "".join(f"{i}, correct\n" for i in (2, 3, 4, 5, 7, 8))
    return write("my_run.txt", "1, 7, 7, S, 本\n6, 1, 1, R\n" + others)


def parse_csv(lines):
    return list(csv.DictReader(lines))


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [("csv", "my_run,0.5,"), ("md", "| my_run |"), ("tex", r"my\_run &"), ("json", '"my_run"')],
)
def test_score_format_follows_suffix(cli, run, tmp_path, suffix, expected):
    cli("score", run, TRUTH, "-o", tmp_path / f"table.{suffix}")
    assert expected in (tmp_path / f"table.{suffix}").read_text("utf-8")


@pytest.mark.parametrize(
    "arguments",
    [
        ["score", TRUTH, TRUTH, "-o", "table.pdf"],
        ["score", TRUTH, TRUTH, "--json", "-o", "table.csv"],
        ["score", TRUTH, TRUTH, "--input", INPUT, "--export", "edits.xlsx"],
        ["report", TRUTH, "--gold", TRUTH, "--input", INPUT, "-o", "report.csv"],
    ],
)
def test_other_suffix_is_refused(cli, tmp_path, arguments):
    cli(*arguments[:-1], tmp_path / arguments[-1], code=2)
    assert not list(tmp_path.iterdir())


def test_score_replaces_foreign_file_only_with_force(cli, run, write):
    notes = write("notes.txt", "mine")
    assert "--force" in cli("score", run, TRUTH, "-o", notes, code=2).err
    assert notes.read_text() == "mine"
    cli("score", run, TRUTH, "-o", notes, "--force")
    assert "COM" in notes.read_text()


@pytest.mark.parametrize(
    ("table_format", "expected"),
    [("markdown", r"=a\|b \<i\> 5% \&"), ("latex", r"5\% \&"), ("csv", "'=a|b")],
)
def test_format_table_escapes_text(table_format, expected):
    (text,) = format_table([["run", "f1"], ["=a|b <i> 5% &", 0.5]], table_format)
    assert expected in text


def test_score_has_precision_and_recall_for_every_run(cli, run):
    rows = parse_csv(cli("score", run, TRUTH, TRUTH, "--format", "csv").lines)
    rates = [(float(row["position_precision"]), float(row["position_recall"])) for row in rows]
    assert rates == [(0.5, 1 / 6), (1, 1)]
    assert ["position_recall", "0.1667", "1.0000"] in map(
        str.split, cli("score", run, TRUTH, TRUTH).lines
    )


def test_score_kinds_by_runs(cli, run):
    arguments = "--by-kind", "--csv", "--input", INPUT
    rows = {
        row["kind"]: row for row in parse_csv(cli("score", run, TRUTH, TRUTH, *arguments).lines)
    }
    recalls = [rows[kind]["my_run recall"] for kind in ("measure-word", "word-order")]
    assert (recalls, rows["word-order"]["truth recall"]) == (["1.0", "0.0"], "1.0")


def test_score_by_length(cli, run):
    rows = parse_csv(cli("score", run, TRUTH, "--by-length", "--csv", "--input", INPUT).lines)
    assert [(row["length"], row["units"], row["fpr"], row["position"]) for row in rows] == [
        ("1-15", "5", "0.0", "0.4"),
        ("16-30", "3", "1.0", "0.0"),
    ]


def test_score_exports_outcomes(cli, run, tmp_path):
    cli("score", run, TRUTH, "--input", INPUT, "--export", tmp_path / "edits.csv")
    assert (tmp_path / "edits.csv").read_bytes().startswith(codecs.BOM_UTF8)
    rows = parse_csv((tmp_path / "edits.csv").read_text("utf-8-sig").splitlines())
    assert [row["outcome"] for row in rows] == ["hit", "false_alarm", *["miss"] * 5]
    keys = "id", "start", "original", "correction", "kind"
    assert [rows[0][key] for key in keys] == ["1", "7", "个", "本", "measure-word"]


def test_only_selects_units(cli, run, write):
    for only in "1-3", write("ids.txt", "1\n2\n3\n"):
        result = cli("score", run, TRUTH, "--only", only, "--json")
        position = json.loads(result.out)["position"]
        assert (position["hits"], position["proposed"], position["gold"], result.err) == (
            1,
            1,
            2,
            "",
        )


def test_only_takes_lines_for_all_or_for_selected_units():
    gold = [("我很高心。", "我很高兴。"), ("他比我很高。", "他比我高。")]
    for outputs in ["我很高心。", "他比我高。"], ["他比我高。"]:
        assert cged.score(outputs, gold, metric="f05", only=[2]) == (1, 0, 0)


def test_commands_take_input_options(cli, write, tmp_path):
    source = write("in.csv", "id,问题,回答\n1,你昨天买了什么东西？,我昨天买了一个书。\n")
    run, options = write("run.txt", "1, 7, 7, S, 本\n"), ["--input", source, "--text-column", "3"]
    assert "is valid" in cli("validate", run, *options).out
    assert "measure-word" in cli("score", run, run, *options).out
    cli("report", run, "--gold", run, *options, "-o", tmp_path / "report.html")
    assert "一个书" in (tmp_path / "report.html").read_text("utf-8")


def test_adjust_p_values():
    assert adjust_p_values([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_compare_corrects_for_all_tests(cli, write):
    gold = write("gold.txt", "".join(f"{i}, 1, 1, R\n" for i in range(100)))
    worse = write("worse.txt", "".join(f"{i}, 1, {1 + i % 2}, R\n" for i in range(100)))

    def compare_positions(resample_count):
        arguments = "--gold", gold, "--format", "csv", "--resamples", resample_count
        rows = parse_csv(cli("compare", gold, worse, *arguments).lines)
        return next(row for row in rows if row["measure"] == "position")

    few, many = compare_positions(100), compare_positions(999)
    assert (float(few["p_adjusted"]), few["better"]) == (pytest.approx(7 / 101), "")
    assert (many["p"], many["better"], many["second_recall"]) == ("0.001", str(gold), "0.5")


def test_score_warns_of_character_spans(cli, write, tmp_path):
    gold = write("gold.txt", "1, 3, 4, S, 幸福\n")
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as upload:
        upload.writestr("cged.pred.txt", "1, 4, 4, S, 福\n")
    assert "--spans word" in cli("score", upload.filename, gold).err
    assert cli("score", gold, gold).err == ""


@pytest.mark.parametrize(
    ("model", "expected"),
    [("student", "are inflated: 60% of"), (None, "if cged's models made"), ("models/mine", None)],
)
def test_score_warns_of_contamination(write, tmp_path, monkeypatch, caplog, model, expected):
    gold = {f"id{i}": [make_edit(i, i, "R")] for i in range(1, 11)}
    checksums = contamination.hash_labels(list(gold.items())[:6])
    np.savez(tmp_path / "index.npz", **{"trained:a set": np.unique(checksums)})
    monkeypatch.setattr(contamination, "INDEX_PATH", tmp_path / "index.npz")
    lines = (json.dumps({"id": unit_id, "edits": [], "model": model}) for unit_id in gold)
    cged.score(write("run.jsonl", "\n".join(lines)), gold)
    assert expected in caplog.text if expected else not caplog.text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cged_datasets/cged2017/test.truth.txt", ["trained:the CGED 2017 test set"]),
        ("cged_datasets/cged2018/test_truth0.txt", ["tuned:the CGED 2018 test set"]),
        ("cged_datasets/cged2020/truth_2020-m.txt", []),
        ("m2/nlpcc2018_test.m2", ["tuned:the first 500 sentences of NLPCC 2018"]),
    ],
)
def test_find_overlaps_in_real_sets(real_data, name, expected):
    gold = read_references(real_data / name)
    assert list(contamination.find_overlaps(gold)) == expected


def test_compare_scales_resamples_with_tests(cli):
    arguments = "compare", *[TRUTH] * 9, "--gold", TRUTH
    assert "over 56 tests. cged:" in (result := cli(*arguments)).out
    assert ("bootstrap:5600" in result.out, result.err) == (True, "")
    assert "no difference can be significant" in cli(*arguments, "--resamples", 1000).err
