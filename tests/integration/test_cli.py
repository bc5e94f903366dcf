import json
import os
import socket
import subprocess
import sys

import pytest
from typer.main import get_command

from cged.cli.main import _select_app, app
from cged.models.model import load_model
from cged.text.units import TextUnit
from tests.samples import EXAMPLES, PAIRS, ROOT

COMMANDS = [[name] for name in get_command(app).commands if name != "data"]
COMMANDS += [["data", name] for name in get_command(app).commands["data"].commands]


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_help_has_example(cli, command):
    assert f"Example: cged {' '.join(command)}" in cli(*command, "--help").out


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--text", "甲", "--text=", "--fast"],
        ["a.txt", "-", "-o", "out/", "--format", "html", "--model", "mine"],
        ["a.txt", "--threads", "2", "--no-punctuation", "--never-flag", "words.txt"],
    ],
)
def test_diagnose_parses_like_typer(arguments):
    def parse_arguments(typer_app):
        command = get_command(typer_app).commands["diagnose"]
        return command.make_context("diagnose", list(arguments)).params

    assert parse_arguments(_select_app(["diagnose"])) == parse_arguments(app)


@pytest.mark.slow
def test_diagnose_avoids_slow_imports():
    command = [sys.executable, "-X", "importtime", "-m", "cged", "diagnose", "--fast"]
    for _ in range(2):  # the first run may build the graphs
        report = subprocess.run(
            [*command, "--text", "好。"], capture_output=True, check=True
        ).stderr
    packages = {line.rpartition("|")[2].strip() for line in report.decode().splitlines()}
    assert "onnxruntime" in packages
    assert not packages & {"huggingface_hub", "onnx", "pydantic", "rjieba", "torch"}


def test_bad_input_writes_no_output(cli, write, tmp_path):
    bad, output = write("bad.txt", "1\t好。\n1\t不好。\n"), tmp_path / "out.txt"
    message = cli("diagnose", bad, "-o", output, code=2).err
    assert message == f"cged: error: {bad}:2: the id 1 has a different text on line 1\n"
    assert "none.txt: No such file" in cli("diagnose", tmp_path / "none.txt", code=2).err
    assert (
        "neither a model directory" in cli("predict", "odd", EXAMPLES / "sentences.txt", code=2).err
    )
    assert not output.exists()


def test_diagnose_protects_input(cli, write):
    source = write("input.txt", "1\t好。\n")
    assert "also an input" in cli("diagnose", source, "-o", source, code=2).err
    assert source.read_text("utf-8") == "1\t好。\n"


@pytest.mark.slow
def test_unreachable_hub_error(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "NO_PROXY": "*"}
        settings |= dict.fromkeys(["HF_HOME", "HF_HUB_CACHE", "CGED_CACHE"], str(tmp_path))
        command = [sys.executable, "-m", "cged", "diagnose", "--ensemble", "best", "--text", "好。"]
        command += ["-o", tmp_path / "out"]
        result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 2
    *notices, message = result.stderr.splitlines()
    assert all(notice.startswith("cged: preparing") for notice in notices)
    assert "needs a download: cannot load google-bert/bert-base-chinese" in message
    assert "HF_ENDPOINT" in message
    assert not (tmp_path / "out").exists()


def test_annotate_output_formats(cli):
    def annotate_examples(output_format):
        files = EXAMPLES / "sentences.txt", EXAMPLES / "corrected.txt"
        return cli("annotate", *files, "--format", output_format).lines

    assert (
        annotate_examples("corrected")
        == (EXAMPLES / "corrected.txt").read_text("utf-8").splitlines()
    )
    assert annotate_examples("sentences") == [
        line.split("\t")[1] for line in (EXAMPLES / "corrected.txt").read_text("utf-8").splitlines()
    ]
    assert "measure word" in annotate_examples("text")[2]
    assert annotate_examples("text")[:2] == [
        "1  我昨天买了一⟦个⟧书。",
        "    7-7 S  replace 个 → 本  (100%)",
    ]
    assert annotate_examples("m2")[1] == "A 6 7|||S|||本|||REQUIRED|||-NONE-|||0"
    assert json.loads(annotate_examples("jsonl")[0])["edits"][0]["answers"] == ["本"]


