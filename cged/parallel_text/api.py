"""`cged.annotate` and `cged.apply_edits`, which validate their arguments."""

from collections.abc import Iterable

from annotate import edits as unchecked
from annotate.edits import Edit, find_span_error
from cged.errors import InputError
from cged.formats.corrections import resolve_correction
from cged.parallel_text.annotator import annotate_pair
from cged.text.units import find_text_error


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Apply those `edits` of `text` that have a replacement. Of nested edits the outer applies."""
    edits = [edits] if isinstance(edits, Edit) else list(edits)
    for edit in edits:
        if not isinstance(edit, Edit):
            raise InputError(f"expected an Edit, not {edit!r}")
        if problem := find_span_error(edit, text):
            raise InputError(f"the {edit.type} at {edit.start!r}-{edit.end!r}: {problem}")
        if not all(isinstance(answer, str) for answer in edit.answers):
            raise InputError(f"answers must be strings, not {edit.answers!r}")
    return unchecked.apply_edits(text, edits)


def annotate(source: str, corrected: str, spans: str = "word") -> list[Edit]:
    """The edits that turn `source` into `corrected`, in text order.

    Args:
        source: The learner's text.
        corrected: Its correction. 没有错误 means no change.
        spans: word or char.
    """
    if problem := find_text_error(source) or find_text_error(corrected):
        raise InputError(problem)
    resolved = resolve_correction(source, corrected)
    if resolved is None:
        raise InputError("无法标注 marks a sentence that has no correction: leave it out")
    return annotate_pair(source, resolved, spans)
