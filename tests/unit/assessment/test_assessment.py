import json
import random
import subprocess
import sys

import pytest

import cged
from cged.assessment.answer_scoring import score_with_tagger
from cged.assessment.essay_files import EssayCollection, read_features
from cged.formats.documents import InputOptions
from cged.models.model import load_engine
from cged.models.store.directory import ModelDirectory
from tests.samples import EXAMPLES

BOOK = "我昨天在书店买了一{}书。"


def assess_labels(exercises, **options):
    return [
        [verdict.label for verdict in verdicts] for verdicts in cged.assess(exercises, **options)
    ]


@pytest.mark.slow
def test_assess_command(cli):
    records = [json.loads(line) for line in cli("assess", EXAMPLES / "exercises.jsonl").lines]
    assert [(r["id"], [v["label"] for v in r["verdicts"]]) for r in records] == [
        ("a", ["wrong"]),
        ("b", ["alternative", "expected"]),
    ]


@pytest.mark.slow
def test_assess_normalizes_answers():
    exercises = [
        cged.Exercise("他是{}。", ["学生"], [answer]) for answer in (" 學生 ", "student", "")
    ]
    assert assess_labels(exercises) == [["expected"], ["unsure"], ["wrong"]]


@pytest.mark.parametrize(
    "options", [{"method": "masked"}, {"method": "masked-jointly"}, {"samples": 4}]
)
@pytest.mark.slow
def test_assess_methods_rank_wrong_answer_higher(options):
    (wrong,), (right,) = cged.assess([cged.Exercise(BOOK, ["本"], [a]) for a in "张些"], **options)
    assert wrong.p_wrong > right.p_wrong
    assert bool(wrong.spread) == ("samples" in options)


@pytest.mark.slow
def test_score_with_tagger_uses_cloze_classifier(tiny_settings, tmp_path):
    from cged.training.loop import train
    from cged.training.recipes import read_recipe

    data = 'stages.0.data=[{path="hsk.jsonl"}, {path="hsk.jsonl", precorrection_probability=1.0}]'
    settings = tiny_settings(tmp_path, "heads.cloze_classifier=true", data)
    directory = ModelDirectory(train(read_recipe("tiny/position", settings)))
    exercises = [cged.Exercise("我买了一{}书。", [""], [answer]) for answer in "个本"]
    wrong, right = score_with_tagger(load_engine(directory), 126, exercises)[:, 1]
    assert wrong > 0 > right


@pytest.mark.parametrize("model", [None, "large"])
@pytest.mark.slow
def test_assess_answer_in_later_segment(model):
    text = "😀 我对中国文化很感兴趣。\n" * 20 + BOOK
    exercises = [cged.Exercise(text, ["部"], [answer]) for answer in "张本"]
    assert assess_labels(exercises, model=model) == [["wrong"], ["alternative"]]
    assert assess_labels([cged.Exercise("没有空。", [], [])], model=model) == [[]]


def test_assess_rejects_answer_count(cli, write):
    line = json.dumps({"text": BOOK, "expected": ["本"], "answers": ["本", "张"]})
    assert (
        "e.jsonl:2: 1 blanks, but 1 expected and 2"
        in cli("assess", write("e.jsonl", "\n" + line), code=2).err
    )


@pytest.fixture
def course(write):
    """Later essays use more connectives."""
    rng = random.Random(0)

    def make_essay(level):
        return "".join(
            rng.choices(["我去学校。", "虽然很累，但是值得。"], [1.1 - level, 0.1 + level], k=20)
        )

    essays = write(
        "essays.txt",
        "".join(f"{n}{'ab'[level]}\t{make_essay(level)}\n" for n in range(30) for level in (0, 1)),
    )
    train = write("train.tsv", "Essay_1\tEssay_2\n" + "".join(f"{n}a\t{n}b\n" for n in range(24)))
    return essays, "--train", train


@pytest.mark.slow
def test_progress_without_torch(course, write):
    pairs = write("pairs.csv", "24a,24b\r\n25b,25a\r\n")
    code = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules)); "
    code += "from cged.cli.main import main; main()"
    command = [sys.executable, "-c", code, "progress", *course, "--pairs", pairs]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["24a\t24b", "25a\t25b", "False"]
    assert "features that matter most" in result.stderr


def test_progress_rejects_unknown_id(cli, course, write):
    pairs = write("pairs.tsv", "24a\t24b\n25a\t99z\n")
    assert (
        "pairs.tsv:2: no essay has the id '99z'"
        in cli("progress", *course, "--pairs", pairs, code=2).err
    )


def test_order_essays_with_features(write):
    essays = {f"{n}{side}": "the same words" for n in range(12) for side in "ab"}
    table = "id;depth\n" + "".join(f"{name};{'ab'.index(name[-1])},5\n" for name in essays)
    train = [(f"{n}a", f"{n}b") for n in range(10)]
    ordering = cged.order_essays(
        essays, train, [("10b", "10a"), ("11a", "11b")], read_features(write("f.csv", table))
    )
    assert ordering.pairs == [("10a", "10b"), ("11a", "11b")]
    assert ordering.features[0][0] == "depth"


@pytest.mark.slow
def test_order_essays_with_error_rates():
    essays = {f"{n}{s}": f"我{n}月买了一{w}书。" for n in range(1, 9) for s, w in ("a个", "b本")}
    ordering = cged.order_essays(
        essays, [(f"{n}a", f"{n}b") for n in range(1, 8)], [("8b", "8a")], error_rates=True
    )
    assert ordering.pairs == [("8a", "8b")]
    assert dict(ordering.features)["S errors"] < 0


def test_read_pairs_resolves_shared_id(write):
    files = (
        write("a.xml", '<doc id="1">one</doc><doc id="2">two</doc>'),
        write("b.txt", "1\tuno\n3\ttres\n"),
    )
    collection = EssayCollection(files)
    (first,), (second,) = (collection.read_pairs(write("p.tsv", pair)) for pair in ("1\t2", "1\t3"))
    assert [collection.texts[key] for key in first + second] == ["one", "two", "uno", "tres"]


@pytest.mark.slow
def test_assess_traditional_key():
    exercises = [
        cged.Exercise("她是{}。", ["皇后"], ["皇後"]),
        cged.Exercise("{}见。", ["以后"], ["以後"]),
    ]
    assert assess_labels(exercises, model="student") == [["unsure"], ["expected"]]


@pytest.mark.parametrize("text_column", [None, "3"])
def test_read_essays_with_date_column(write, text_column):
    table = write("essays.tsv", "a\t2020-01-02\t我很好。\nb\t2021-03-04\t虽然很累，但是我很好。\n")
    collection = EssayCollection([table], InputOptions(text_column=text_column))
    collection.read_pairs(write("pairs.tsv", "a\tb\n"))
    assert collection.texts == {"a": "我很好。", "b": "虽然很累，但是我很好。"}


@pytest.mark.slow
def test_assess_everyday_error():
    exercises = [cged.Exercise("这是我第{}次来中国。", ["一"], [answer]) for answer in "两二"]
    assert assess_labels(exercises) == [["wrong"], ["alternative"]]


def test_commands_refuse_other_formats(cli, course, write, tmp_path):
    output, pairs = tmp_path / "out.pdf", write("pairs.tsv", "24a\t24b\n")
    assert ".pdf" in cli("assess", EXAMPLES / "exercises.jsonl", "-o", output, code=2).err
    assert ".pdf" in cli("progress", *course, "--pairs", pairs, "-o", output, code=2).err
    assert not output.exists()