def test_corrected_format_keeps_empty_lines(cli, write, tmp_path):
    source = write("essay.txt", "\n我买了一个书。\n\n很好。\n")
    corrected = write("corrected.txt", "\n我买了一本书。\n\n很好。\n")
    expected, run = ["", "我买了一本书。", "", "很好。"], tmp_path / "run.jsonl"
    assert cli("annotate", source, corrected, "--format", "corrected").lines == expected
    cli("annotate", source, corrected, "-o", run)
    settings = write("vote.toml", "version = 1\n")
    assert cli("vote", settings, run, "--input", source, "--format", "corrected").lines == expected


@pytest.mark.parametrize("name", ["run.txt", "run.jsonl", "run.m2", "track2_test.zip"])
def test_annotate_output_validates_and_scores(cli, tmp_path, name):
    source = EXAMPLES / "sentences.txt"
    cli("annotate", source, EXAMPLES / "corrected.txt", "-o", tmp_path / name)
    assert "is valid" in cli("validate", tmp_path / name, "--input", source).out
    assert (
        json.loads(cli("score", tmp_path / name, EXAMPLES / "truth.txt", "--json").out)["position"][
            "f1"
        ]
        == 1
    )


@pytest.mark.slow
def test_predict_tune_vote_and_diagnose_agree(cli, write, tiny_model, tmp_path):
    pairs = write("pairs.tsv", "".join(f"{a}\t{b}\n" for a, b in PAIRS))
    gold, settings = tmp_path / "gold.txt", tmp_path / "vote.toml"
    cli("annotate", pairs, "-o", gold)
    groups = ("position", "correction", "acceptability")
    runs = [tmp_path / f"{group}.jsonl" for group in groups]
    for group, run in zip(groups, runs, strict=True):
        cli("predict", tiny_model(group), pairs, "-o", run)
    assert "cross-validated" in cli("tune", *runs, "--gold", gold, "-o", settings).out
    assert cli("vote", settings, *runs).out == gold.read_text("utf-8")
    assert cli("diagnose", pairs, "--ensemble", settings).out == gold.read_text("utf-8")
    corrected = [b for _, b in PAIRS]
    assert cli("vote", settings, *runs, "--format", "sentences").lines == corrected
    assert cli("diagnose", pairs, "--ensemble", settings, "--format=sentences").lines == corrected
    alone = cli("diagnose", pairs, "--model", tiny_model("position"))
    assert alone.out == gold.read_text("utf-8")


@pytest.mark.slow
def test_load_stored_v1_files(cli):
    stored = ROOT / "tests/stored/v1"
    assert cli("vote", stored / "vote.toml", stored / "run.jsonl").lines == ["1, 5, 5, S, 本"]
    predictions = load_model(stored / "judge", exact=True).predict(
        [TextUnit(a, a) for a, _ in PAIRS]
    )
    expected = json.loads((stored / "judge.json").read_bytes())
    assert [prediction.error_probability for prediction in predictions] == pytest.approx(
        expected, abs=1e-4
    )


def test_annotate_mucgec_markers(cli, write):
    source = write("source.txt", "1\t他比我高。\n2\t书的了。\n3\t他比我很高。\n")
    result = cli("annotate", source, write("a.txt", "没有错误\n无法标注\n他比我高。\n"))
    assert result.lines == ["1, correct", "3, 4, 4, R"]
    assert "source.txt:2: left out" in result.err
    emptied = write("b.txt", "1\t没有错误\n2\t书。\n3\t\n")
    assert "source.txt:3: no corrected sentence" in cli("annotate", source, emptied, code=2).err


def run_in_shell(command):
    shell_command = f'"{sys.executable}" -m cged {command}'
    return subprocess.run(shell_command, shell=True, cwd=EXAMPLES, capture_output=True)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("annotate sentences.txt corrected.txt >&-", b"standard output is closed"),
        ("annotate - <&-", b"standard input is closed"),
        ("annotate sentences.txt corrected.txt >/dev/full", b"No space left on device"),
    ],
)
def test_main_unusable_stream(command, message):
    result = run_in_shell(command)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, message in line) == (2, True)


def test_main_ignores_unused_closed_streams(tmp_path):
    command = f'annotate sentences.txt corrected.txt -o "{tmp_path}/run.txt" <&- >&- 2>&-'
    assert run_in_shell(command).returncode == 0
    assert (tmp_path / "run.txt").read_text("utf-8").startswith("1, 7, 7, S, 本")
