"""The project's own model-written sentences. README.md in this directory describes them."""

from pathlib import Path
from typing import NamedTuple

from cged.errors import make_line_error
from cged.formats.files import PathLike, read_lines

_DIRECTORY = Path(__file__).parent
TRAINING_PATH = _DIRECTORY / "train.tsv"
DEVELOPMENT_PATH = _DIRECTORY / "dev.tsv"
SECOND_DEVELOPMENT_PATH = _DIRECTORY / "dev2.tsv"
ESSAYS_PATH = _DIRECTORY / "essays.txt"
LEARNER_ESSAYS_PATH = _DIRECTORY / "learner_essays.tsv"
CORRECT_TEXTS_PATH = _DIRECTORY / "correct_texts.tsv"


class Example(NamedTuple):
    kind: str
    text: str
    corrections: tuple[str, ...]  # every acceptable one; a correct sentence is its own


def read_everyday(path: PathLike) -> list[Example]:
    """The `kind<tab>source<tab>correction...` lines of the file at `path`."""
    examples = []
    for line_number, line in enumerate(read_lines(path), 1):
        fields = [field.strip() for field in line.strip().split("\t")]
        if len(fields) >= 3 and all(fields):
            examples.append(Example(fields[0], fields[1], tuple(fields[2:])))
        elif line.strip():
            raise make_line_error(path, line_number, "expected `kind<tab>source<tab>correction`")
    return examples
