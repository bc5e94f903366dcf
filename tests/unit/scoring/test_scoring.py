import csv
import json
import random
import subprocess
import sys
import zipfile

import pytest

import cged
from cged.scoring import known_sets
from cged.scoring.analysis import compute_threshold_curve
from cged.scoring.binary import compute_binary_scores
from cged.scoring.counts import LEVELS
from cged.scoring.evaluation import CgedEvaluation
from ensemble.runs import Prediction, Proposal, Run
from tests.samples import EXAMPLES, make_edit

GOLD = {
    "1": [make_edit(1, 2, "S", "甲", "乙"), make_edit(4, 4, "R")],
    "2": [],
    "3": [],
    "4": [make_edit(1, 1, "M", "丙")],
}


def test_score_counts_sets():
    run = {
        "1": [
            make_edit(1, 2, "S", "丁", "乙"),
            make_edit(1, 2, "S", "丁", "乙"),
            make_edit(5, 5, "R"),
        ],
        "2": [],
        "4": [make_edit(1, 1, "M")],
        "unknown": [make_edit(1, 1, "W")],
    }
    scores = cged.score(run, GOLD)
    assert (scores.false_positives, scores.correct_units) == (1, 2)  # unit 3 is left out
    assert scores.detection == (2, 3, 2)
    assert scores.identification == (3, 4, 3)
    assert scores.position == (2, 4, 3)
    assert scores.correction == (1, 2, 3)
    assert scores.correction_top1 == (0, 1, 3)
    assert scores.com == pytest.approx((4 / 5 + 6 / 7 + 4 / 7 + 2 / 5 - 0.5) / 4)


def test_score_without_edits():
    assert cged.score({unit_id: [] for unit_id in GOLD}, GOLD).com == 0


def test_score_matches_official_counts(write):
    """Alternatives, a repeated line, `correct` beside an edit, an answerless S, a broken span."""
    gold = "01,\t1,\t2,\tS,\t甲,\t乙\n01,\t1,\t4,\tW\n02,\tcorrect\n03,\tcorrect\n04,\tcorrect\n"
    gold += "05,\t3,\t3,\tM,\t，丙\n06\n07,\t2,\t2,\tS,\t丁\n"
    run = (
        "01, 1, 2, S, 戊, 甲, 乙\n01, 1, 4, W\n01, 1, 4, W\n02, correct\n02, 9, 5, R\n03, correct\n"
    )
    run += "04, correct\n05, 3, 3, M, ，丙\n06, 1, 1, R\n07, 2, 2, S\n"
    scores = cged.score(write("run.txt", run), write("gold.txt", gold.replace("\n", "\r\n"), "gbk"))
    assert (scores.false_positives, scores.correct_units) == (1, 3)
    expected = [(3, 5, 3), (4, 6, 4), (4, 6, 4), (3, 4, 4), (1, 2, 4)]
    assert [scores.get_level(level) for level in LEVELS] == expected
    assert scores.com == pytest.approx((0.75 + 0.8 + 0.8 + 0.75 - 0.3333) / 4, abs=1e-9)


# One label a sentence. The run has a hit, a wrong span, a wrong type, a miss and a false alarm.
ONE_LABEL_GOLD = ["1, 2, Redundant", "3, 3, Missing", "1, 4, Disorder", "2, 2, Selection"]
ONE_LABEL_RUN = ["1, 2, Redundant", "5, 5, Missing", "1, 4, Selection", "correct", "1, 1, Missing"]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [  # for each level: accuracy, precision, recall
        ("2014", [(5 / 7, 3 / 4, 3 / 4), (4 / 7, 2 / 3, 2 / 4)]),
        ("2015", [(5 / 7, 3 / 4, 3 / 4), (4 / 7, 2 / 3, 2 / 4), (3 / 7, 1 / 2, 1 / 4)]),
        ("2016", [(5 / 7, 3 / 4, 3 / 4), (4 / 7, 2 / 4, 2 / 4), (3 / 7, 1 / 4, 1 / 4)]),
    ],
)
def test_score_with_earlier_rules(cli, write, rules, expected):
    def write_labels(name, labels):
        labels = labels + ["correct"] * (7 - len(labels))
        if rules == "2014":  # it has no offsets
            labels = [label.split(", ")[-1] for label in labels]
        return write(name, "".join(f"A-{i}, {label}\n" for i, label in enumerate(labels)))

    files = write_labels("run.txt", ONE_LABEL_RUN), write_labels("gold.txt", ONE_LABEL_GOLD)
    named = ["--rules", rules] if rules == "2015" else []  # the others show in the gold
    result = json.loads(cli("score", *files, "--json", *named).out)
    assert (result["fpr"], f"rules:{rules}" in result["signature"]) == (1 / 3, True)
    keys = "accuracy", "precision", "recall"
    assert [
        tuple(result[level][key] for key in keys) for level in LEVELS[: len(expected)]
    ] == expected


