"""`run` and `scripts/install`, in a copy of the checkout with fake programs."""

import os
import shutil
import subprocess

import pytest

from tests.samples import ROOT


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def checkout(tmp_path):
    directory = tmp_path / "my checkout"
    write_script(directory / "scripts/install", 'echo "install $*"')
    write_script(directory / ".venv/bin/cged", 'echo "cged $*"')
    shutil.copy(ROOT / "run", directory)
    return directory


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        ("", ""),
        ("diagnose train", ""),
        ("train --help", ""),
        ("train cpu/position", "train"),
        ("diagnose a.txt --exact", "train"),
        ("assess a.jsonl --method=masked-jointly", "train"),
        ("progress a.txt --train b.tsv", "progress"),
    ],
)
def test_run_installs_extra_through_symlink(checkout, tmp_path, arguments, extra):
    (link := tmp_path / "cged").symlink_to(checkout / "run")
    output = subprocess.check_output([link, *arguments.split()], text=True)
    assert output == f"install {extra}\ncged {arguments}\n"


def test_run_in_autocrlf_checkout(checkout):
    shutil.copy(ROOT / ".gitattributes", checkout)
    commands = "git init -q; git config core.autocrlf true; git add .; rm run; git checkout -- run"
    subprocess.run(commands, shell=True, cwd=checkout, check=True, capture_output=True)
    assert subprocess.check_output([checkout / "run", "score"]).endswith(b"cged score\n")


@pytest.mark.parametrize("is_own", [False, True])
def test_install_replaces_only_own_environment(is_own, tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / ".python-version").write_text("9.9\n")
    write_script(tmp_path / "python", "echo Python 9.9.0")
    (tmp_path / ".venv").mkdir()
    for name in ("setup.cfg", "constraints.txt", ".venv/pyvenv.cfg"):
        (tmp_path / name).touch()
    if is_own:
        (tmp_path / ".venv/installed").touch()
    environment = os.environ | {"PYTHON": str(tmp_path / "python")}
    result = subprocess.run([tmp_path / "scripts/install"], env=environment, capture_output=True)
    assert (tmp_path / ".venv/pyvenv.cfg").exists() != is_own
    assert (b"move it away" in result.stderr) != is_own
