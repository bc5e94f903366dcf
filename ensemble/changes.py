"""The effect of edits on a text, independent of the width of their spans."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from annotate.edits import Edit, M, R, S, Span, W, apply_edits
from annotate.punctuation import is_punctuation
from ensemble.runs import Proposal


class Change(NamedTuple):
    """`text[start:end]` becomes `new`. Edits that give the same sentence have the same change."""

    start: int
    end: int
    new: str


def is_punctuation_edit(text: str, edit: Edit) -> bool:
    """Whether `edit` changes only punctuation of `text`."""
    changed_text = edit.get_source_text(text) + (edit.replacement or "")
    return edit.type is not W and is_punctuation(changed_text)


def get_scored_probabilities(text: str, proposals: Iterable[Proposal]) -> list[float]:
    """The probabilities of `proposals`, without punctuation edits, which the task ignores."""
    return [p.probability for p in proposals if not is_punctuation_edit(text, p.edit)]


def merge_edits(text: str, edits: Sequence[Edit]) -> Change:
    """One change from the first of `edits` to the last, with the text between them."""
    start, end = min(e.bounds[0] for e in edits), max(e.bounds[1] for e in edits)
    return Change(start, end, apply_edits(text[start:end], [edit.shift(-start) for edit in edits]))


def trim_change(text: str, start: int, end: int, new: str) -> Change:
    """Remove the common prefix and suffix: 一个 → 一本 becomes 个 → 本."""
    while start < end and new and text[start] == new[0]:
        start, new = start + 1, new[1:]
    while start < end and new and text[end - 1] == new[-1]:
        end, new = end - 1, new[:-1]
    return Change(start, end, new)


def compute_change(text: str, edits: Sequence[Edit]) -> Change | None:
    """The joint effect of `edits` on `text`; None if it is empty or a replacement is unknown."""
    replacements = [edit.replacement for edit in edits]
    if not edits or None in replacements:
        return None
    joint = merge_edits(text, edits) if edits[1:] else (*edits[0].bounds, replacements[0] or "")
    start, end, new = trim_change(text, *joint)
    if start == end and not new:
        return None
    # Deleting either 了 of 了了 is one change, so deletions and insertions shift to the right.
    while not new and end < len(text) and text[start] == text[end]:
        start, end = start + 1, end + 1
    while start == end < len(text) and new[0] == text[start]:
        start, end, new = start + 1, end + 1, new[1:] + new[0]
    return Change(start, end, new)


def minimize_span(text: str, edit: Edit) -> Edit:
    """Narrow an S to the characters that its first answer changes: 味 → 味道 becomes an M.

    Further answers stay if they narrow to the same span.
    """
    if edit.type is not S or not edit.answers or not edit.is_within(text):
        return edit
    first, *others = (_minimize_answer(text, edit, answer) for answer in edit.answers)
    answers = (a for e in (first, *others) if e.span == first.span for a in e.answers)
    return Edit(*first.span, tuple(dict.fromkeys(answers)))


def _minimize_answer(text: str, edit: Edit, answer: str) -> Edit:
    start, end, new = trim_change(text, *edit.bounds, answer)
    if start == end:
        return Edit(start + 1, start + 1, M, (new,)) if new else Edit(*edit.span, (answer,))
    return Edit(start + 1, end, S, (new,)) if new else Edit(start + 1, end, R)


def minimize_proposals(text: str, proposals: Iterable[Proposal]) -> tuple[Proposal, ...]:
    """Narrow one system's `proposals` to characters, and sum those that then share a span.

    Answers that narrow to different spans divide the probability: 应该 → 应当 or 活该.
    """
    span_totals: dict[Span, float] = {}
    answer_totals: dict[Span, dict[str, float]] = {}

    def add_votes(span: Span, probability: float, answers: Iterable[tuple[str, float]]) -> None:
        span_totals[span] = span_totals.get(span, 0.0) + probability
        totals = answer_totals.setdefault(span, {})
        for answer, joint_probability in answers:
            totals[answer] = totals.get(answer, 0.0) + joint_probability

    for proposal in proposals:
        edit, probability = proposal.edit, proposal.probability
        answers = [(a, probability * p) for a, p in proposal.get_weighted_answers()]
        if edit.type is not S or not answers or not edit.is_within(text):
            add_votes(edit.span, probability, answers)
            continue
        scale = probability / (sum(joint for _, joint in answers) or 1.0)
        for answer, joint in answers:
            narrow = _minimize_answer(text, edit, answer)
            add_votes(narrow.span, joint * scale, [(new, joint) for new in narrow.answers])
    minimized = []
    for span, total in span_totals.items():
        ranked = sorted(answer_totals[span].items(), key=lambda item: -item[1])
        conditional = tuple(min(1.0, joint / (total or 1.0)) for _, joint in ranked)
        edit = Edit(*span, tuple(answer for answer, _ in ranked))
        minimized.append(Proposal(edit, min(1.0, total), conditional))
    return tuple(minimized)
