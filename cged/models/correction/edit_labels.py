"""Edit tags that finish in one round: every character of an edit is tagged, not only its first."""

from enum import IntEnum

from annotate.edits import Edit, R, S, find_pivot


class Action(IntEnum):
    KEEP = 0
    DELETE = 1
    REPLACE = 2
    MOVE_RIGHT = 3  # the first of two swapped blocks
    MOVE_LEFT = 4


def build_actions(edit: Edit, source: str) -> list[Action]:
    """The action of each character of `source`, the text that the R, S or W `edit` covers."""
    if edit.type in (R, S):
        return [Action.DELETE if edit.type is R else Action.REPLACE] * len(source)
    # Where no swap of two blocks is known, they are assumed to meet in the middle.
    pivot = find_pivot(source, edit.replacement or "") or len(source) // 2
    return [Action.MOVE_RIGHT] * pivot + [Action.MOVE_LEFT] * (len(source) - pivot)
