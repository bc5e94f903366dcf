"""Character edits by the conventions of ChERRANT, whose F0.5 most papers on correction report."""

from rapidfuzz.distance import Levenshtein

from annotate.edits import Edit, M, R, S, W
from annotate.weighted_alignment import (
    Alignment,
    Step,
    find_optimal_alignments,
    is_punctuation_or_symbol,
)

_MAX_LENGTH_DIFFERENCE_FOR_TIES = 10  # above this, ChERRANT takes one alignment


def _is_near_match(first: str, second: str) -> bool:
    """Whether two texts are equal or, if longer than one character, one edit apart."""
    if min(len(first), len(second)) == 1:
        return first == second
    return Levenshtein.distance(first, second) <= 1


def _is_move(source: str, target: str, first: Step, last: Step) -> bool:
    """Whether two changes, with what lies between them, are one change of order."""
    (old, new), (later_old, later_new) = (
        step.change.get_texts(source, target) for step in (first, last)
    )
    types = {first.type, last.type}
    if types == {S}:  # 他对我 → 我对他
        if min(map(len, (old, new, later_old, later_new))) == 1:
            return (old, new) == (later_new, later_old)
        return _is_near_match(old, later_new) and _is_near_match(later_old, new)
    if types == {R, M}:  # 学习在家 → 在家学习
        deleted, inserted = old + later_old, new + later_new
        if len(deleted) == 1 and is_punctuation_or_symbol(deleted):
            return False
        is_rotated = len(deleted) == len(inserted) and inserted in deleted * 2
        return is_rotated or _is_near_match(deleted, inserted)
    return False


def _count_move_steps(source: str, target: str, steps: Alignment) -> int:
    """Count the leading `steps` that form one move; 0 if they form none."""
    if len(steps) > 1 and steps[0].change.end < steps[1].change.start:
        return 2 if _is_move(source, target, steps[0], steps[1]) else 0
    if len(steps) > 2 and steps[1].type is W and steps[1].change.end == steps[2].change.start:
        return 3 if steps[0].type is not S and _is_move(source, target, steps[0], steps[2]) else 0
    return 0


def _build_edits(source: str, target: str, steps: Alignment) -> tuple[Edit, ...]:
    edits, index = [], 0
    while index < len(steps):
        error_type, change = steps[index]
        if length := _count_move_steps(source, target, steps[index : index + 3]):
            error_type, change = W, change.merge_with(steps[index + length - 1].change)
        edits.append(change.to_edit(target, error_type))
        index += length or 1
    return tuple(edits)


def extract_character_edits(source: str, target: str) -> list[tuple[Edit, ...]]:
    """Return each minimum-cost edit sequence that turns `source` into `target`."""
    alignments = find_optimal_alignments(source, target)
    if abs(len(source) - len(target)) > _MAX_LENGTH_DIFFERENCE_FOR_TIES:
        del alignments[1:]
    return list(dict.fromkeys(_build_edits(source, target, steps) for steps in alignments))
