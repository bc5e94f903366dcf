"""Inputs that must not be overwritten, terminals, and clean failure."""

import errno
import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from cged.formats.files import write_file_atomically
from cged.parallel_text.readers import read_system_output

PAIR = "我买了一个书。\t我买了一本书。\n"

CGED = [sys.executable, "-m", "cged"]


def test_output_is_not_standard_input(write):
    source = write("in.txt", PAIR)
    with source.open() as stdin:
        command = [*CGED, "diagnose", "-", "-o", source]
        result = subprocess.run(command, stdin=stdin, capture_output=True, text=True)
    assert (result.returncode, source.read_text("utf-8")) == (2, PAIR)
    assert "also an input" in result.stderr


def test_output_with_closing_slash(cli, write, tmp_path):
    result = cli("annotate", write("a.txt", PAIR), "-o", f"{tmp_path}/newdir/", code=2)
    assert "is a directory" in result.err
    assert not (tmp_path / "newdir").exists()


def test_error_names_output(cli, write, tmp_path):
    source = write("a.txt", PAIR)
    message = cli("annotate", source, "-o", source / "out.txt", code=2).err
    assert message == f"cged: error: {source / 'out.txt'}: Not a directory\n"
    with (
        pytest.raises(OSError, match=r"full: '.*/out\.txt'"),
        write_file_atomically(tmp_path / "out.txt"),
    ):
        raise OSError(errno.ENOSPC, "full")


def test_termination_removes_temporary_file(tmp_path):
    program = f"""if True:
        import time
        from cged.cli.main import app, main
        from cged.formats.files import write_file_atomically

        @app.command()
        def slow():
            with write_file_atomically({str(tmp_path / "out.txt")!r}):
                print(flush=True)
                for _ in range(6000):  # a signal just before one long wait would not end it
                    time.sleep(0.01)

        main(["slow"])"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        process.stdout.readline()
        assert len(list(tmp_path.iterdir())) == 1
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("form", ["text", "jsonl", "corrected", "sentences", "pairs", "m2"])
def test_terminal_gets_no_escape_sequence(cli, write, monkeypatch, form):
    record = {"id": "\x1b[2J", "text": "\x1b]0;x\x07\x9b一个书", "corrected": "\x1b[31m一本书"}
    source = write("a.jsonl", json.dumps(record))
    screen, device = pty.openpty()
    with open(device, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal)
        cli("annotate", source, "--format", form)
        terminal.flush()
        shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    assert "书" in shown
    assert not {"\x1b", "\x07", "\x9b"} & set(shown)


def test_message_has_no_escape_sequence(cli, write):
    records = json.dumps([{"id": "\x1b1", "text": text} for text in ("好。", "不好。")])
    message = cli("diagnose", write("a.json", records), code=2).err
    assert "the id ␛1 has a different text" in message


@pytest.mark.parametrize("unit_id", ["S 1", "a\u3000b", "<TEXT", "{1", "\x1b1"])
def test_submission_refuses_unsafe_id(cli, write, tmp_path, unit_id):
    record = {"id": unit_id, "text": "一个书", "corrected": "一本书"}
    source = write("a.jsonl", json.dumps(record))
    assert f"a.jsonl:1: the id {unit_id!r} cannot" in cli("annotate", source, code=2).err
    cli("annotate", source, "-o", tmp_path / "run.jsonl")
    assert list(read_system_output(tmp_path / "run.jsonl").entries) == [unit_id]
