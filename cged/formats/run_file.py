"""Writing run files. Their schema is in run_records.py, whose import of pydantic is slow."""

from cged.formats.jsonl import Record, edit_to_record, format_json_line
from ensemble.runs import Alternative, Prediction, Proposal, Rewrite

RUN_VERSION = 1


def round_probability(probability: float | None) -> float | None:
    return None if probability is None else round(probability, 4)


def _remove_nulls(record: Record) -> Record:
    return {key: value for key, value in record.items() if value is not None}


def _serialize_edits(fix: Alternative | Rewrite) -> Record:
    return {"probability": round(fix.probability, 6), "edits": list(map(edit_to_record, fix.edits))}


def _serialize_proposal(proposal: Proposal) -> Record:
    is_voted = proposal.fix_probability is not None or not proposal.applied
    optional = {
        "probability": round_probability(proposal.probability),
        "answer_probabilities": [*map(round_probability, proposal.answer_probabilities)] or None,
        "offered": None if proposal.offered == len(proposal.edit.answers) else proposal.offered,
        "fix_probability": round_probability(proposal.fix_probability),
        "applied": proposal.applied if is_voted else None,
        "kind": proposal.kind or None,
        "explanation": proposal.explanation or None,
        "fix_id": proposal.fix_id,
        "suggestion": proposal.is_suggestion or None,
        "alternatives": list(map(_serialize_edits, proposal.alternatives)) or None,
    }
    return edit_to_record(proposal.edit) | _remove_nulls(optional)


def format_run_line(prediction: Prediction, **labels: str | None) -> str:
    """The line for `prediction`. `labels` are the run's `group` and `model`."""
    record = {
        "version": RUN_VERSION,
        "id": prediction.id,
        "text": prediction.text,
        "faulty": round_probability(prediction.stated_error_probability),
        "edits": list(map(_serialize_proposal, prediction.chosen)),
        "candidates": list(map(_serialize_proposal, prediction.candidates)) or None,
        "rewrites": [{"text": r.text} | _serialize_edits(r) for r in prediction.rewrites] or None,
        "unchecked_reason": prediction.unchecked_reason,
    }
    return format_json_line(_remove_nulls(record | labels))
