"""Chinese grammatical error diagnosis. Names load on first use, so that importing is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from annotate.edits import Edit as Edit
    from annotate.edits import ErrorType as ErrorType
    from cged.assessment.assess import Exercise as Exercise
    from cged.assessment.assess import assess as assess
    from cged.assessment.progress import order_essays as order_essays
    from cged.errors import InputError as InputError
    from cged.explanations import Explanation as Explanation
    from cged.explanations import explain as explain
    from cged.outputs.marked_files import mark_files as mark_files
    from cged.parallel_text.api import annotate as annotate
    from cged.parallel_text.api import apply_edits as apply_edits
    from cged.pipeline import load as load
    from cged.scoring.api import compare as compare
    from cged.scoring.api import score as score
    from cged.training.finetune import finetune as finetune
    from cged.voting.api import vote as vote
    from cged.voting.diagnosis import Diagnosis as Diagnosis
    from cged.voting.diagnosis import to_records as to_records

__version__ = "0.3.0"

_MODULES = {
    "Diagnosis": "cged.voting.diagnosis",
    "Edit": "annotate.edits",
    "ErrorType": "annotate.edits",
    "Exercise": "cged.assessment.assess",
    "Explanation": "cged.explanations",
    "InputError": "cged.errors",
    "annotate": "cged.parallel_text.api",
    "apply_edits": "cged.parallel_text.api",
    "assess": "cged.assessment.assess",
    "compare": "cged.scoring.api",
    "explain": "cged.explanations",
    "finetune": "cged.training.finetune",
    "load": "cged.pipeline",
    "mark_files": "cged.outputs.marked_files",
    "order_essays": "cged.assessment.progress",
    "score": "cged.scoring.api",
    "to_records": "cged.voting.diagnosis",
    "vote": "cged.voting.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'cged' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