def test_identify_test_set(monkeypatch):
    gold = {str(i): [make_edit(1, 1, "R")] * (i % 2) for i in range(1000)}  # the counts of 2015
    assert known_sets.identify_test_set(gold) is None
    assert (
        cged.score({i: [make_edit(2, 2, "R")] * len(e) for i, e in gold.items()}, gold).position[1]
        == 500
    )
    known = known_sets.TestSet("a test set", "2015")
    monkeypatch.setitem(known_sets._TEST_SETS, (1000, known_sets.compute_fingerprint(gold)), known)
    assert known_sets.identify_test_set(dict(reversed(gold.items()))) == known
    assert known_sets.identify_test_set(gold | {"1": [make_edit(1, 2, "R")]}) is None


def generate_labels(generator, ids):
    def generate_edit():
        answers = generator.sample("甲乙丙", generator.randrange(3))
        return make_edit(*[generator.randint(1, 2)] * 2, generator.choice("RMSW"), *answers)

    return {str(i): [generate_edit() for _ in range(generator.randrange(4))] for i in ids}


def test_unit_counts_sum_to_set_sizes():
    generator = random.Random(0)
    run, gold = generate_labels(generator, range(5, 205)), generate_labels(generator, range(200))
    scores = CgedEvaluation(run, gold).get_scores()
    definitions = {
        "detection": lambda i, e: [i],
        "identification": lambda i, e: [(i, e.type)],
        "position": lambda i, e: [(i, e.span)],
        "correction": lambda i, e: [(i, e.span, a) for a in e.answers if e.type in "SM"],
    }
    for level, elements in definitions.items():
        predicted, expected = (
            {item for i, edits in labels.items() for e in edits for item in elements(i, e)}
            for labels in (run, gold)
        )
        assert scores.get_level(level) == (len(predicted & expected), len(predicted), len(expected))


def test_threshold_curve_equals_scores():
    generator = random.Random(1)
    gold, predicted = generate_labels(generator, range(50)), generate_labels(generator, range(50))
    proposed = {
        i: tuple(Proposal(e, generator.random()) for e in edits) for i, edits in predicted.items()
    }
    run = Run("run", {i: Prediction(i, chosen=chosen) for i, chosen in proposed.items()})
    for point, threshold in zip(
        compute_threshold_curve(run, gold, step_count=4), (0.75, 0.5, 0.25), strict=True
    ):
        selected = {
            i: [p.edit for p in ps if p.probability >= threshold] for i, ps in proposed.items()
        }
        scores = cged.score(selected, gold)
        assert point == (scores.fpr, scores.detection.f1, scores.position.f1)


def test_score_by_kind(cli, write):
    run = write("run.txt", "1, 7, 7, S, 本\n2, 11, 11, S, ？\n")
    arguments = "score", run, EXAMPLES / "truth.txt", "--by-kind"
    source = EXAMPLES / "sentences.txt"
    kinds = json.loads(cli(*arguments, "--input", source, "--json").out)["by_kind"]
    counts = {kind: (row["hits"], row["proposed"], row["gold"]) for kind, row in kinds.items()}
    assert (counts["measure-word"], counts["punctuation"]) == ((1, 1, 1), (0, 1, 0))
    assert sum(gold for *_, gold in counts.values()) == 6
    assert "give an --input" in cli(*arguments, code=2).err


def test_report_refuses_other_input(cli, write, tmp_path):
    source, run = EXAMPLES / "sentences.txt", tmp_path / "run.jsonl"
    cli("annotate", source, EXAMPLES / "corrected.txt", "-o", run)
    other = write("other.txt", source.read_text("utf-8").replace("弟弟", "哥哥"))
    arguments = "report", run, "--gold", EXAMPLES / "truth.txt", "-o", tmp_path / "report.html"
    assert "the text of unit 4 differs" in cli(*arguments, "--input", other, code=2).err
    assert not (tmp_path / "report.html").exists()


