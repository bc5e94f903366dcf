"""Each unit's counts by the shared task's rules.

Each level compares two sets. An element starts with the unit's id; its type, if any, is second.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotate.edits import ANSWERED_TYPES, Edit
from cged.scoring.counts import LEVELS
from cged.text.units import Labels

Array = NDArray[Any]
Element = tuple[Any, ...]
EditRow = tuple[str, Edit]
"""A unit's id, and an edit in it."""
AnswerRow = tuple[int, str]
"""The index of an EditRow, and one of its answers."""

RULES = ("2014", "2015", "2016", "2018")
ONE_LABEL_RULES = RULES[:2]


def flatten_labels(labels: Labels) -> tuple[list[EditRow], list[AnswerRow]]:
    rows = [(unit_id, edit) for unit_id, edits in labels.items() for edit in edits]
    return rows, [(index, text) for index, (_, edit) in enumerate(rows) for text in edit.answers]


def _list_elements(edits: Sequence[EditRow], answers: Sequence[AnswerRow]) -> list[list[Element]]:
    """Each edit's element at the first three levels, then each answer's."""
    positions = [(unit_id, edit.type, edit.start, edit.end) for unit_id, edit in edits]
    corrections = [(*positions[row], text) for row, text in answers]
    return [[p[:1] for p in positions], [p[:2] for p in positions], list(positions), corrections]


class Level:
    """The distinct elements among `rows`, each matched once against the `expected` set."""

    def __init__(
        self, rows: Iterable[Element], expected: set[Element], unit_indices: dict[str, int]
    ) -> None:
        indices: dict[Element, int] = {}
        self.element_of_row = np.array([indices.setdefault(e, len(indices)) for e in rows], np.intp)
        self.elements, self.expected = list(indices), expected
        # These three have one entry for each element.
        self.unit = np.array([unit_indices[element[0]] for element in indices], np.intp)
        self.is_hit = np.array([element in expected for element in indices], bool)
        self.is_scored = np.ones(len(indices), bool)
        expected_units = np.array([unit_indices[element[0]] for element in expected], np.intp)
        self.gold_counts = np.bincount(expected_units, minlength=len(unit_indices))

    def find_proposed(self, rows: Array) -> Array:
        """The indices of the distinct scored elements of `rows`."""
        is_present = np.zeros(len(self.elements), bool)
        is_present[self.element_of_row[rows]] = True
        return np.flatnonzero(is_present & self.is_scored)

    def count_by_unit(self, rows: Array) -> tuple[Array, Array, Array]:
        """Each unit's hits, proposed elements and gold elements."""
        elements = self.find_proposed(rows)
        units, unit_count = self.unit[elements], len(self.gold_counts)
        hits = np.bincount(units[self.is_hit[elements]], minlength=unit_count)
        return hits, np.bincount(units, minlength=unit_count), self.gold_counts


class MatchTable:
    """`edits` and `answers` matched once against `gold`, so that scoring a subset is only sums.

    `ids` are the units that the run covers. The gold's other units are appended to them.
    """

    def __init__(
        self,
        ids: Iterable[str],
        edits: Sequence[EditRow],
        answers: Sequence[AnswerRow],
        gold: Labels,
        rules: str = "2018",
    ) -> None:
        covered = dict.fromkeys(ids)
        self.ids = [*covered, *(unit_id for unit_id in gold if unit_id not in covered)]
        unit_indices = {unit_id: index for index, unit_id in enumerate(self.ids)}
        self.is_correct = np.array([i in gold and not gold[i] for i in self.ids], bool)
        self._is_missing = np.arange(len(self.ids)) >= len(covered)

        *expected, corrections = map(set, _list_elements(*flatten_labels(gold)))
        expected.append({element for element in corrections if element[1] in ANSWERED_TYPES})
        detection, identification, position, correction = (
            Level(rows, elements, unit_indices)
            for rows, elements in zip(_list_elements(edits, answers), expected, strict=True)
        )
        correction.is_scored[:] = [element[1] in ANSWERED_TYPES for element in correction.elements]
        if rules in ONE_LABEL_RULES:  # a wrong type or span is a miss, and no false positive
            for level in (identification, position, correction):
                level.is_scored &= level.is_hit | (detection.gold_counts[level.unit] == 0)
        levels = detection, identification, position, correction, correction
        self.levels = dict(zip(LEVELS, levels, strict=True))

    def count_by_unit(self, edits: Array, answers: Array, first_answers: Array) -> Array:
        """[statistic, unit] for the rows at these indices, in the order of `Scores.from_rows`."""
        rows_by_level = edits, edits, edits, answers, first_answers
        counts = [
            level.count_by_unit(rows)
            for level, rows in zip(self.levels.values(), rows_by_level, strict=True)
        ]
        _, flagged, _ = counts[0]
        false_positives = self.is_correct & ((flagged > 0) | self._is_missing)
        return np.array([false_positives, self.is_correct, *chain.from_iterable(counts)])
