"""The marked essay, and the class page: who made which errors, and each pupil's marked work."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from cged.formats.jsonl import Record
from cged.pages.page import render_page
from cged.pages.sheets import Sheet, build_sheets
from cged.text.units import TextUnit
from ensemble.runs import Prediction

_MAX_EXAMPLE_COUNT = 3


class _Error(NamedTuple):
    location: tuple[int, int, int]  # the sheet's index, the paragraph's index and the `fix_id`
    kind: str
    confidence: tuple[bool, float]


def _list_errors(sheet_index: int, sheet: Sheet, suggestions: bool = False) -> list[_Error]:
    """One entry for each mark of `sheet`, or with `suggestions` for each suggestion."""
    errors = {}
    for index, paragraph in enumerate(sheet["paragraphs"]):
        for edit in paragraph["edits"]:
            if edit["suggestion"] == suggestions:
                location = sheet_index, index, edit["fix_id"]
                confidence = edit["applied"], edit["fix_probability"] or 0
                errors[location] = _Error(location, edit["kind"], confidence)
    return list(errors.values())


def _summarize_kinds(errors: Sequence[_Error]) -> list[Record]:
    """The commonest kind first, but `other` last. Each example is one pupil's most probable."""
    counts, rows = Counter(error.kind for error in errors), []
    ranked = sorted(errors, key=lambda error: error.confidence, reverse=True)
    for kind in sorted(counts, key=lambda kind: (kind == "other", -counts[kind], kind)):
        by_pupil: dict[int, tuple[int, int, int]] = {}
        for location in (error.location for error in ranked if error.kind == kind):
            by_pupil.setdefault(location[0], location)
        row = {"kind": kind, "count": counts[kind], "pupils": len(by_pupil)}
        rows.append(row | {"examples": list(by_pupil.values())[:_MAX_EXAMPLE_COUNT]})
    return rows


def _summarize_pupil(sheet: Sheet, errors: Sequence[_Error]) -> Record:
    checked = [p["text"] for p in sheet["paragraphs"] if p["unchecked_reason"] in (None, "partial")]
    kinds = Counter(error.kind for error in errors if error.kind != "other")
    return {
        "name": sheet["name"],
        "character_count": len("".join("".join(checked).split())),
        "error_count": len(errors),
        "commonest": [kind for kind, _ in kinds.most_common(2)],
    }


def render_marked_page(
    diagnosed: Iterable[tuple[TextUnit, Prediction]],
    language: str = "en",
    *,
    is_table: bool = False,
    is_annotation: bool = False,
    show_suggestions: bool = False,
) -> str:
    """Return the HTML of the `diagnosed` units in `language`: for several pupils, a class page.

    `is_table` says that the units are rows. `is_annotation` says that the edits are a person's,
    and hides the probabilities. `show_suggestions` is the initial state of the page's switch.
    """
    # An input with no units must not read as a text with no errors.
    pairs = list(diagnosed) or [(TextUnit("", ""), Prediction(unchecked_reason="empty"))]
    sheets = build_sheets(pairs, is_table)
    errors = [_list_errors(index, sheet) for index, sheet in enumerate(sheets)]
    kinds = _summarize_kinds(list(chain(*errors)))
    counts = {
        "errors": sum(map(len, errors)),
        "suggestions": sum(len(_list_errors(0, sheet, suggestions=True)) for sheet in sheets),
        "unchecked": sum(bool(prediction.unchecked_reason) for _, prediction in pairs),
    }
    examples = [row["examples"] for row in kinds]
    return render_page(
        "classroom.html" if len(sheets) > 1 else "essay.html",
        language,
        {"sheets": sheets, "isAnnotation": is_annotation, "examples": examples},
        counts=counts,
        pupils=list(map(_summarize_pupil, sheets, errors, strict=True)),
        kinds=kinds,
        show_suggestions=show_suggestions,
    )
