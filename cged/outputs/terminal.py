"""A diagnosis for a terminal: the marked text, then each mark with its reason."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from annotate.edits import M
from cged.errors import escape_control_characters
from cged.outputs.mark_text import MarkText, describe_marks
from cged.text.checkability import describe_unchecked_reason
from cged.text.units import TextUnit
from ensemble.runs import Prediction, Proposal

_PHRASES = {
    "en": {
        "probabilities": "error {error:.0%}, fix {fix:.0%}",
        "not_applied": ", not applied",
        "correct": "correct",
    },
    "zh": {
        "probabilities": "有错 {error:.0%}，改对 {fix:.0%}",
        "not_applied": "，未采用",
        "correct": "未发现错误",
    },
}


def _insert_brackets(text: str, proposals: Iterable[Proposal]) -> str:
    """Put ⟦⟧ around each marked span and ‸ at each insertion. A suggestion gets ⟨⟩."""
    brackets: dict[int, str] = defaultdict(str)
    for proposal in sorted(proposals, key=lambda proposal: proposal.edit.type is not M):
        start, end = proposal.edit.bounds
        if proposal.edit.type is M:
            brackets[start] += "⟨⟩" if proposal.is_suggestion else "‸"
        else:
            opening, closing = ("⟨", "⟩") if proposal.is_suggestion else ("⟦", "⟧")
            brackets[start] += opening
            brackets[end] = closing + brackets[end]
    return "".join(brackets[index] + character for index, character in enumerate([*text, ""]))


def _format_mark(mark: MarkText, phrases: dict[str, str]) -> Iterator[str]:
    first = mark.proposals[0]
    probabilities = f"{first.probability:.0%}"
    if first.fix_probability is not None:
        template = phrases["probabilities"] + phrases["not_applied"] * (not first.applied)
        probabilities = template.format(error=first.probability, fix=first.fix_probability)
    spans = ", ".join("{}-{} {}".format(*proposal.edit.span) for proposal in mark.proposals)
    yield f"    {spans}  {mark.action}  ({probabilities})"
    yield from (f"        {line}" for line in (mark.reason, mark.alternatives) if line)


def format_terminal_lines(unit: TextUnit, prediction: Prediction, language: str) -> Iterator[str]:
    """Return the lines that show `prediction` on `unit`, in `language`."""
    phrases, text = _PHRASES[language], _insert_brackets(unit.text, prediction.chosen)
    lines = [f"{unit.id}  {text}".replace("\n", "\n  " + " " * len(unit.id))]
    for mark in describe_marks(unit, prediction, language):
        lines += _format_mark(mark, phrases)
    if prediction.unchecked_reason:
        lines.append("    " + describe_unchecked_reason(prediction.unchecked_reason, language))
    elif not prediction.chosen:
        lines.append("    " + phrases["correct"])
    return map(escape_control_characters, lines)
