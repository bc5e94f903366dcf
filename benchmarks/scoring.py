"""The scorers against the official tools' counts, the annotator against the gold, and their speed.

    python benchmarks/scoring.py DATA [--skip-speed]

DATA holds cged_datasets/, spelling/, runs/ with official_scores.json, and m2/ with
cherrant_scores.json. Exits with 1 if a count differs.
"""

import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from cged.cli.main import main as run_command
from cged.formats.files import read_lines, write_lines
from cged.formats.inputs import read_units
from cged.formats.m2 import format_m2_block
from cged.parallel_text.annotator import annotate_pair
from cged.parallel_text.readers import read_references
from cged.scoring.api import score
from cged.scoring.counts import COM_LEVELS
from cged.scoring.evaluation import CgedEvaluation
from cged.scoring.known_sets import identify_test_set

F05_TOLERANCE = 0.003

Check = tuple[str, bool]


def check_official_counts(data: Path) -> Iterator[Check]:
    for entry in json.loads((data / "runs/official_scores.json").read_text()):
        scores = score(data / entry["run"], data / entry["gold"])
        counts = {level: scores.get_level(level)._asdict() for level in COM_LEVELS}
        totals = {"false_positives": scores.false_positives, "correct_units": scores.correct_units}
        is_equal = entry == entry | counts | totals and abs(scores.com - entry["com"]) < 1e-6
        yield f"{entry['run']}: COM {scores.com:.6f}, official {entry['com']:.6f}", is_equal


def check_official_reports(data: Path) -> Iterator[Check]:
    """The toy runs that come with the tools of 2014 to 2016."""
    for year in "2014", "2015", "2016":
        report = next((data / "cged_datasets").glob(f"cged{year}/*/*/*_Evaluation.txt"))
        run = next(p for p in report.parent.iterdir() if re.search("Result|Output", p.name))
        gold = next(report.parent.glob("*Truth*"))
        evaluation = CgedEvaluation(read_references(run).labels, read_references(gold).labels, year)
        actual = [evaluation.get_scores().fpr]
        for level in COM_LEVELS[: 2 if year == "2014" else 3]:
            counts = evaluation.get_scores().get_level(level)
            actual += evaluation.compute_accuracy(level), counts.precision, counts.recall, counts.f1
        expected = map(float, re.findall(r"\w = ([\d.]+) \(", report.read_text()))
        error = max(abs(x - y) for x, y in zip(actual, expected, strict=True))
        yield f"the toy report of {year}: {len(actual)} figures", error < 1e-4


def check_test_sets(data: Path) -> Iterator[Check]:
    for pattern in "*/*/Test/*Truth.txt", "*/*truth*.txt":
        for path in sorted((data / "cged_datasets").glob(pattern)):
            test_set = identify_test_set(read_references(path).labels)
            yield f"{path.name} is identified as {test_set and test_set.name}", bool(test_set)


def check_cherrant_counts(data: Path, temporary: Path) -> Iterator[Check]:
    directory, our_m2 = data / "m2", temporary / "ours.m2"
    for gold, runs in json.loads((directory / "cherrant_scores.json").read_text()).items():
        sources = read_references(directory / gold).sources.values()
        for run, expected in runs.items():
            scores = score(directory / run, directory / gold, metric="f05")
            yield f"{run}: {scores}", expected == expected | scores._asdict()
            text = directory / run.replace(".char.m2", ".txt")
            pairs = zip(sources, read_lines(text), strict=False)
            blocks = (format_m2_block(pair[0], annotate_pair(*pair)) for pair in pairs)
            write_lines(our_m2, (line for lines in blocks for line in lines))
            for name, path in ("its text", text), ("our M2 of it", our_m2):
                f05 = score(path, directory / gold, metric="f05").f05
                is_close = abs(f05 - expected["f05"]) <= F05_TOLERANCE
                yield f"  {name}: F0.5 {f05:.4f}, ChERRANT {expected['f05']:.4f}", is_close


