"""Fill-in exercises, and the file that holds them."""

from collections.abc import Sequence
from dataclasses import dataclass

from cged.errors import InputError
from cged.formats.files import PathLike, read_lines
from cged.formats.jsonl import Record, parse_id, parse_records, require_string, require_strings
from cged.text.units import find_text_error

BLANK = "{}"


@dataclass(frozen=True)
class Exercise:
    text: str
    expected: Sequence[str]  # an empty string withholds the key
    answers: Sequence[str]
    id: str = ""

    def __post_init__(self) -> None:
        if isinstance(self.expected, str) or isinstance(self.answers, str):
            raise InputError("expected and answers must be lists, with an item for each blank")
        if not (blank_count := self.text.count(BLANK)) == len(self.expected) == len(self.answers):
            counts = f"{len(self.expected)} expected and {len(self.answers)} given answers"
            raise InputError(f"{blank_count} blanks, but {counts}")
        if error := find_text_error(self.text + "".join(self.answers)):
            raise InputError(error)

    def fill_blanks(self, fillers: Sequence[str]) -> tuple[str, list[slice]]:
        """Return the text with `fillers` in its blanks, and the slice of each filler."""
        text, *rest = self.text.split(BLANK)
        spans = []
        for filler, after in zip(map(str.strip, fillers), rest, strict=True):
            spans.append(slice(len(text), len(text) + len(filler)))
            text += filler + after
        return text, spans


def read_exercises(path: PathLike, encoding: str | None = None) -> list[Exercise]:
    """Read the JSON Lines file at `path` in `encoding`, one exercise a line."""

    def parse_exercise(record: Record, line: int) -> Exercise:
        expected, answers = (require_strings(record[key], key) for key in ("expected", "answers"))
        text, unit_id = require_string(record["text"], "text"), parse_id(record.get("id", line))
        return Exercise(text, expected, answers, unit_id)

    return list(parse_records(read_lines(path, encoding), path, parse_exercise))
