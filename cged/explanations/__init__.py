"""The kind of error that each edit corrects, and the rule behind it. No model is needed."""

from cged.explanations.reasons import (
    KINDS,
    LANGUAGES,
    Explanation,
    classify_edits,
    explain,
    explain_listed,
    get_kind_name,
    get_kind_names,
)

__all__ = [
    "KINDS",
    "LANGUAGES",
    "Explanation",
    "classify_edits",
    "explain",
    "explain_listed",
    "get_kind_name",
    "get_kind_names",
]
