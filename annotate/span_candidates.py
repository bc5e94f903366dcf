"""The valid ways to write one change as edits. Each gives the same corrected sentence."""

from collections.abc import Iterator
from typing import NamedTuple

from annotate.align import Change
from annotate.pair import SentencePair, measure_to_boundary

_MAX_SPLIT_LENGTH = 8
_MAX_SHIFT = 3
_MAX_WORD_LENGTH = 4


class SpanBounds(NamedTuple):
    """The source positions between which a change must stay."""

    left: int
    right: int


class SpanCandidate(NamedTuple):
    parts: tuple[Change, ...]  # one, or two if the change was split
    merge_gap: int | None  # if changes were merged, the characters between the first two
    is_leftmost: bool | None  # if the change can be shifted, whether this is its first position
    widened_left: bool
    widened_right: bool


def list_shifts(pair: SentencePair, change: Change, bounds: SpanBounds) -> list[Change]:
    """List the equivalent positions of `change` in `pair`, within `bounds`.

    想一想 → 想想一想 may insert before or after the first 想.
    """
    start, end, target_start, target_end = change
    shifts = [change]
    if start < end and target_start < target_end:
        return shifts
    source, target = pair.alignment_texts
    # The deleted or inserted text can step over a character that is the same as its far end.
    text, first, last = (source, start, end) if start < end else (target, target_start, target_end)
    for step in range(1, min(_MAX_SHIFT, start - bounds.left) + 1):
        if text[first - step] != text[last - step]:
            break
        shifts.append(change.widen(step, -step))
    for step in range(1, min(_MAX_SHIFT, bounds.right - end) + 1):
        if text[first + step - 1] != text[last + step - 1]:
            break
        shifts.append(change.widen(-step, step))
    return shifts


def list_widenings(pair: SentencePair, change: Change, bounds: SpanBounds) -> list[Change]:
    """List the extensions of `change` to the word boundaries of `pair`, within `bounds`.

    富 → 福 may become 幸富 → 幸福.
    """
    start, end, target_start, target_end = change
    source, target = pair.source_boundaries, pair.target_boundaries
    if start in source and end in source and target_start in target and target_end in target:
        return [change]
    edges = (target, target_start, target_end), (source, start, end)
    left_margins = {0, *(measure_to_boundary(words, left, -1) for words, left, _ in edges)}
    right_margins = {0, *(measure_to_boundary(words, right, 1) for words, _, right in edges)}
    return [
        change.widen(before, after) if before or after else change
        for before in left_margins
        if before <= min(start - bounds.left, _MAX_WORD_LENGTH)
        for after in right_margins
        if after <= min(bounds.right - end, _MAX_WORD_LENGTH)
    ]


def list_splits(pair: SentencePair, change: Change) -> list[tuple[Change, Change]]:
    """List the splits of `change` at a word boundary of `pair`.

    看到了 → 认为 may become 看到 → 认为 and a deletion of 了.
    """
    start, end, target_start, target_end = change
    lengths = end - start, target_end - target_start
    if min(lengths) == 0 or not 1 < max(lengths) <= _MAX_SPLIT_LENGTH:
        return []
    source_cuts = [cut for cut in range(start + 1, end) if cut in pair.source_boundaries]
    target_cuts = [
        cut for cut in range(target_start + 1, target_end) if cut in pair.target_boundaries
    ]
    cuts = [
        (cut, other) for cut in source_cuts for other in (target_start, target_end, *target_cuts)
    ]
    cuts += [(other, cut) for cut in target_cuts for other in (start, end)]
    source, target = pair.source, pair.target
    return [
        (Change(start, cut, target_start, target_cut), Change(cut, end, target_cut, target_end))
        for cut, target_cut in cuts
        if source[start:cut] != target[target_start:target_cut]
        and source[cut:end] != target[target_cut:target_end]
    ]


def generate_candidates(
    pair: SentencePair, change: Change, bounds: SpanBounds, merge_gap: int | None
) -> Iterator[SpanCandidate]:
    """Yield every shift, widening and split of `change` in `pair`, within `bounds`.

    `merge_gap` counts the unchanged characters in a merged change, and is None for any other.
    """
    shifts = list_shifts(pair, change, bounds)
    for shifted in shifts:
        is_leftmost = None if len(shifts) == 1 else shifted == min(shifts)
        for widened in list_widenings(pair, shifted, bounds):
            is_widened = widened.start < shifted.start, widened.end > shifted.end
            for parts in ((widened,), *list_splits(pair, widened)):
                yield SpanCandidate(parts, merge_gap, is_leftmost, *is_widened)
