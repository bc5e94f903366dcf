"""Whether some pairs teach the default model a new kind of error, and what it forgets.

    python benchmarks/finetune.py PAIRS [INPUT TRUTH]

PAIRS is how many to train with, such as 200 or 2000. The new kind is a house style that prefers
formal words. INPUT and TRUTH are a set of the shared task, which is scored before and after.
"""

import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cged
from cged.data.everyday import TRAINING_PATH, read_everyday
from cged.formats.inputs import read_units
from cged.parallel_text.readers import read_references
from cged.training.finetune import DEFAULT_START, finetune

HOUSE_STYLE = {
    "但是": "然而",
    "所以": "因此",
    "非常": "十分",
    "觉得": "认为",
    "已经": "业已",
    "如果": "倘若",
}
UNSEEN_COUNT = 200


def apply_house_style(text: str) -> str:
    for plain, formal in HOUSE_STYLE.items():
        text = text.replace(plain, formal)
    return text


def print_scores(when: str, model: str, unseen: list[tuple[str, str]], task: list[str]) -> None:
    diagnoser = cged.load(model=model)
    diagnoses = diagnoser.diagnose(source for source, _ in unseen)
    fixed = sum(d.corrected == target for d, (_, target) in zip(diagnoses, unseen, strict=True))
    print(f"{when}: {fixed} of {len(unseen)} unseen sentences come out in the house style")
    if task:
        # The task's gold knows nothing of the house style, so units with its words are left out.
        units = [unit for unit in read_units(task[0]) if apply_house_style(unit.text) == unit.text]
        run, truth = diagnoser.predict(units, use="submission"), read_references(task[1]).labels
        scores = cged.score({p.id: p.edits for p in run}, {u.id: truth[u.id] for u in units})
        print(f"{when}:", ", ".join(f"{name} {x:.3f}" for name, x in scores.get_measures().items()))


def main(count: int, task: list[str]) -> None:
    correct = sorted({example.corrections[0] for example in read_everyday(TRAINING_PATH)})
    pairs = [(text, formal) for text in correct if (formal := apply_house_style(text)) != text]
    random.Random(0).shuffle(pairs)
    # Some 800 are left to train with. A larger file is filled up with sentences that are correct.
    pairs += [(text, text) for text in correct if apply_house_style(text) == text][::5]
    unseen, training = pairs[:UNSEEN_COUNT], pairs[UNSEEN_COUNT : UNSEEN_COUNT + count]
    with TemporaryDirectory() as directory:
        started, cpu_started = time.monotonic(), time.process_time()
        result = finetune(training, directory)
        seconds, cpu_seconds = time.monotonic() - started, time.process_time() - cpu_started
        megabytes = sum(file.stat().st_size for file in Path(directory).rglob("*")) / 1e6
        print(
            f"{len(training)} pairs: {seconds:.0f} s, {cpu_seconds:.0f} CPU s, {megabytes:.1f} MB"
        )
        for name in result.after:
            print(f"{name}: {result.before[name]} -> {result.after[name]}")
        print_scores("before", DEFAULT_START, unseen, task)
        print_scores("after", directory, unseen, task)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