def test_score_imports_no_torch():
    code = "import cged, sys; cged.score(*sys.argv[1:]); import cged.cli.main"
    code += "; print('torch' in sys.modules)"
    truth = EXAMPLES / "truth.txt"
    assert (
        subprocess.check_output([sys.executable, "-c", code, truth, truth], text=True) == "False\n"
    )


def test_score_json_intervals_and_csv(cli, write):
    run, truth = (
        write("=1+1.txt", "1, 7, 7, S, 本\n2, correct\n6, 1, 1, R\n"),
        EXAMPLES / "truth.txt",
    )
    result = json.loads(cli("score", run, truth, "--json", "--intervals").out)
    assert result["position"] == {
        "precision": 0.5,
        "recall": 1 / 6,
        "f1": 0.25,
        "hits": 1,
        "proposed": 2,
        "gold": 6,
    }
    low, high = result["intervals"]["position"]
    assert low < 0.25 < high
    rows = list(csv.reader(cli("score", run, truth, truth, "--csv").lines))
    assert [(row[0], float(row[4])) for row in rows[1:]] == [("'=1+1", 0.25), ("truth", 1.0)]


def test_compare_detects_difference(cli, write):
    gold = write("gold.txt", "".join(f"{i}, 1, 1, R\n" for i in range(100)))
    worse = write(
        "worse.txt",
        "".join(f"{i}, {1 + (i < 30)}, 2, R\n".replace("1, 2", "1, 1") for i in range(100)),
    )
    result = json.loads(cli("compare", gold, worse, "--gold", gold, "--json").out)
    assert result["measures"]["position"]["p"] < 0.01
    assert result["measures"]["detection"]["p"] == 1
    assert (len(result["first_wins"]), result["second_wins"]) == (30, [])


def test_compute_binary_scores():
    scores = compute_binary_scores([0.9, 0.4, 0.4, 0.1], [True, True, False, False])
    assert (scores["auc"], scores["accuracy"], scores["recall"]) == (0.875, 0.75, 0.5)


def test_validate_names_lines(cli, write):
    source = write("input.txt", "1\t我很好\n2\t好\n3\t好\n")
    run = write(
        "run.txt",
        "1, 1, 9, S\n1, correct\n9, correct\n2,1,1,r\n1, 1, 1, S, 甲, 乙, 丙, 丁\n1, 4, 4, M\n",
    )
    lines = cli("validate", run, "--input", source, code=1).lines
    expected = [
        "run.txt:1: 1-9 lies outside",
        "run.txt:2: 1 is called correct",
        "run.txt:3: the id 9",
    ]
    expected += [
        "run.txt:4: the official scripts drop",
        "run.txt:5: 4 answers",
        "input.txt:3: the run has no",
    ]
    assert all(part in line for part, line in zip(expected, lines, strict=True))
    marked = write("marked.txt", "1, correct\r\n2, correct\r\n3, correct\r\n", "utf-8-sig")
    assert "byte-order mark" in cli("validate", marked, "--input", source, code=1).out


@pytest.mark.parametrize("unit_id", ["A 1", "A\u30001", "7 ", " 7"])
def test_validate_refuses_whitespace_in_id(cli, write, unit_id):
    source = write("input.jsonl", json.dumps({"id": unit_id.strip(), "text": "好"}))
    run = write("run.txt", f"{unit_id}, correct\n")
    assert (
        f"the id {unit_id!r} has whitespace" in cli("validate", run, "--input", source, code=1).out
    )


@pytest.mark.parametrize(
    ("line", "warns"),
    [("3, 4, S, 幸福", True), ("3, 4, S, 丰富", True), ("4, 4, S, 福", False), ("3, 4, S", False)],
)
def test_validate_warns_of_word_spans(cli, write, tmp_path, line, warns):
    with zipfile.ZipFile(tmp_path / "track2_test.zip", "w") as upload:
        upload.writestr("cged.pred.txt", f"1, {line}\n")
    result = cli("validate", upload.filename, "--input", write("input.txt", "1\t我很幸富。\n"))
    assert ("--spans char" in result.err) == warns


def test_score_refuses_empty_run(cli, write):
    assert (
        "run.txt has no units"
        in cli("score", write("run.txt", ""), EXAMPLES / "truth.txt", code=2).err
    )
