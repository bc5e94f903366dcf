"""Exercises made from CGED's S errors, to calibrate and to measure `assess`.

Each S becomes a blank, and other errors are corrected. A unit gives two exercises, so that
each blank gets the learner's word once (wrong) and the gold answer once (right). Keys are withheld.
"""

import random
from collections.abc import Iterable

from annotate.edits import S, apply_edits, are_overlapping
from cged.assessment.exercises import BLANK, Exercise
from cged.text.units import TextUnit


def build_gold_exercises(units: Iterable[TextUnit]) -> tuple[list[Exercise], list[bool]]:
    """Return exercises from the S errors of `units`, and whether each answer is wrong."""
    rng, exercises, is_wrong = random.Random(0), [], []
    for unit in units:
        edits = sorted(edit for edit in unit.edits or () if edit.is_within(unit.text))
        disjoint = [e for e in edits if not any(are_overlapping(e, o) for o in edits if o is not e)]
        blanks = [edit for edit in disjoint if edit.type is S and edit.answers]
        blanked = [edit._replace(answers=(BLANK,)) if edit in blanks else edit for edit in disjoint]
        text = apply_edits(unit.text, blanked)
        draws = [rng.random() < 0.5 for _ in blanks]
        for wrong in (draws, [not draw for draw in draws]) if blanks else ():
            pairs = zip(blanks, wrong, strict=True)
            answers = [
                edit.get_source_text(unit.text) if is_error else edit.answers[0]
                for edit, is_error in pairs
            ]
            exercises.append(Exercise(text, [""] * len(blanks), answers))
            is_wrong += wrong
    return exercises, is_wrong
