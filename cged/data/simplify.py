"""Bringing a labelled unit into the form that models learn from."""

from annotate.edits import Edit, M
from cged.text.chinese_script import has_traditional, is_traditional, to_simplified
from cged.text.standard_forms import standardize_forms
from cged.text.units import TextUnit


def simplify_unit(unit: TextUnit) -> TextUnit:
    traditional = has_traditional(unit.text) and is_traditional(unit.text)

    def convert_text(text: str) -> str:
        return standardize_forms(to_simplified(text, traditional))

    edits = unit.edits and tuple(
        # Some editions give an M the length of its answer.
        Edit(
            start, start if error_type is M else end, error_type, tuple(map(convert_text, answers))
        )
        for start, end, error_type, answers in unit.edits
    )
    corrected = unit.corrected and convert_text(unit.corrected)
    # The 2014 edition has no offsets, so its pair is all there is.
    if edits and not all(edit.start for edit in edits):
        edits = None
    return unit._replace(text=convert_text(unit.text), edits=edits, corrected=corrected)
