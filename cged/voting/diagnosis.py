"""A diagnosis as the Python API and the server give it."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from annotate.edits import Edit
from cged.formats.jsonl import Record
from cged.formats.run_file import round_probability
from cged.text.prose import apply_prose_edits, compute_replacements, get_passages
from cged.text.structure import Passage
from cged.text.units import TextUnit
from ensemble.runs import Alternative, Prediction, Proposal


class Mark(Edit):
    """An edit with its probabilities and reason. It unpacks and compares as an `Edit`."""

    probability: float = 1.0
    fix_probability: float | None = None
    applied: bool = True
    kind: str = "other"
    explanation: str = ""
    fix_id: int = 0
    is_suggestion: bool = False
    alternatives: tuple[Alternative, ...] = ()


def _make_mark(index: int, edit: Edit, proposal: Proposal) -> Mark:
    mark = Mark(*edit)
    mark.probability, mark.fix_probability = proposal.probability, proposal.fix_probability
    mark.kind, mark.explanation = proposal.kind or "other", proposal.explanation or ""
    mark.applied, mark.is_suggestion = proposal.applied, proposal.is_suggestion
    mark.fix_id = index if proposal.fix_id is None else proposal.fix_id
    mark.alternatives = proposal.alternatives
    return mark


@dataclass(frozen=True)
class Diagnosis:
    text: str
    edits: list[Mark]
    faulty: float
    unchecked_reason: str | None = None
    passages: tuple[Passage, ...] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def from_prediction(cls, prediction: Prediction, unit: TextUnit | None = None) -> Diagnosis:
        """`unit` gives the prose of the text, where that depends on the rest of its file."""
        pairs = zip(prediction.edits, prediction.chosen, strict=True)
        return cls(
            unit.text if unit else prediction.text or "",
            [_make_mark(index, *pair) for index, pair in enumerate(pairs)],
            prediction.error_probability,
            prediction.unchecked_reason,
            unit.passages if unit else None,
        )

    @property
    def confidences(self) -> list[float]:
        """For each edit, the probability of an error at its location."""
        return [edit.probability for edit in self.edits]

    @property
    def fix(self) -> list[Mark]:
        """The edits that are probable enough to change the text."""
        return [edit for edit in self.edits if edit.applied]

    @property
    def corrected(self) -> str:
        return apply_prose_edits(self.text, self.fix, self.passages)

    @cached_property
    def _prose(self) -> list[Passage]:
        return [p for p in get_passages(TextUnit("", self.text, passages=self.passages)) if p.text]

    def _format_replacements(self, edits: Sequence[Edit]) -> list[Record]:
        """The slices of the text that `edits` replace, with the markup among them kept."""
        # Only the edits' own passage is passed on, so that the cost does not grow with the text.
        count = bisect_left(self._prose, edits[0].start, key=lambda p: p.get_insertion_offset(0))
        index = max(count - 1, 0)
        replacements = compute_replacements(self.text, edits, self._prose[index : index + 1])
        if len(replacements) < len(edits):  # markup blocks a part, and half a fix is no fix
            return []
        return [{"start": start, "end": end, "text": text} for start, end, text in replacements]

    def _format_mark(self, mark: Mark) -> Record:
        return {
            "start": mark.start,
            "end": mark.end,
            "type": mark.type.value,
            "answers": list(mark.answers),
            "probability": round_probability(mark.probability),
            "fix_probability": round_probability(mark.fix_probability),
            "applied": mark.applied,
            "kind": mark.kind,
            "explanation": mark.explanation,
            "replacement": next(iter(self._format_replacements([mark])), None),
            "fix_id": mark.fix_id,
            "suggestion": mark.is_suggestion,
            "alternatives": [
                {"probability": round(p, 4), "replacements": self._format_replacements(edits)}
                for edits, p in mark.alternatives
            ],
        }

    def to_dict(self) -> Record:
        """The diagnosis as JSON data, exactly as the server returns it."""
        return {
            "text": self.text,
            "corrected": self.corrected,
            "faulty": round(self.faulty, 4),
            "unchecked_reason": self.unchecked_reason,
            "edits": list(map(self._format_mark, self.edits)),
        }

    def _repr_html_(self) -> str:
        from cged.voting.notebook import render_diagnosis

        return render_diagnosis(self.to_dict())


def to_records(
    diagnoses: Iterable[Diagnosis] | Mapping[str, Diagnosis] | Diagnosis,
) -> list[Record]:
    """One flat record for each edit of `diagnoses`, as `pandas.DataFrame` takes them.

    `id` is the diagnosis's index or key, and `text[start:end]` is `source`.
    """
    listed = [diagnoses] if isinstance(diagnoses, Diagnosis) else diagnoses
    return [
        {
            "id": key,
            "text": diagnosis.text,
            "start": mark.bounds[0],
            "end": mark.bounds[1],
            "type": mark.type.value,
            "source": mark.get_source_text(diagnosis.text),
            "replacement": mark.replacement,
            "kind": mark.kind,
            "explanation": mark.explanation,
            "probability": mark.probability,
            "fix_probability": mark.fix_probability,
            "applied": mark.applied,
            "suggestion": mark.is_suggestion,
            "fix_id": mark.fix_id,
        }
        for key, diagnosis in (listed.items() if isinstance(listed, Mapping) else enumerate(listed))
        for mark in diagnosis.edits
    ]
