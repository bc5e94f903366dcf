"""Putting errors into a unit, beside any that it has."""

from collections.abc import Iterable
from typing import NamedTuple

import rjieba

from annotate.edits import are_overlapping
from cged.parallel_text.annotator import annotate_pair
from cged.text.units import TextUnit

NAME_TAGS = frozenset(("nr", "nrfg", "nrt", "ns", "nt", "nz"))
_MARGIN = 2  # characters between two errors, so that the annotator keeps them apart


class Corruption(NamedTuple):
    """A learner writes `wrong` instead of text[start:end]."""

    start: int
    end: int
    wrong: str


class Token(NamedTuple):
    start: int
    end: int
    word: str
    tag: str  # jieba's part of speech


def tag_tokens(text: str) -> list[Token]:
    tokens, start = [], 0
    for word, tag in rjieba.tag(text, False):
        tokens.append(Token(start, start + len(word), word, tag))
        start += len(word)
    return tokens


def apply_corruptions(unit: TextUnit, corruptions: Iterable[Corruption]) -> TextUnit:
    """`unit` with those `corruptions` that touch neither its errors nor an earlier one."""
    used_bounds, accepted = [edit.bounds for edit in unit.edits or ()], []
    for corruption in corruptions:
        if all(
            corruption.end + _MARGIN <= left or right + _MARGIN <= corruption.start
            for left, right in used_bounds
        ):
            used_bounds.append((corruption.start, corruption.end))
            accepted.append(corruption)
    text, own_edits = unit.text, list(unit.edits or ())
    for start, end, wrong in sorted(accepted, reverse=True):
        text = text[:start] + wrong + text[end:]
        growth = len(wrong) - (end - start)
        own_edits = [edit.shift(growth) if edit.start > end else edit for edit in own_edits]
    # The annotator draws the spans, so that they are in the style of real labels.
    new_edits = annotate_pair(text, unit.text)
    if not text or any(are_overlapping(new, old) for new in new_edits for old in own_edits):
        return unit
    return unit._replace(
        text=text, edits=tuple(sorted([*own_edits, *new_edits], key=lambda e: e.bounds))
    )
