"""Other environments: plain installs, old processors and GPUs, CPU quotas, no network."""

import itertools
import json
import os
import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from huggingface_hub.constants import HF_HUB_CACHE

import cged
from cged.cpu_cores import count_usable_cores
from cged.models.layers.hub import DEFAULT_BASE_MODEL, DEFAULT_BASE_REVISION, fetch_base_model
from cged.models.model import load_engine
from cged.models.runtime import hardware
from cged.models.runtime.graph import write_graph
from cged.models.runtime.quantize import add_quantized_matmul, quantize_matrix, quantize_per_token
from cged.models.store.directory import ModelDirectory
from tests.samples import EXAMPLES, PAIRS, ROOT

SENTENCES, TRUTH = EXAMPLES / "sentences.txt", EXAMPLES / "truth.txt"
PROGRESS = [
    EXAMPLES / "essays.txt",
    *("--train", EXAMPLES / "ordered.tsv", "--pairs", EXAMPLES / "unordered.tsv"),
]

# As in a plain install, with no network: such imports fail, and so does any connection.
PLAIN_AND_OFFLINE = """
import json, os, sys
from cged.cli.main import main
from cged.extras import PACKAGES

def refuse_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        os._exit(9)

sys.addaudithook(refuse_network)
sys.modules.update({package: None for extra in PACKAGES.values() for package in extra})
for command in json.loads(sys.argv[1]):
    try:
        main(command)
    except SystemExit as stop:
        if stop.code:
            raise
"""


def run_plain(commands, directory, **variables):
    unset = ("ORT_", "XDG_")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(unset)}
    return subprocess.run(
        [sys.executable, "-c", PLAIN_AND_OFFLINE, json.dumps(commands, default=str)],
        cwd=directory,
        env=environment | {"PYTHONPATH": str(ROOT)} | variables,
        capture_output=True,
        text=True,
    )


@pytest.mark.slow
def test_plain_install_offline(tmp_path):
    fetch_base_model(DEFAULT_BASE_MODEL, DEFAULT_BASE_REVISION)
    home, output = tmp_path / "home", tmp_path / "output"
    home.mkdir()
    output.mkdir()
    (output / "vote.toml").write_text("threshold = 1\n")
    commands = [
        ["diagnose", SENTENCES, "-o", "default.txt"],
        ["predict", "nmt", SENTENCES, "-o", "nmt.jsonl"],
        ["vote", "vote.toml", "default.txt", "nmt.jsonl", "-o", "voted.txt"],
        ["score", "voted.txt", TRUTH],
        ["report", "voted.txt", "--gold", TRUTH, "--input", SENTENCES, "-o", "report.html"],
        ["assess", EXAMPLES / "exercises.jsonl"],
    ]
    variables = {"HOME": home, "TMPDIR": home, "CGED_CACHE": tmp_path / "cache"}
    process = run_plain(commands, output, HF_HUB_CACHE=HF_HUB_CACHE, **variables)
    assert process.returncode == 0, process.stderr
    assert "1, 7, 7, S, 本" in (output / "voted.txt").read_text("utf-8")
    assert list(home.iterdir()) == []  # ONNX Runtime's telemetry would keep a device id there
    written = {"vote.toml", "default.txt", "nmt.jsonl", "voted.txt", "report.html"}
    assert {path.name for path in output.iterdir()} == written


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        (["diagnose", SENTENCES, "--exact"], "train"),
        (["diagnose", SENTENCES, "--device", "cuda"], "train"),
        (["predict", ROOT / "tests/stored/v1/judge", SENTENCES], "train"),
        (["train", "tiny/position"], "train"),
        (["progress", *PROGRESS], "progress"),
    ],
)
def test_missing_extra_is_named(command, extra, tmp_path):
    process = run_plain([command], tmp_path, CGED_CACHE=tmp_path)
    assert process.returncode == 2, process.stderr
    assert f"pip install '.[{extra}]'" in process.stderr.splitlines()[-1]


@pytest.mark.slow
def test_exact_exits_without_leak_warnings():
    command = [sys.executable, "-m", "cged", "diagnose", "--fast", "--exact", "--text", "你好。"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert [line for line in process.stderr.splitlines() if "leaked" in line] == []


RUN_GRAPH = """
import json, sys
import numpy as np
from cged.models.runtime.sessions import Session
inputs = {name: np.array(rows, dtype) for name, (rows, dtype) in json.load(sys.stdin).items()}
(output,) = Session(sys.argv[1]).run(inputs).values()
print(json.dumps(output.tolist()))
"""


def run_without_vnni(graph, **inputs):
    is_x86 = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    emulator = ["qemu-x86_64", "-cpu", "Haswell"] if is_x86 else []
    assert not is_x86 or shutil.which(emulator[0]), "this test needs qemu-user"
    command = [*emulator, sys.executable, "-c", RUN_GRAPH, graph]
    serialized = json.dumps(
        {name: (rows.tolist(), rows.dtype.name) for name, rows in inputs.items()}
    )
    return np.array(
        json.loads(subprocess.check_output(command, input=serialized, cwd=ROOT, text=True))
    )


@pytest.mark.slow
def test_encode_without_vnni(tmp_path, monkeypatch):
    monkeypatch.setenv("CGED_CACHE", str(tmp_path))
    engine = load_engine(ModelDirectory(ROOT / "tests/stored/v2/tagger"), device="cpu")
    ids, mask, expected = engine.encode([PAIRS[0][0]])
    (graph,) = tmp_path.glob("*/encode.onnx")
    assert abs(expected - run_without_vnni(graph, ids=ids, mask=mask)).max() < 0.005


@pytest.mark.slow
def test_quantized_matmul_no_overflow_without_vnni(tmp_path):
    # Every mix of signs in four neighbouring weights, in an odd number of channels.
    signs = np.array(list(itertools.product([-1, 0, 1], repeat=4)), np.float32).T
    matrix = np.tile(signs, (17, 1))[:-1]
    with write_graph(tmp_path / "product.onnx") as graph:
        values = graph.add_input("values", np.float32, ("rows", "channels"))
        graph.add_output(
            add_quantized_matmul(
                graph, quantize_per_token(graph, values), quantize_matrix(matrix.T)
            ),
            "sums",
        )
    ones = np.ones((8, len(matrix)), np.float32)
    assert abs(run_without_vnni(tmp_path / "product.onnx", values=ones) - ones @ matrix).max() < 1


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ({}, 64),
    ],
)
def test_count_usable_cores_container_quota(files, expected, monkeypatch, tmp_path, write):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        write(name, content + "\n")
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr("cged.cpu_cores._CGROUP_DIRECTORY", tmp_path)
    assert (count_usable_cores(), count_usable_cores(5)) == (expected, 5)


@pytest.mark.parametrize("options", [{"threads": 0}, {"threads": 1.5}, {"device": "tpu"}])
def test_load_invalid_device_or_threads(options):
    with pytest.raises(cged.InputError, match=next(iter(options))):
        cged.load(fast=True, **options)


def test_choose_device_unsupported_gpu(monkeypatch, caplog):
    def raise_kernel_error(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nmore")

    monkeypatch.setattr(shutil, "which", lambda program: program)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", raise_kernel_error)
    assert hardware.choose_device("auto") == "cpu"
    assert "no kernel image is available), so the CPU is used" in caplog.text
    with pytest.raises(cged.InputError, match="no kernel image"):
        hardware.choose_device("cuda")
    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.zeros(2))
    assert [hardware.choose_device(device) for device in ("auto", "cpu")] == ["cuda", "cpu"]
