"""Edits in the shared task's coordinates, and how they change a text."""

from collections.abc import Iterable
from enum import StrEnum
from numbers import Integral
from typing import NamedTuple, Self

from annotate.errors import InputError


class ErrorType(StrEnum):
    R = "R"  # redundant
    M = "M"  # missing
    S = "S"  # wrong selection
    W = "W"  # word order


R, M, S, W = ErrorType.R, ErrorType.M, ErrorType.S, ErrorType.W
ANSWERED_TYPES = frozenset((S, M))
MAX_ANSWERS = 3
ERROR_TYPES_BY_NAME = {"redundant": R, "missing": M, "selection": S, "disorder": W}
ERROR_TYPES_BY_NAME |= {error_type.lower(): error_type for error_type in ErrorType}

Span = tuple[int, int, ErrorType]


class _EditFields(NamedTuple):
    start: int
    end: int
    type: ErrorType
    answers: tuple[str, ...] = ()


def parse_error_type(name: object) -> ErrorType:
    """Return the type that `name` stands for: its letter or its name of 2014, in any case."""
    if str(name).lower() not in ERROR_TYPES_BY_NAME:
        raise InputError(f"unknown error type {name!r}: expected R, M, S or W")
    return ERROR_TYPES_BY_NAME[str(name).lower()]


def _parse_answers(answers: Iterable[str]) -> tuple[str, ...]:
    if isinstance(answers, str) or not isinstance(answers, Iterable):
        raise InputError(f"answers must be a tuple of strings, such as ({answers!r},)")
    return tuple(answers)


class Edit(_EditFields):
    """Offsets are 1-based and inclusive; M at p inserts before character p.

    `answers` are best first. For W, an answer is the span in its right order; submissions omit it.
    Any span is accepted, since real runs hold invalid ones, which must be scored and reported.
    """

    __slots__ = ()

    def __new__(
        cls, start: int, end: int, type: ErrorType | str, answers: Iterable[str] = ()
    ) -> Self:
        if type.__class__ is not ErrorType:  # faster than isinstance on this hot path
            type = parse_error_type(type)
        if answers.__class__ is not tuple:
            answers = _parse_answers(answers)
        return tuple.__new__(cls, (start, end, type, answers))

    @property
    def span(self) -> Span:
        return self.start, self.end, self.type

    @property
    def bounds(self) -> tuple[int, int]:
        """The Python slice that the edit replaces."""
        return self.start - 1, self.start - 1 if self.type is M else self.end

    @property
    def replacement(self) -> str | None:
        """The text that replaces the span, or None if it is unknown."""
        if self.type is R:
            return ""
        return self.answers[0] if self.answers else None

    def get_source_text(self, text: str) -> str:
        """Return the part of `text` that the edit replaces."""
        return text[slice(*self.bounds)]

    def is_within(self, text: str | None) -> bool:
        """Whether the span lies in `text`. With None, only the order of its offsets is checked."""
        return 1 <= self.start <= self.end and (text is None or self.bounds[1] <= len(text))

    def shift(self, offset: int) -> Edit:
        """Return the edit moved right by `offset` characters."""
        return Edit(self.start + offset, self.end + offset, self.type, self.answers)


def find_span_error(edit: Edit, text: str) -> str | None:
    """Return why the span of `edit` is invalid in `text`, or None if it is valid."""
    if not (isinstance(edit.start, Integral) and isinstance(edit.end, Integral)):
        return "offsets must be whole numbers"
    if edit.end < edit.start:
        return "the span ends before it starts"
    if not edit.is_within(text):
        return f"{edit.start}-{edit.end} lies outside the text, which has {len(text)} characters"
    if edit.type is M and edit.start != edit.end:
        return "an M marks one position, so its start and end are equal"
    return None


def are_overlapping(first: Edit, second: Edit) -> bool:
    """Whether `first` and `second` share a character, or one inserts strictly inside the other."""
    (first_start, first_end), (second_start, second_end) = first.bounds, second.bounds
    return first_start < second_end and second_start < first_end


def compute_distance(first: Edit, second: Edit) -> int:
    """Count the characters between `first` and `second`; negative if they overlap."""
    (start, end), (other_start, other_end) = first.bounds, second.bounds
    return max(start, other_start) - min(end, other_end)


def are_conflicting(first: Edit, second: Edit) -> bool:
    """Whether `first` and `second` overlap or insert at the same offset."""
    return are_overlapping(first, second) or first.bounds == second.bounds


def swap_blocks(old: str, pivot: int) -> str:
    """Swap the two blocks of `old` that meet at `pivot`: 学习|在家 → 在家学习 has pivot 2."""
    return old[pivot:] + old[:pivot]


def find_pivot(old: str, new: str) -> int:
    """Return the pivot that turns `old` into `new`, or 0 if no block swap does."""
    return next((pivot for pivot in range(1, len(old)) if swap_blocks(old, pivot) == new), 0)


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Apply to `text` the `edits` that have a replacement. Of overlapping ones, the outer wins."""
    parts: list[str] = []
    position = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.type is not M, -edit.end)):
        left, right = edit.bounds
        if left >= position and edit.replacement is not None:
            parts += text[position:left], edit.replacement
            position = right
    return "".join(parts) + text[position:]
