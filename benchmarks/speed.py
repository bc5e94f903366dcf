"""Time the product beside two baselines, as whole processes: wall time, CPU time and peak memory.

Rows: baseline and sorted; diagnose, api, essay, first-use, sentence and loaded, each also with the
prefix fast-; help; and the other commands as score-small, score-large and so on.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cged.formats.files import write_lines
from cged.formats.inputs import read_units

SENTENCE = "我昨天在书店买了一个很有意思书。"
CGED = [sys.executable, "-m", "cged"]
ESSAY_UNIT_COUNT = 15
BASELINES = {"baseline": [], "sorted": ["--by-length"]}
OTHER_COMMANDS = {"score", "compare", "report", "validate", "annotate", "vote", "tune", "synth"}
COMPARED_ROWS = ("diagnose", "api")

API = """
import sys, cged
from cged.formats.inputs import read_units
cged.load(fast="--fast" in sys.argv).diagnose([unit.text for unit in read_units(sys.argv[1])])
"""
LOADED = """
import statistics, sys, timeit, cged
diagnoser = cged.load(fast="--fast" in sys.argv)
times = timeit.repeat(lambda: diagnoser.diagnose(sys.argv[1]), number=1, repeat=21)
print(statistics.median(times))
"""


type Commands = dict[str, tuple[list[str], int]]  # each row's command, and how often it is run


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    stdout: bytes


def measure_command(command: Sequence[str], repeats: int = 1) -> Measurement:
    """Run `command` `repeats` times, and return the measurement of median wall time."""
    runs = []
    for _ in range(repeats):
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert process.stdout is not None
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, cpu_seconds = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
        runs.append(Measurement(seconds, cpu_seconds, usage.ru_maxrss / 1024, stdout))  # Linux: KB
        if status:
            sys.exit(f"failed: {' '.join(command)}")
    return sorted(runs)[repeats // 2]


def write_random_submission(path: Path, ids: list[str], seed: int) -> str:
    """Three edits a unit, of which two are the same for every seed."""
    shared, lines = random.Random(0), []
    rngs = shared, shared, random.Random(seed)
    for unit_id in ids:
        for rng in rngs:
            start, error_type = rng.randint(1, 60), rng.choice("RMSSW")
            answer = f", {chr(0x4E00 + int(rng.paretovariate(0.6)) % 3000)}" * (error_type in "MS")
            end = start + rng.randint(0, 2) * (error_type != "M")
            lines.append(f"{unit_id}, {start}, {end}, {error_type}{answer}")
    write_lines(path, lines)
    return str(path)


def build_model_commands(source: str, temporary_directory: Path) -> Commands:
    essay = "".join(unit.text for unit in read_units(source)[:ESSAY_UNIT_COUNT])
    one_sentence, rows = [*CGED, "diagnose", "--format", "text", "--text", SENTENCE], {}
    for prefix, options in (("", []), ("fast-", ["--fast"])):
        measure_command([*one_sentence, *options])  # fills the cache
        empty_cache = f"CGED_CACHE={temporary_directory}/{prefix}cache"
        for name, (command, repeats) in {
            "diagnose": ([*CGED, "diagnose", source], 1),
            "api": ([sys.executable, "-c", API, source], 1),
            "essay": ([*one_sentence[:-1], essay], 3),
            "first-use": (["env", empty_cache, *one_sentence], 1),
            "sentence": (one_sentence, 5),
            "loaded": ([sys.executable, "-c", LOADED, SENTENCE], 1),
        }.items():
            rows[prefix + name] = [*command, *options], repeats
    return rows


def build_other_commands(source: str, temporary_directory: Path) -> Commands:
    units, output, rows = read_units(source), str(temporary_directory / "output"), {}
    for size, count in (("small", len(units)), ("large", 40_000)):
        ids = [str(number) for number in range(count)]
        gold, a, b = (
            write_random_submission(temporary_directory / f"{size}{n}", ids, n) for n in (1, 2, 3)
        )
        texts = [units[number % len(units)].text for number in range(count)]
        inputs, corrections = (
            str(temporary_directory / f"{size}.txt"),
            str(temporary_directory / f"{size}.corrections"),
        )
        write_lines(inputs, (f"{i}\t{text:。<63}" for i, text in zip(ids, texts, strict=True)))
        write_lines(
            corrections, (f"{i}\t{t.replace('的', '', 1):。<63}" for i, t in enumerate(texts))
        )
        settings = str(temporary_directory / f"{size}.toml")
        write_lines(settings, ["threshold = 2"])
        for name, arguments in {
            "score": [a, gold],
            "compare": [a, b, "--gold", gold],
            "report": [a, "--gold", gold, "--input", inputs, "-o", output],
            "validate": [a, "--input", inputs],
            "annotate": [inputs, corrections],
            "vote": [settings, a, b],
            "tune": [a, b, "--gold", gold],
            "synth": [corrections],
        }.items():
            rows[f"{name}-{size}"] = [*CGED, name, *arguments], 3 if name == "score" else 1
    return rows


def main(source: str, rows: list[str], sample: int, others: bool) -> None:
    baselines: dict[str, float] = {}

    def is_selected(name: str) -> bool:
        return not rows or name in rows or name.rpartition("-")[0] in OTHER_COMMANDS & set(rows)

    def print_row(name: str, run: Measurement, remark: str = "") -> None:
        if name.removeprefix("fast-") in COMPARED_ROWS:
            remark = ", ".join(f"{t / run.seconds:.1f}× {row}" for row, t in baselines.items())
        times = f"{run.seconds:9.3f} s{run.cpu_seconds:9.2f} CPU s"
        print(f"{name:16}{times}{run.megabytes:7.0f} MB  {remark}", flush=True)

    for name, options in BASELINES.items():
        if is_selected(name):
            script = str(Path(__file__).with_name("baseline.py"))
            run = measure_command([sys.executable, script, source, f"--every={sample}", *options])
            skipped, skipped_cpu = map(float, run.stdout.split())
            run = run._replace(
                seconds=run.seconds + skipped, cpu_seconds=run.cpu_seconds + skipped_cpu
            )
            baselines[name] = run.seconds
            remark = f"estimated from one batch in {sample}" if sample > 1 else ""
            print_row(name, run, remark)
    with TemporaryDirectory() as temporary_directory:
        commands = build_model_commands(source, Path(temporary_directory))
        commands["help"] = [*CGED, "--help"], 5
        commands |= build_other_commands(source, Path(temporary_directory)) if others else {}
        for name, (command, repeats) in commands.items():
            if is_selected(name):
                run = measure_command(command, repeats)
                is_self_timed = LOADED in command
                print_row(name, run._replace(seconds=float(run.stdout)) if is_self_timed else run)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="the sentences to diagnose")
    parser.add_argument("rows", nargs="*", help="only these rows; `score` selects both its sizes")
    parser.add_argument("--sample", type=int, default=1, help="time one baseline batch in so many")
    parser.add_argument("--others", action="store_true", help="also the commands that use no model")
    main(**vars(parser.parse_args()))
