"""Giving each mark its kind and its reason."""

from cged.explanations import explain, explain_listed
from cged.explanations.fixes import group_edits
from cged.explanations.reasons import WORD_LIST_KIND
from ensemble.runs import Prediction


def add_explanations(prediction: Prediction, language: str) -> Prediction:
    """`prediction` with a reason in `language` for each fix. An unapplied one is tentative."""
    text, parts = prediction.text, prediction.chosen
    if not (parts and text):
        return prediction
    if all(part.fix_id is None for part in parts):
        fixes = enumerate(group_edits(text, [part.edit for part in parts]))
        id_by_edit = {edit: fix_id for fix_id, edits in fixes for edit in edits}
        parts = tuple(
            part._replace(fix_id=id_by_edit.get(part.edit, len(parts) + index))
            for index, part in enumerate(parts)
        )
    fix_ids, is_tentative = [part.fix_id for part in parts], [not part.applied for part in parts]
    explanations = explain(text, prediction.edits, language, fix_ids, is_tentative)
    explained = []
    for part, explanation in zip(parts, explanations, strict=True):
        if part.kind == WORD_LIST_KIND:
            old, new = part.edit.get_source_text(text), part.edit.replacement or ""
            explanation = explain_listed(old, new, language)
        explained.append(part._replace(kind=explanation.kind, explanation=explanation.text))
    return prediction._replace(chosen=tuple(explained))
