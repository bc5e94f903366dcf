"""The JSON API's requests and replies."""

import json
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from annotate.edits import ErrorType
from cged.errors import InputError
from cged.voting.options import DecisionOptions, update_options

Language = Literal["en", "zh"]
MAX_LIST_LENGTH = 5000
MAX_ENTRY_LENGTH = 100

_Word = Annotated[str, Field(min_length=1, max_length=MAX_ENTRY_LENGTH)]
_RightForm = Annotated[str, Field(max_length=MAX_ENTRY_LENGTH)]


def parse_json(data: str | bytes, name: str) -> object:
    """Parse `data`, which an error message calls `name`."""
    try:
        return json.loads(data)
    except ValueError, RecursionError:
        raise InputError(f"{name} is not JSON in UTF-8, or is nested too deep") from None


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Options(_StrictModel):
    """One request's options. The lists add to the server's, and the rest replace its values."""

    suggestions: bool | None = Field(None, description="Also return what is too unsure to mark.")
    punctuation: bool | None = None
    min_confidence: float | None = Field(None, ge=0, le=1)
    disable: list[str] = Field([], description="Kinds of error to leave out.")
    never_flag: list[_Word] = Field([], max_length=MAX_LIST_LENGTH)
    replacements: dict[_Word, _RightForm] = Field(
        {}, max_length=MAX_LIST_LENGTH, description="From wrong to right."
    )

    def apply_to(self, defaults: DecisionOptions) -> DecisionOptions:
        keywords = self.model_dump(include=set(Options.model_fields), exclude_none=True)
        return update_options(defaults, **keywords)


def parse_options(options_json: str) -> Options:
    return Options.model_validate(parse_json(options_json or "{}", "options"))


class DiagnoseRequest(Options):
    """Either `text` or `texts`."""

    text: str | None = None
    texts: list[str] | None = None
    language: Language | None = Field(None, description="Of the explanations.")


class Replacement(_StrictModel):
    """Put `text` in place of this slice, which counts code points from 0."""

    start: int
    end: int
    text: str


class Alternative(_StrictModel):
    probability: float
    replacements: list[Replacement]


class Edit(_StrictModel):
    start: int = Field(description="From 1, in code points. An M inserts before this character.")
    end: int = Field(description="Inclusive.")
    type: ErrorType
    answers: list[str] = Field(description="Best first.")
    probability: float = Field(description="That something is wrong here.")
    fix_probability: float | None = Field(description="That the fix is right.")
    applied: bool = Field(description="Whether `corrected` includes the fix.")
    kind: str
    explanation: str
    replacement: Replacement | None
    fix_id: int = Field(description="Shared by the edits that correct one error.")
    suggestion: bool = Field(description="Whether this is too unsure to count as an error.")
    alternatives: list[Alternative] = Field(description="Other fixes for the error, best first.")


class Result(_StrictModel):
    """The schema of `Diagnosis.to_dict()`."""

    text: str
    corrected: str
    faulty: float = Field(description="The probability that the text has an error.")
    unchecked_reason: str | None = Field(description="Why the text was not checked.")
    edits: list[Edit]


class Results(_StrictModel):
    results: list[Result] = Field(description="One for each text or paragraph, in order.")
