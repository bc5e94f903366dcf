"""A prediction's marks in words, one for each error, for the terminal and for comments."""

from collections.abc import Sequence
from typing import NamedTuple

from annotate.edits import Edit
from cged.explanations import get_kind_name
from cged.text.prose import get_source_prose
from cged.text.units import TextUnit
from cged.voting.explaining import add_explanations
from ensemble.changes import merge_edits
from ensemble.runs import Prediction, Proposal, group_by_fix

_PHRASES = {
    "en": {
        "R": "remove {old}",
        "M": "insert {new}",
        "S": "replace {old} → {new}",
        "W": "reorder {old} → {new}",
        "M?": "insert a word",
        "S?": "replace {old}",
        "W?": "reorder {old}",
        "rewrite": "rewrite {old} → {new}",
        "guess": "perhaps {}",
        "suggestion": "suggestion: perhaps {}",
        "alternatives": "Or: {}",
    },
    "zh": {
        "R": "删去 {old}",
        "M": "添加 {new}",
        "S": "替换 {old} → {new}",
        "W": "调整语序 {old} → {new}",
        "M?": "缺少词语",
        "S?": "替换 {old}",
        "W?": "调整语序 {old}",
        "rewrite": "改写 {old} → {new}",
        "guess": "也许可以{}",
        "suggestion": "建议：也许可以{}",
        "alternatives": "或者：{}",
    },
}


class MarkText(NamedTuple):
    proposals: list[Proposal]  # the parts of one fix
    bounds: tuple[int, int]  # the slice of the text that covers every part
    kind_name: str  # empty for the kind `other`
    action: str
    reason: str
    alternatives: str  # one line, or empty

    @property
    def comment(self) -> str:
        return "\n".join(filter(None, (self.kind_name, self.reason, self.alternatives)))


def _describe_action(unit: TextUnit, edits: Sequence[Edit], phrases: dict[str, str]) -> str:
    if len(edits) == 1:
        (edit,) = edits
        template = phrases[edit.type + "?" * (edit.replacement is None)]
        return template.format(old=get_source_prose(unit, edit), new=edit.replacement)
    start, end, new = merge_edits(unit.text, edits)
    return phrases["rewrite"].format(old=unit.text[start:end], new=new)


def _describe_mark(unit: TextUnit, parts: list[Proposal], language: str) -> MarkText:
    first, phrases = parts[0], _PHRASES[language]
    edits = [part.edit for part in parts]
    bounds, action = merge_edits(unit.text, edits)[:2], _describe_action(unit, edits, phrases)
    if first.is_suggestion or not first.applied:
        action = phrases["suggestion" if first.is_suggestion else "guess"].format(action)
    others = "; ".join(
        f"{_describe_action(unit, other.edits, phrases)} ({other.probability:.0%})"
        for other in first.alternatives
    )
    kind_name = get_kind_name(first.kind, language) if first.kind not in (None, "other") else ""
    alternatives = others and phrases["alternatives"].format(others)
    return MarkText(parts, bounds, kind_name, action, first.explanation or "", alternatives)


def describe_marks(unit: TextUnit, prediction: Prediction, language: str) -> list[MarkText]:
    """Describe each mark and suggestion of `prediction` in `language`, in the order of `unit`."""
    if not all(proposal.explanation for proposal in prediction.chosen):
        prediction = add_explanations(prediction._replace(text=unit.text), language)
    marks = (_describe_mark(unit, parts, language) for parts in group_by_fix(prediction.chosen))
    return sorted(marks, key=lambda mark: mark.bounds)
