import pytest

import cged
from cged.config.vote_settings import read_settings
from cged.voting.presets import load_settings, replace_models
from tests.samples import ROOT

ROWS = [
    ("我买了一个书。", "我买了一本书。"),
    ("他比我很高。", "他比我高。"),
    ("天气很好。", "天气很好。"),
] * 6
STORED = ROOT / "tests/stored/v2"


@pytest.fixture
def files(write):
    """A gold of pairs, a run that is always right, and one that inserts a word everywhere."""
    gold = write("gold.tsv", "".join(f"{n}\t{a}\t{b}\n" for n, (a, b) in enumerate(ROWS, 1)))
    good = write("good.txt", "".join(f"{b}\n" for _, b in ROWS))
    wordy = write("wordy.txt", "".join(f"其实{a}\n" for a, _ in ROWS))
    return gold, good, wordy


@pytest.mark.parametrize("objective", ["f05", "position"])
def test_tune_then_vote(cli, files, tmp_path, objective):
    (gold, good, wordy), settings = files, tmp_path / "vote.toml"
    options = "--gold", gold, "--objective", objective, "--folds", 2, "-o", settings
    _, scores, _, first_row, _ = cli("tune", good, wordy, *options).lines
    assert scores == f"{objective}: 1.0000 tuned, 1.0000 cross-validated (2 folds)"
    assert first_row.startswith("good")
    assert first_row.endswith("+1.0000 to +1.0000")
    output = cli("vote", settings, good, wordy, "--input", gold, "--format", "sentences")
    assert output.lines == [b for _, b in ROWS]


def test_tune_grid_prints_group_weights(cli, files, tmp_path):
    (gold, good, wordy), settings = files, tmp_path / "vote.toml"
    rows = cli("tune", good, wordy, "--gold", gold, "--grid", "--folds", 0, "-o", settings).lines
    printed = {name: float(weight) for name, weight, _ in map(str.split, rows[3:])}
    assert printed == read_settings(settings).groups == {"good": 1, "wordy": 0}


def test_vote_missing_run_raises_input_error(files, write):
    settings = write("vote.toml", "[runs]\ngood = 1\nwordy = 1\n")
    with pytest.raises(cged.InputError, match="also need the runs wordy"):
        cged.vote(settings, [files[1]], source=files[0])


def test_tune_only_and_test(cli, files, write):
    gold, good, wordy = files
    test = write("test.tsv", "t\t我有二个弟弟。\t我有两个弟弟。\n")
    test_runs = write("a.txt", "我有二个弟弟。\n"), write("b.txt", "我有两个弟弟。\n")
    options = (
        "--only",
        "1-9",
        "--test",
        test,
        "--test-run",
        test_runs[0],
        "--test-run",
        test_runs[1],
    )
    result = cli(
        "tune", good, wordy, "--gold", gold, "--objective", "position", "--folds", 0, *options
    )
    assert "position: 1.0000 tuned, 0.0000 on the test set" in result.err


def test_tune_test_overlaps_gold(cli, files):
    gold, good, _ = files
    assert (
        "18 units of the test set are also" in cli("tune", good, "--gold", gold, "--test", gold).err
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--folds", "1"], "at least 2"),
        (["-o", "vote.csv"], "written as .csv"),
        (["--replace", "nmt=x"], "cannot go with RUN"),
        (["--test-run", "x"], "needs --test"),
        (["--only", "99"], "no id 99"),
    ],
)
def test_tune_invalid_options(cli, files, arguments, message):
    assert message in cli("tune", files[1], "--gold", files[0], *arguments, code=2).err


def test_tune_gold_without_corrections(cli, files, write):
    assert "in.txt:1: " in cli("tune", files[1], "--gold", write("in.txt", ROWS[0][0]), code=2).err


def test_tune_start_with_replaced_model(cli, files, tmp_path):
    replacement = f"position={STORED / 'tagger-int8'}"
    options = "--replace", replacement, "--folds", 0, "--threads", 1, "-o", tmp_path / "new.toml"
    cli("tune", "--start", STORED / "vote.toml", "--gold", files[0], *options)
    models = [run.model for run in load_settings(tmp_path / "new.toml").runs.values()]
    assert [model.rpartition("/")[2] for model in models] == ["tagger-int8", "correction", "nmt"]


def test_replace_models_unknown_member():
    with pytest.raises(cged.InputError, match="no member 'tagger'"):
        replace_models(load_settings("default"), ["tagger=x"])


def test_vote_without_and_only(cli, files, write):
    gold, good, wordy = files
    settings = write("vote.toml", "threshold = 0.9\n[runs]\ngood = 0.5\nwordy = 0.5\n")
    arguments = "vote", settings, good, wordy, "--input", gold, "--only", "1,3"
    assert cli(*arguments).lines == ["1, correct", "3, correct"]
    for run in ("wordy", wordy):
        assert cli(*arguments, "--without", run).lines == ["1, 5, 5, S, 本", "3, correct"]
    assert "no member 'other'" in cli(*arguments, "--without", "other", code=2).err


def test_vote_without_the_only_weighted_run(cli, files, write):
    gold, good, wordy = files
    settings = write(
        "vote.toml", "[runs.good]\nweight = 0\nfix_weight = 0\n[runs.wordy]\nfix_weight = 1\n"
    )
    arguments = "vote", settings, good, wordy, "--input", gold, "--without", "wordy"
    assert cli(*arguments).lines[0] == "1, 5, 5, S, 本"
    assert cli(*arguments, "--format", "sentences").lines == [b for _, b in ROWS]


def test_vote_api_without_text(write):
    with pytest.raises(cged.InputError, match="pass source"):
        cged.vote(write("v.toml", ""), [write("a.txt", "1, 2, 2, R\n")], use="fix")


def test_vote_partial_run_notice(cli, files, write):
    run = write("run.txt", "1, 5, 5, S, 本\n")
    result = cli("vote", write("vote.toml", ""), run, "--input", files[0])
    assert "leaves out 17 of the 18 units" in result.err


def test_vote_run_over_other_input(cli, files, write):
    run = write("run.txt", "A1, 1, 2, R")
    assert (
        "share no id" in cli("vote", write("vote.toml", ""), run, "--input", files[0], code=2).err
    )


def test_vote_api(files, write):
    gold, good, wordy = files
    diagnoses = cged.vote(
        write("v.toml", ""), [good, wordy], source=gold, without=wordy, use="marks"
    )
    assert [diagnosis.corrected for diagnosis in diagnoses.values()] == [b for _, b in ROWS]
    record = cged.to_records(diagnoses)[0]
    assert (record["id"], record["kind"]) == ("1", "measure-word")
    assert record["text"][record["start"] : record["end"]] == record["source"] == "个"
    assert cged.vote(write("v.toml", ""), good, source=gold, never_flag=["一个"])["1"].edits == []


def test_preset(cli, tmp_path):
    assert {"default", "fast", "best"} <= set(cli("preset").lines)
    cli("preset", "default", "-o", tmp_path / "mine.toml")
    assert read_settings(tmp_path / "mine.toml") == load_settings("default")
