"""Minimum-edit alignment: where two texts differ."""

from collections.abc import Sequence
from typing import NamedTuple

from annotate.edits import Edit, ErrorType, M, R, S

# The longest-common-subsequence table takes memory in proportion to both lengths.
_MAX_TABLE_SIZE = 50_000_000


class Change(NamedTuple):
    """source[start:end] becomes target[target_start:target_end]."""

    start: int
    end: int
    target_start: int
    target_end: int

    @property
    def type(self) -> ErrorType:
        return M if self.start == self.end else R if self.target_start == self.target_end else S

    def merge_with(self, last: Change) -> Change:
        """Return one change from the start of this one to the end of `last`."""
        return Change(self.start, last.end, self.target_start, last.target_end)

    def widen(self, before: int, after: int) -> Change:
        """Extend both spans by `before` characters on the left and `after` on the right."""
        start, end, target_start, target_end = self
        return Change(start - before, end + after, target_start - before, target_end + after)

    def get_texts(self, source: str, target: str) -> tuple[str, str]:
        """Return the text deleted from `source` and the text inserted from `target`."""
        return source[self.start : self.end], target[self.target_start : self.target_end]

    def to_edit(self, target: str, error_type: ErrorType) -> Edit:
        """Convert to an edit of `error_type` whose answer is read from `target`."""
        answers = () if error_type is R else (target[self.target_start : self.target_end],)
        end = self.start + 1 if error_type is M else self.end
        return Edit(self.start + 1, end, error_type, answers)


def align_texts(source: Sequence[str], target: Sequence[str]) -> list[Change]:
    """Return the differences between `source` and `target`, two strings or lists of words.

    A substitution costs a deletion and an insertion, so that a moved block shows as a move.
    """
    from rapidfuzz.distance import Indel, Levenshtein  # slow, and most importers align nothing

    metric = Indel if len(source) * len(target) <= _MAX_TABLE_SIZE else Levenshtein
    changes: list[Change] = []
    for tag, start, end, target_start, target_end in metric.opcodes(source, target).as_list():
        if tag == "equal":
            continue
        if changes and changes[-1].end == start:
            start, _, target_start, _ = changes.pop()
        changes.append(Change(start, end, target_start, target_end))
    return changes
