"""A run's statistics for each unit: the one source of scores, breakdowns and resamples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from annotate.edits import Edit, ErrorType
from cged.errors import InputError
from cged.scoring.counts import LEVELS, Counts, MetricScores, Scores, divide_or_zero
from cged.scoring.statistics import ONE_LABEL_RULES, Array, Element, MatchTable, flatten_labels
from cged.text.units import Labels


class Matches(NamedTuple):
    """One unit's edits, by outcome."""

    hits: list[Edit]
    false_alarms: list[Edit]
    misses: list[Edit]


@dataclass(eq=False)
class Evaluation[ScoresT: MetricScores]:
    metric: str
    scores_type: type[ScoresT]
    ids: list[str]
    unit_counts: Array  # [statistic, unit], with the units in the order of `ids`
    gold: Labels
    run: Labels = field(default_factory=dict)
    texts: Mapping[str, str] = field(default_factory=dict)  # what the edits' offsets refer to
    settings: dict[str, str] = field(default_factory=dict)  # for the signature

    @staticmethod
    def from_counts[T: MetricScores](
        metric: str, scores_type: type[T], counts: Mapping[str, Sequence[float]]
    ) -> Evaluation[T]:
        """For a metric without edits. `counts` holds each unit's statistics by id."""
        unit_counts = np.array(list(counts.values())).T
        return Evaluation(metric, scores_type, list(counts), unit_counts, {i: [] for i in counts})

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {unit_id: column for column, unit_id in enumerate(self.ids)}

    def get_counts(self, ids: Sequence[str]) -> Array:
        """[statistic, unit] for `ids`, with zeros for an unknown id."""
        padded = np.pad(self.unit_counts, ((0, 0), (0, 1)))
        return padded[:, [self._columns.get(unit_id, -1) for unit_id in ids]]

    def get_scores(self, ids: Sequence[str] | None = None) -> ScoresT:
        """The scores over `ids`, or over all units."""
        counts = self.unit_counts if ids is None else self.get_counts(ids)
        return self.scores_type.from_rows(counts.sum(axis=1).tolist())

    def get_matches(self) -> dict[str, Matches]:
        raise InputError(f"--metric {self.metric} counts no single edits: use cged, f05 or m2")

    def to_dict(self) -> dict[str, Any]:
        return self.get_scores().to_dict()


AnyEvaluation = Evaluation[Any]


class CgedEvaluation(Evaluation[Scores]):
    """By the shared task's `rules`. `expected`, `proposed` and `hits` hold each level's set."""

    def __init__(self, run: Labels, gold: Labels, rules: str = "2018") -> None:
        self.rules = rules
        edits, answers = flatten_labels(run)
        self._table = table = MatchTable(run, edits, answers, gold, rules)
        all_edits = np.arange(len(edits))
        _, first_answers = np.unique([row for row, _ in answers], return_index=True)
        rows = all_edits, np.arange(len(answers)), first_answers
        self._rows = dict(zip(LEVELS, (all_edits, all_edits, *rows), strict=True))
        super().__init__("cged", Scores, table.ids, table.count_by_unit(*rows), gold, run)
        self.settings["rules"] = rules

    @cached_property
    def expected(self) -> dict[str, set[Element]]:
        return {name: level.expected for name, level in self._table.levels.items()}

    @cached_property
    def proposed(self) -> dict[str, set[Element]]:
        return {
            name: {level.elements[i] for i in level.find_proposed(self._rows[name]).tolist()}
            for name, level in self._table.levels.items()
        }

    @cached_property
    def hits(self) -> dict[str, set[Element]]:
        return {level: self.proposed[level] & self.expected[level] for level in LEVELS}

    @property
    def false_positives(self) -> list[str]:
        """The ids of the correct units that the run flags or leaves out."""
        by_unit = Scores.from_rows(self.unit_counts)
        return [self.ids[index] for index in np.flatnonzero(by_unit.false_positives).tolist()]

    def compute_accuracy(self, level: str) -> float:
        """The accuracy at `level` that the tools of 2014 to 2016 print."""
        scores = self.get_scores()
        agreed_count = scores.get_level(level).hits + scores.correct_units - scores.false_positives
        if self.rules in ONE_LABEL_RULES:
            return divide_or_zero(agreed_count, len(self.gold))
        unflagged_count = sum(not edits for edits in self.run.values())
        return divide_or_zero(agreed_count, scores.get_level(level).proposed + unflagged_count)

    def count_by_type(self, level: str) -> dict[str, Counts]:
        sets = self.hits[level], self.proposed[level], self.expected[level]
        sizes = [Counter(element[1] for element in elements) for elements in sets]
        return {key.value: Counts(*(size[key] for size in sizes)) for key in ErrorType}

    def get_matches(self) -> dict[str, Matches]:
        """At position level. A hit is the gold's edit."""
        matches, scored = {}, self.proposed["position"]
        for unit_id in self.ids:
            expected, predicted = (
                {(unit_id, e.type, e.start, e.end): e for e in labels.get(unit_id, ())}
                for labels in (self.gold, self.run)
            )
            matches[unit_id] = Matches(
                [edit for key, edit in expected.items() if key in predicted],
                [edit for key, edit in predicted.items() if key not in expected and key in scored],
                [edit for key, edit in expected.items() if key not in predicted],
            )
        return matches

    def to_dict(self) -> dict[str, Any]:
        record = super().to_dict()
        for level in LEVELS[:3] if self.rules != "2018" else ():
            record[level]["accuracy"] = self.compute_accuracy(level)
        record["by_type"] = {
            level: {key: counts.to_dict() for key, counts in self.count_by_type(level).items()}
            for level in LEVELS[1:4]
        }
        return record
