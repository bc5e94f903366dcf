"""Finding word-order errors: text that is deleted at one offset and inserted at another."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from annotate.align import Change
from annotate.pair import SentencePair
from annotate.segment import is_han, segment_words

_MAX_DISTANCE = 40
_MAX_CHANGE_COUNT = 4
_SENTENCE_END = re.compile("[。！？!?]")


class Move(NamedTuple):
    span: Change  # both swapped blocks
    moved: str
    # The other characters deleted with the moved text, and inserted with it.
    extra_lengths: tuple[int, int] | None  # None if only the order changes
    remaining: list[Change]  # what is left of the changes that the move spans
    last: int  # the index of the last of those changes
    block_boundaries: tuple[int, ...] = ()  # where the moved text begins and ends in the source


def _find_shared_text(deleted: str, inserted: str) -> str:
    """Return the text that the other contains, or else their longest shared word."""
    if deleted in inserted or inserted in deleted:
        return min(deleted, inserted, key=len)
    if len(deleted) < 3 or len(inserted) < 3 or len(set(deleted) & set(inserted)) < 2:
        return ""
    shared_words = (word for word in segment_words(deleted) if len(word) > 1 and word in inserted)
    return max(shared_words, key=len, default="")


def _split_around(change: Change, start: int, length: int) -> list[Change]:
    """Split a change in three around the deletion of source[start : start + length]."""
    middle = change.target_end if start > change.start else change.target_start
    return [
        Change(change.start, start, change.target_start, middle),
        Change(start, start + length, middle, middle),
        Change(start + length, change.end, middle, change.target_end),
    ]


def _invert_change(change: Change) -> Change:
    return Change(change.target_start, change.target_end, change.start, change.end)


def _find_block_move(
    pair: SentencePair, changes: list[Change], deletion_index: int, insertion_index: int
) -> Move | None:
    """他吃饭在家 → 他在家里吃饭: 在家 moves, and the insertion of 里 remains."""
    deletion, insertion = changes[deletion_index], changes[insertion_index]
    deleted = pair.source[deletion.start : deletion.end]
    inserted = pair.target[insertion.target_start : insertion.target_end]
    if not (0 < len(deleted) <= _MAX_DISTANCE and 0 < len(inserted) <= _MAX_DISTANCE):
        return None
    moved = _find_shared_text(deleted, inserted)
    if not is_han(moved):
        return None
    deletion_parts = _split_around(deletion, deletion.start + deleted.index(moved), len(moved))
    insertion_offset = insertion.target_start + inserted.index(moved)
    insertion_parts = [
        _invert_change(part)
        for part in _split_around(_invert_change(insertion), insertion_offset, len(moved))
    ]
    early, late = deletion_parts, insertion_parts
    if insertion_index < deletion_index:
        early, late = late, early
    (before, opening, after_opening), (before_closing, closing, after) = early, late
    first, last = sorted((deletion_index, insertion_index))
    parts = [before, after_opening, *changes[first + 1 : last], before_closing, after]
    remaining = [p for p in parts if p.start < p.end or p.target_start < p.target_end]
    extra_lengths = len(deleted) - len(moved), len(inserted) - len(moved)
    _, removed, _ = deletion_parts
    span = opening.merge_with(closing)
    return Move(span, moved, extra_lengths, remaining, last, (removed.start, removed.end))


def _is_script_variant(pair: SentencePair, change: Change) -> bool:
    """門 → 门 leaves the simplified text as it is, so it is neither end of a move."""
    old, new = change.get_texts(pair.source, pair.target)
    return old == new


def generate_moves(pair: SentencePair, changes: list[Change], first: int) -> Iterator[Move]:
    """Yield the moves in `pair` that begin at `changes[first]` and cross no sentence end."""
    opening = changes[first]
    if _is_script_variant(pair, opening):
        return
    for last in range(first + 1, min(first + _MAX_CHANGE_COUNT, len(changes))):
        between = opening.end, changes[last].start
        if between[1] - between[0] > _MAX_DISTANCE or _SENTENCE_END.search(pair.source, *between):
            return
        if _is_script_variant(pair, changes[last]):
            continue
        span = opening.merge_with(changes[last])
        old, new = span.get_texts(pair.source, pair.target)
        if len(old) == len(new) and sorted(old) == sorted(new):  # 学习在家 → 在家学习
            deleted, inserted = opening.get_texts(pair.source, pair.target)
            yield Move(span, deleted or inserted, None, [], last)
            return
        for deletion_index, insertion_index in ((first, last), (last, first)):
            if move := _find_block_move(pair, changes, deletion_index, insertion_index):
                yield move
