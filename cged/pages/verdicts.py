"""One run's edits on one unit, each paired with the gold's and judged."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import starmap
from typing import NamedTuple

from annotate.edits import ANSWERED_TYPES, Edit, are_overlapping


class Verdict(StrEnum):
    RIGHT = "right"
    WRONG_ANSWER = "wrong_answer"  # the span and type are right
    FALSE_ALARM = "false_alarm"
    MISSED = "missed"


class Pair(NamedTuple):
    """A gold edit and the run's edit at the same location. Either may be absent."""

    expected: Edit | None
    predicted: Edit | None

    @property
    def has_same_span(self) -> bool:
        return bool(self.expected and self.predicted and self.expected.span == self.predicted.span)

    def judge(self, default: Verdict) -> Verdict:
        if not (self.expected and self.predicted and self.has_same_span):
            return default
        # The official measures ask no answer of W, so a run need not give one.
        needs_answer = self.expected.answers and (
            self.predicted.answers or self.predicted.type in ANSWERED_TYPES
        )
        is_right = not needs_answer or self.predicted.replacement in self.expected.answers
        return Verdict.RIGHT if is_right else Verdict.WRONG_ANSWER


def _merge_answers(edits: Sequence[Edit]) -> list[Edit]:
    """One edit a span: a file may give a span's answers on several lines."""
    answers: dict[Edit, tuple[str, ...]] = {}
    for edit in edits:
        span = edit._replace(answers=())
        answers[span] = (*answers.get(span, ()), *edit.answers)
    return [span._replace(answers=tuple(dict.fromkeys(answers[span]))) for span in sorted(answers)]


def pair_edits(gold: Sequence[Edit], run: Sequence[Edit]) -> list[Pair]:
    """Pair the edits of `gold` and `run`: equal spans first, then any two at one location."""
    unpaired = {edit.span: edit for edit in _merge_answers(run)}
    pairs = {edit: unpaired.pop(edit.span, None) for edit in _merge_answers(gold)}
    for expected in [edit for edit, predicted in pairs.items() if not predicted]:
        for edit in unpaired.values():
            if edit.start == expected.start or are_overlapping(edit, expected):
                pairs[expected] = unpaired.pop(edit.span)
                break
    return [*starmap(Pair, pairs.items()), *(Pair(None, edit) for edit in unpaired.values())]
