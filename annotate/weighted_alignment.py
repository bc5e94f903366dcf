"""Minimum-cost character alignment with insertions, deletions, substitutions and reorderings.

The cost table is quadratic, so it is filled only in windows where the texts differ.
"""

from collections.abc import Iterator
from functools import cache
from itertools import chain, islice, product
from typing import NamedTuple
from unicodedata import category

from annotate.align import Change, align_texts
from annotate.edits import ErrorType, W


class Step(NamedTuple):
    type: ErrorType  # W for a reordering
    change: Change


Alignment = tuple[Step, ...]
Table = list[list[int]]
Reorderings = dict[tuple[int, int], int]

# Costs are in twelfths of an insertion, so that ties are exact.
_INSERT_OR_DELETE = 12
_SUBSTITUTE_PUNCTUATION = 14
_SUBSTITUTE = 17  # ChERRANT varies this with a thesaurus, which settles only near ties
_MIN_ANCHOR_LENGTH = 3  # matched characters that no lower-cost alignment is likely to give up
_MAX_WINDOW_SIZE = 200  # characters in both texts; above this, `align_texts` is used as it is
_MAX_ALIGNMENT_COUNT = 16


@cache
def is_punctuation_or_symbol(character: str) -> bool:
    return category(character)[0] in "PS"


def _get_substitution_cost(old: str, new: str) -> int:
    are_punctuation = is_punctuation_or_symbol(old) and is_punctuation_or_symbol(new)
    return _SUBSTITUTE_PUNCTUATION if are_punctuation else _SUBSTITUTE


def _measure_reordering(old: str, new: str, costs: Table, i: int, j: int) -> int:
    """Return the length of the suffixes of old[:i] and new[:j] that differ only in order, or 0."""
    checksum = ord(old[i - 1]) - ord(new[j - 1])  # 0 for any reordering, and quicker than sorting
    for length in range(2, min(i, j) + 1):
        row, column = i - length, j - length
        if costs[row + 1][column + 1] == costs[row][column]:  # a match ends the span
            break
        checksum += ord(old[row]) - ord(new[column])
        if not checksum and sorted(old[row:i]) == sorted(new[column:j]):
            return length
    return 0


def _fill_table(old: str, new: str) -> tuple[Table, Reorderings]:
    """costs[i][j] turns old[:i] into new[:j]; reorderings[i, j] is the length of one ending there.

    Reordering k + 1 characters costs as much as inserting k.
    """
    costs = [[j * _INSERT_OR_DELETE for j in range(len(new) + 1)]]
    reorderings = {}
    for i, old_character in enumerate(old, 1):
        above, cost = costs[-1], i * _INSERT_OR_DELETE
        row = [cost]
        costs.append(row)
        first_match = new.find(old_character) + 1 or len(new)
        is_symbol = is_punctuation_or_symbol(old_character)
        for j, new_character in enumerate(new, 1):
            if old_character == new_character:
                cost = above[j - 1]
            else:
                cost = (cost if cost < above[j] else above[j]) + _INSERT_OR_DELETE
                substitution = _SUBSTITUTE
                if is_symbol:
                    substitution = _get_substitution_cost(old_character, new_character)
                if above[j - 1] + substitution < cost:
                    cost = above[j - 1] + substitution
                may_reorder = j > first_match and new_character in old
                if may_reorder and (length := _measure_reordering(old, new, costs, i, j)):
                    reordered = costs[i - length][j - length] + (length - 1) * _INSERT_OR_DELETE
                    if reordered <= cost:
                        cost, reorderings[i, j] = reordered, length
            row.append(cost)
    return costs, reorderings


def _list_predecessors(
    old: str, new: str, table: tuple[Table, Reorderings], i: int, j: int
) -> Iterator[tuple[int, int, bool]]:
    """Yield each optimal predecessor of the cell (i, j), and whether the step is a reordering."""
    costs, reorderings = table
    if length := reorderings.get((i, j)):
        yield i - length, j - length, True
    cost = costs[i][j]
    if i and j and cost - costs[i - 1][j - 1] == _get_substitution_cost(old[i - 1], new[j - 1]):
        yield i - 1, j - 1, False
    if j and cost - costs[i][j - 1] == _INSERT_OR_DELETE:
        yield i, j - 1, False
    if i and cost - costs[i - 1][j] == _INSERT_OR_DELETE:
        yield i - 1, j, False


def _append_step(steps: Alignment, change: Change, reorders: bool) -> Alignment:
    """Append `change` to `steps`. Adjacent changes merge, unless one is a reordering."""
    if reorders:
        return (*steps, Step(W, change))
    if steps and steps[-1].type is not W and steps[-1].change.end == change.start:
        steps, change = steps[:-1], steps[-1].change.merge_with(change)
    return (*steps, Step(change.type, change))


def _trace_alignments(source: str, target: str, window: Change) -> list[Alignment]:
    """Return the minimum-cost alignments of `window`."""
    old, new = window.get_texts(source, target)
    table = _fill_table(old, new)
    left, top = window.start, window.target_start

    @cache
    def trace_cell(i: int, j: int) -> list[Alignment]:
        while i and j and old[i - 1] == new[j - 1]:
            i, j = i - 1, j - 1
        alignments = dict.fromkeys(
            _append_step(steps, Change(left + row, left + i, top + column, top + j), reorders)
            for row, column, reorders in _list_predecessors(old, new, table, i, j)
            for steps in trace_cell(row, column)
        )
        return list(alignments)[:_MAX_ALIGNMENT_COUNT] or [()]

    return trace_cell(len(old), len(new))


def _generate_windows(source: str, target: str) -> Iterator[tuple[Change, list[Change]]]:
    """Yield the windows that can be aligned independently, last first, each with its changes.

    A window extends left over characters that it also contains, since they could match inside
    it: 了了 → 了 deletes the first.
    """
    pending = align_texts(source, target)
    while pending:
        window = pending.pop()
        changes, characters = [window], set("".join(window.get_texts(source, target)))
        while True:
            start, limit = window.start, pending[-1].end if pending else 0
            while start > limit and source[start - 1] in characters:
                start -= 1
            window = window.widen(window.start - start, 0)
            if not pending or start - limit >= _MIN_ANCHOR_LENGTH:
                break
            earlier = pending.pop()
            characters.update(source[earlier.start : start], earlier.get_texts(source, target)[1])
            changes.append(earlier)
            window = earlier.merge_with(window)
        yield window, changes


def find_optimal_alignments(source: str, target: str) -> list[Alignment]:
    """Return the minimum-cost alignments of `source` with `target`: one, or several that tie."""
    choices = []
    for window, changes in _generate_windows(source, target):
        size = window.end - window.start + window.target_end - window.target_start
        if changes == [window] or size > _MAX_WINDOW_SIZE:
            choices.append([tuple(Step(change.type, change) for change in reversed(changes))])
        else:
            choices.append(_trace_alignments(source, target, window))
    combinations = islice(product(*choices), _MAX_ALIGNMENT_COUNT)
    return [tuple(chain.from_iterable(reversed(parts))) for parts in combinations]
