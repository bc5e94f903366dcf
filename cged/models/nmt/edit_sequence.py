"""A correction as the edit decoder writes it: its edits from left to right.

Each token has four *slots*, one for each type of edit that may start there. The decoder's *cursor*
moves over the slots in order. At each it either passes or starts an edit, and after an edit it
goes on from the first slot that the edit leaves free. So the edits of one rewrite never overlap.
"""

from collections.abc import Iterable

from annotate.edits import ANSWERED_TYPES, Edit, M, R, S, W
from cged.text.vocabulary import Vocabulary

SLOT_TYPES = (M, R, S, W)  # an M goes before its token, so it comes first
SLOT_COUNT = len(SLOT_TYPES)
FIRST_SLOT = SLOT_COUNT  # token 0 is the encoder's start token
MAX_REPLACEMENT_LENGTH = 8  # characters in an answer
MAX_EXTENT_LENGTH = 32  # characters in a span

# What is pointed to from an edit's start: the last character of an R, an S or a W, and a W's
# pivot. An M has no extent, so the pivot takes its column.
PIVOT = SLOT_TYPES.index(M)


def get_slot_index(edit: Edit) -> int:
    return SLOT_COUNT * edit.start + SLOT_TYPES.index(edit.type)


def get_next_cursor(edit: Edit) -> int:
    return get_slot_index(edit) + 1 if edit.type is M else SLOT_COUNT * (edit.end + 1)


def count_slots(text: str) -> int:
    """The last slot is the M after the last character."""
    return SLOT_COUNT * (len(text) + 1) + 1


def sort_disjoint_edits(edits: Iterable[Edit]) -> list[Edit]:
    """Of edits that overlap, the outer one stays, as when they are applied.

    Of two insertions at one position, the first stays.
    """
    ordered, cursor = [], FIRST_SLOT
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.type is not M, -edit.end)):
        if get_slot_index(edit) >= cursor:
            ordered.append(edit)
            cursor = get_next_cursor(edit)
    return ordered


def get_decodable_replacement(edit: Edit, vocabulary: Vocabulary) -> str:
    """Empty for an R or a W, and for an answer that is unknown or cannot be decoded."""
    answer = edit.answers[0] if edit.type in ANSWERED_TYPES and edit.answers else ""
    is_in_vocabulary = all(vocabulary.get_answer_indices(answer))
    return answer if is_in_vocabulary and len(answer) <= MAX_REPLACEMENT_LENGTH else ""
