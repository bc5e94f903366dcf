"""Diagnosed units grouped into sheets, one for each pupil."""

from collections.abc import Sequence
from typing import TypedDict

from cged.formats.jsonl import Record
from cged.text.segments import split_sentences
from cged.text.units import TextUnit
from cged.voting.diagnosis import Diagnosis
from ensemble.runs import Prediction

_MIN_ESSAY_LENGTH = 200  # characters


class Sheet(TypedDict):
    """One pupil's work. A paragraph is a `Diagnosis.to_dict()`, with an `id` to show."""

    name: str
    paragraphs: list[Record]


def _has_pupils(units: Sequence[TextUnit], is_table: bool) -> bool:
    """Whether `units` have authors, or are essays whose ids stand for their authors."""
    essay_count = sum(len(split_sentences(unit.text.strip())) > 1 for unit in units)
    if any(unit.author for unit in units) or (is_table and 2 * essay_count > len(units)):
        return True
    if any(unit.numbered for unit in units):
        return False
    has_digit = any(character.isdigit() for unit in units for character in unit.id)
    return not has_digit or sum(len(unit.text) for unit in units) >= _MIN_ESSAY_LENGTH * len(units)


def build_sheets(
    diagnosed: Sequence[tuple[TextUnit, Prediction]], is_table: bool = False
) -> list[Sheet]:
    """Group the `diagnosed` units by pupil, in their order. With `is_table`, they are rows."""
    has_pupils = _has_pupils([unit for unit, _ in diagnosed], is_table)
    by_name: dict[str, list[Record]] = {}
    for unit, prediction in diagnosed:
        paragraph = Diagnosis.from_prediction(prediction, unit).to_dict()
        paragraph["id"] = "" if has_pupils or unit.numbered else unit.id
        by_name.setdefault((unit.author or unit.id) if has_pupils else "", []).append(paragraph)
    return [Sheet(name=name, paragraphs=paragraphs) for name, paragraphs in by_name.items()]
