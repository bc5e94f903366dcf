"""False marks on clean prose: a paragraph a line, hard-wrapped, and in Markdown.

Usage: python benchmarks/clean_prose.py CLEAN_SENTENCES [PARAGRAPHS]

The three files hold the same paragraphs, so they should get the same marks. A fourth has a
sentence a line, which shows what the neighbouring sentences change.
"""

import random
import sys
import tempfile
import textwrap
from collections import Counter
from itertools import accumulate, batched
from pathlib import Path

import cged
from annotate.segment import is_han, segment_words
from cged.formats.files import read_lines
from cged.formats.inputs import read_units
from cged.pipeline import Diagnoser

PARAGRAPH_SENTENCE_COUNT = 3
WIDTH = 20
MARKUP = ("**{}**", "*{}*", "[{}](https://example.org/page)")
BLOCK_PREFIXES = ("", "> ", "- ", "1. ")

Mark = tuple[int, str, str]  # Chinese characters before it in the file, its type, and its fix


def add_markup(paragraph: str, rng: random.Random) -> str:
    parts = segment_words(paragraph)
    for index in range(rng.randrange(6), len(parts), 6):
        if is_han(parts[index]):
            parts[index] = rng.choice(MARKUP).format(parts[index])
    return rng.choice(BLOCK_PREFIXES) + "".join(parts)


def count_marks(path: Path, diagnoser: Diagnoser) -> Counter[Mark]:
    units = read_units(path)
    marks: Counter[Mark] = Counter()
    preceding_count = 0
    for unit, prediction in zip(units, diagnoser.predict(units), strict=True):
        offsets = list(accumulate(map(is_han, unit.text), initial=preceding_count))
        marks.update((offsets[e.start - 1], e.type, e.replacement or "") for e in prediction.edits)
        preceding_count = offsets[-1]
    return marks


def main(source: str, count: str = "300") -> None:
    rng = random.Random(0)
    complete_sentences = [line for line in read_lines(source) if line.endswith(("。", "！", "？"))]
    sentences = rng.sample(complete_sentences, int(count) * PARAGRAPH_SENTENCE_COUNT)
    paragraphs = list(map("".join, batched(sentences, PARAGRAPH_SENTENCE_COUNT, strict=True)))
    files = {
        "paragraphs.txt": "\n\n".join(paragraphs),
        "wrapped.txt": "\n\n".join(textwrap.fill(paragraph, WIDTH) for paragraph in paragraphs),
        "markdown.md": "\n\n".join(add_markup(paragraph, rng) for paragraph in paragraphs),
        "sentences.txt": "\n".join(sentences),
    }
    diagnoser = cged.load()
    marks_by_file = {}
    with tempfile.TemporaryDirectory() as directory:
        for name, text in files.items():
            (path := Path(directory, name)).write_text(text, "utf-8")
            marks_by_file[name] = count_marks(path, diagnoser)
    print(f"{len(sentences)} clean sentences in {len(paragraphs)} paragraphs")
    print(f"{'form':<12}{'false marks':>12}{'per 100 sentences':>19}{'unlike paragraphs':>19}")
    for name, marks in marks_by_file.items():
        difference_count = (
            (marks - marks_by_file["paragraphs.txt"]) + (marks_by_file["paragraphs.txt"] - marks)
        ).total()
        rate = 100 * marks.total() / len(sentences)
        print(f"{Path(name).stem:<12}{marks.total():>12}{rate:>19.1f}{difference_count:>19}")


if __name__ == "__main__":
    main(*sys.argv[1:])
