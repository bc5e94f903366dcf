"""How often `cged progress` is right.

python benchmarks/progress.py langlearn DIRECTORY
python benchmarks/progress.py tocfl DIRECTORY
"""

import random
import sys
import time
from pathlib import Path

from cged.assessment.essay_files import EssayCollection, read_essays
from cged.assessment.progress import Pair, order_essays
from cged.formats.files import read_lines
from cged.formats.markup import parse_essay_levels

_ESSAYS_PER_LEVEL = 90
_PROPAGATIONS = 10


def measure_accuracy(
    name: str, essays: dict[str, str], train: list[Pair], test: list[Pair], rates: bool = False
) -> None:
    rng, started = random.Random(0), time.monotonic()
    shuffled = [(a, b) if rng.random() < 0.5 else (b, a) for a, b in test]
    answers = order_essays(essays, train, shuffled, error_rates=rates).pairs
    accuracy = sum(
        predicted == expected for predicted, expected in zip(answers, test, strict=True)
    ) / len(test)
    print(f"{name}: {accuracy:.3f} of {len(test)} pairs, {time.monotonic() - started:.0f} s")


def find_dated_pairs(path: Path, listed: list[Pair]) -> list[Pair]:
    """The pairs whose true order the file's dates settle, the earlier first.

    The test files list each row's two dates in order, but its two essays in either order: one essay
    stands under different dates. An essay in several rows must have the date that they all share.
    """
    dates = [line.split()[2:4] for line in read_lines(path)[1:]]
    possible: dict[str, set[str]] = {}
    for _ in range(_PROPAGATIONS):
        for pair, both in zip(listed, dates, strict=True):
            for essay, other in (pair, pair[::-1]):
                taken = possible[other] if len(possible.get(other, ())) == 1 else set()
                possible[essay] = possible.get(essay, set(both)) & set(both) - taken
    return [
        (a, b) if possible[a] == {both[0]} else (b, a)
        for (a, b), both in zip(listed, dates, strict=True)
        if len(possible[a]) == len(possible[b]) == 1
    ]


def measure_langlearn(directory: Path) -> None:
    for name in ("CItA", "COWS-L2H"):
        collection = EssayCollection(sorted(directory.glob(f"Essays*{name}.xml")))
        train = collection.read_pairs(next(directory.glob(f"Train*{name}.tsv")))
        listed = collection.read_pairs(test := directory / f"Test_{name}.tsv")
        dated = find_dated_pairs(test, listed)
        print(f"{name}: {len(set(dated) - set(listed))} of {len(dated)} dated pairs are reversed")
        measure_accuracy(name, collection.texts, train, dated)


def measure_tocfl(directory: Path) -> None:
    """A proxy task: a simulated learner is one essay of each CEFR level. Half are held out."""
    paths = sorted(directory.glob("*.sgml"))
    essays = {i: text for path in paths for i, text in read_essays(path).items()}
    rng = random.Random(0)
    levels = {
        i: level for path in paths for i, level in parse_essay_levels(read_lines(path)).items()
    }
    drawn = [
        rng.sample([i for i in essays if levels[i] == level], _ESSAYS_PER_LEVEL)
        for level in ("A2", "B1", "B2", "C1")
    ]
    pairs = [
        (ids[a], ids[b]) for ids in zip(*drawn, strict=True) for b in range(4) for a in range(b)
    ]
    train, test = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
    measure_accuracy("TOCFL levels", essays, train, test)
    measure_accuracy("TOCFL levels, with error rates", essays, train, test, rates=True)


if __name__ == "__main__":
    {"langlearn": measure_langlearn, "tocfl": measure_tocfl}[sys.argv[1]](Path(sys.argv[2]))