def score_upper_bounds(data: Path) -> Iterator[str]:
    """The scores of the gold's own corrections."""
    directory = data / "cged_datasets/cged2020"
    units = read_units(directory / "test_truth_2020mk.xml")
    run = {unit.id: annotate_pair(unit.text, unit.corrected or unit.text) for unit in units}
    scores = score(run, directory / "truth_2020-m.txt")
    figures = f"position F1 {scores.position.f1:.3f}, correction F1 {scores.correction.f1:.3f}"
    yield f"The annotator on the gold corrections of 2020: {figures}"
    gold = data / "m2/nlpcc2018_test.m2"
    references = [entry.corrections[0] for entry in read_references(gold).entries.values()]
    f05 = score(references, gold, metric="m2").f05
    yield f"MaxMatch of NLPCC 2018's first references, without their spaces: F0.5 {f05:.3f}"


def write_copies(data: Path, temporary: Path, copy_count: int) -> None:
    """Write each input of the speed benchmark `copy_count` times over, with distinct ids."""
    for name in "nlpcc2018_test.m2", "nlpcc2018_test.char.m2", "llm_a.txt", "llm_b.txt":
        lines = read_lines(data / "m2" / name)
        write_lines(temporary / name, [*filter(None, lines)] * copy_count)
    outputs = read_lines(temporary / "llm_b.txt")
    loops = (text + text[-6:] * 50 * (i % 10 == 0) for i, text in enumerate(outputs))
    write_lines(temporary / "loops.txt", loops)
    typos = read_lines(data / "spelling/dev.tsv") * copy_count
    write_lines(temporary / "typos.tsv", typos)
    write_lines(temporary / "typos.txt", (line.split("\t")[1] for line in typos))
    for name, path in {
        "input.txt": "cged_datasets/cged2020/test_2020-m.txt",
        "truth.txt": "cged_datasets/cged2020/truth_2020-m.txt",
        "a.txt": "runs/2020/pair2edits_word.txt",
        "b.txt": "runs/2020/cherrant_char.txt",
    }.items():
        lines = [*filter(None, read_lines(data / path))]
        write_lines(temporary / name, (f"{i}x{line}" for i in range(copy_count) for line in lines))
    write_lines(temporary / "ids.txt", sorted(read_references(temporary / "a.txt").entries)[::2])


SPEED_COMMANDS = (
    "score a.txt truth.txt",
    "score a.txt truth.txt --only ids.txt",
    "score a.txt b.txt truth.txt --input input.txt --by-kind --by-length --format latex",
    "score a.txt truth.txt --input input.txt --csv --export edits.csv",
    "compare a.txt b.txt --gold truth.txt --format markdown",
    "score llm_b.txt nlpcc2018_test.char.m2 --metric f05",
    "score llm_b.txt nlpcc2018_test.m2 --metric m2",
    "score loops.txt nlpcc2018_test.m2 --metric m2",
    "score llm_b.txt nlpcc2018_test.m2 --metric gleu",
    "score typos.txt typos.tsv --metric csc",
)


def measure_speed(data: Path, temporary: Path) -> Iterator[str]:
    """CPU seconds of each command after its imports, on one test set and on ten copies of it."""
    seconds: dict[str, list[float]] = {command: [] for command in SPEED_COMMANDS}
    for copy_count in 1, 10:
        write_copies(data, temporary, copy_count)
        for command in SPEED_COMMANDS:
            words = f"{command} --force -o table.txt".split()
            start = time.process_time()
            try:
                run_command([str(temporary / word) if "." in word else word for word in words])
            except SystemExit as stop:
                if stop.code:
                    raise
            seconds[command].append(time.process_time() - start)
    yield "CPU seconds: one test set, ten"
    yield from (f"{one:6.2f} {ten:6.2f}  cged {command}" for command, (one, ten) in seconds.items())


def main(data: Path, skip_speed: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        checks = [*check_official_counts(data), *check_official_reports(data)]
        checks += *check_test_sets(data), *check_cherrant_counts(data, Path(name))
        print(*(f"{'same' if ok else 'DIFFERS':8}{label}" for label, ok in checks), sep="\n")
        print(*score_upper_bounds(data), sep="\n")
        if not skip_speed:
            print(*measure_speed(data, Path(name)), sep="\n")
    sys.exit(not all(ok for _, ok in checks))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--skip-speed" in sys.argv)
