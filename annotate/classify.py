"""Conversion of moves and changes to typed edits that, applied together, give the target."""

from annotate.align import Change
from annotate.edits import Edit, M, W
from annotate.moves import Move


def classify_changes(moves: list[Move], changes: list[Change], target: str) -> list[Edit]:
    """Convert `moves` and `changes` to edits whose answers are read from `target`.

    A W's answer includes the edits inside its span; an insertion at its boundary is a separate M.
    见面他 → 跟他见面 is an M of 跟, and a W whose answer is 他见面. In 说汉语 → 汉语都说, a
    boundary M would put 都 on the wrong side of 说, so only the W's answer has it.
    """
    spans_by_boundary: dict[int, list[Change]] = {}
    for move in moves:
        for boundary in move.span.start, move.span.end:
            spans_by_boundary.setdefault(boundary, []).append(move.span)
    edits: list[Edit] = []
    for change in changes:
        edit = change.to_edit(target, change.type)
        if edit.type is M:
            adjacent = spans_by_boundary.get(change.start, ())
            if any(span.target_start <= change.target_start < span.target_end for span in adjacent):
                continue
            if edits and edits[-1].span == edit.span:  # merge insertions at one offset
                edit = edit._replace(answers=(edits.pop().answers[0] + edit.answers[0],))
        edits.append(edit)
    edits += (move.span.to_edit(target, W) for move in moves)
    return sorted(edits, key=lambda edit: edit.start) if moves else edits
