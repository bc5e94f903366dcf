"""The schema of a run file's lines. Unknown keys are ignored."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from annotate.edits import Edit
from cged.formats.files import PathLike
from cged.formats.jsonl import (
    Record,
    check_version,
    parse_edit_record,
    parse_id,
    parse_records,
    validate_id,
)
from cged.formats.run_file import RUN_VERSION
from ensemble.runs import Alternative, Prediction, Proposal, Rewrite

_Probability = Annotated[float, Field(ge=0, le=1)]
_Count = Annotated[int, Field(ge=0)]
_Text = Annotated[str, Field(min_length=0)]  # a constraint makes pydantic refuse lone surrogates
_Edit = Annotated[Edit, PlainValidator(parse_edit_record)]


class _AlternativeRecord(BaseModel, strict=True):
    probability: _Probability = 1.0
    edits: list[_Edit] = []


class _RewriteRecord(_AlternativeRecord):
    text: _Text


class _ProposalRecord(BaseModel, strict=True):
    edit: _Edit
    probability: _Probability = 1.0
    answer_probabilities: list[_Probability] = []
    offered: _Count | None = None
    fix_probability: _Probability | None = None
    applied: bool = True
    kind: _Text | None = None
    explanation: _Text | None = None
    fix_id: _Count | None = None
    suggestion: bool = False
    alternatives: list[_AlternativeRecord] = []

    @model_validator(mode="before")
    @classmethod
    def _nest_edit(cls, record: object) -> object:
        """The keys of the edit stand beside the others."""
        return record | {"edit": record} if isinstance(record, dict) else record

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if self.answer_probabilities and len(self.answer_probabilities) != len(self.edit.answers):
            raise ValueError("answers and answer_probabilities differ in length")
        return self

    def to_proposal(self) -> Proposal:
        return Proposal(
            self.edit,
            self.probability,
            tuple(self.answer_probabilities),
            self.offered,
            self.fix_probability,
            self.applied,
            self.kind,
            self.explanation,
            self.fix_id,
            self.suggestion,
            tuple(Alternative(tuple(r.edits), r.probability) for r in self.alternatives),
        )


class RunRecord(BaseModel, strict=True):
    id: Annotated[str, BeforeValidator(lambda value: validate_id(parse_id(value)))]
    text: _Text | None = None
    faulty: _Probability | None = None
    edits: list[_ProposalRecord]
    candidates: list[_ProposalRecord] = []
    rewrites: list[_RewriteRecord] = []
    unchecked_reason: _Text | None = None
    group: _Text | None = None
    model: _Text | None = None

    def to_prediction(self) -> Prediction:
        return Prediction(
            self.id,
            self.text,
            self.faulty,
            tuple(record.to_proposal() for record in self.edits),
            tuple(record.to_proposal() for record in self.candidates),
            tuple(Rewrite(r.text, r.probability, tuple(r.edits)) for r in self.rewrites),
            self.unchecked_reason,
        )


def _validate_record(record: Record, line: int) -> tuple[int, RunRecord]:
    check_version(record, RUN_VERSION)
    try:
        return line, RunRecord.model_validate(record)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "missing":
            raise KeyError(key) from None
        raise ValueError(f"{key}: {problem['msg'].removeprefix('Value error, ')}") from None


def parse_run_records(lines: Sequence[str], source: PathLike) -> Iterator[tuple[int, RunRecord]]:
    """Yield (line number, record) for the `lines` of the run file `source`."""
    return parse_records(lines, source, _validate_record)
