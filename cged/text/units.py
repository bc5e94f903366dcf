"""A unit of learner text, with whatever is known about its errors."""

from typing import NamedTuple

from annotate.edits import Edit, apply_edits
from cged.errors import make_line_error
from cged.text.structure import Passage

MAX_UNIT_LENGTH = 100_000

Labels = dict[str, list[Edit]]
"""A truth or a submission: each unit's edits by id. An empty list means correct."""


class Word(NamedTuple):
    """A word of a parsed sentence: text[start:end], and its head's index (-1 for the root)."""

    start: int
    end: int
    head: int
    relation: str


class TextUnit(NamedTuple):
    id: str
    text: str
    edits: tuple[Edit, ...] | None = None  # None: not labelled
    corrected: str | None = None
    line: int = 0  # in its file
    label: bool | None = None  # whether it has an error, in a corpus without edits
    words: tuple[Word, ...] = ()
    unparsed_error_count: int = 0  # marked in the file, but with no readable type or span
    numbered: bool = False  # the file gives no id, so `id` is the line or row
    references: tuple[str, ...] = ()  # every correction that a table gives; `corrected` is one
    unscorable: bool = False  # the annotators could not correct it
    author: str = ""
    passages: tuple[Passage, ...] | None = None  # from the whole file; None: derive from `text`
    document: str = ""  # equal and non-empty for the units of one writer's text

    @property
    def has_error(self) -> bool:
        return bool(self.edits or self.unparsed_error_count) if self.label is None else self.label

    @property
    def has_replacements(self) -> bool:
        """Whether every edit has a replacement."""
        return all(edit.replacement is not None for edit in self.edits or ())

    @property
    def target(self) -> str:
        """The training target: the edits applied, since `corrected` also changes non-errors."""
        if self.has_replacements:
            return apply_edits(self.text, self.edits or ())
        return self.corrected or self.text


def find_text_error(text: object) -> str | None:
    """Return why `text` is invalid as a unit's text, or None if it is valid."""
    if not isinstance(text, str):
        return "it is not a string"
    if len(text) > MAX_UNIT_LENGTH:
        return f"{len(text):,} characters in one unit; the limit is {MAX_UNIT_LENGTH:,}"
    try:
        text.encode()
    except UnicodeEncodeError as error:
        return f"character {error.start + 1} is not valid Unicode"
    return None


def check_text(text: str, source: object, line: int) -> None:
    """Raise InputError if `text`, from that `line` of the file `source`, is invalid."""
    if problem := find_text_error(text):
        raise make_line_error(source, line, problem)
