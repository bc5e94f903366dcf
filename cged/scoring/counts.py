"""Counts, and the measures that follow from them.

Counts are additive, so each formula serves a test set, an array of units and one of resamples.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

LEVELS = ("detection", "identification", "position", "correction", "correction_top1")
COM_LEVELS = LEVELS[:4]


def divide_or_zero(numerator: Any, denominator: Any) -> float:
    """Takes numbers or arrays. The numerator must be 0 where the denominator is."""
    quotient: float = numerator / (denominator + (denominator == 0))
    return quotient


class MetricScores(Protocol):
    """What the tables and the bootstrap need of a metric."""

    @classmethod
    def from_rows(cls, rows: Any) -> Self:
        """`rows` holds one number, or one array, for each of the metric's statistics."""

    @property
    def error_count(self) -> float:
        """Decides which of two runs is better on a unit."""

    def get_measures(self) -> dict[str, float]:
        """The measures that get intervals and significance tests."""

    def get_columns(self) -> dict[str, float]:
        """A run's row in a table."""

    def to_dict(self) -> dict[str, Any]:
        """A run's JSON object."""


class Counts(NamedTuple):
    hits: int
    proposed: int
    gold: int

    @property
    def tp(self) -> int:
        return self.hits

    @property
    def fp(self) -> int:
        return self.proposed - self.hits

    @property
    def fn(self) -> int:
        return self.gold - self.hits

    @property
    def precision(self) -> float:
        return divide_or_zero(self.hits, self.proposed)

    @property
    def recall(self) -> float:
        return divide_or_zero(self.hits, self.gold)

    @property
    def f1(self) -> float:
        return divide_or_zero(2 * self.hits, self.proposed + self.gold)

    def to_dict(self) -> dict[str, Any]:
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1, **self._asdict()}


@dataclass(frozen=True)
class LevelScores:
    """A false positive rate, and one `Counts` field for each of `level_names`."""

    level_names: ClassVar[tuple[str, ...]]
    false_positives: int
    correct_units: int

    @classmethod
    def from_rows(cls, rows: Any) -> Self:
        """`rows` are the fields in order, with three for each level."""
        false_positives, correct_units, *rest = rows
        levels = (Counts(*rest[start : start + 3]) for start in range(0, len(rest), 3))
        return cls(false_positives, correct_units, *levels)

    @property
    def fpr(self) -> float:
        return divide_or_zero(self.false_positives, self.correct_units)

    @property
    def error_count(self) -> float:
        return sum(counts.fp + counts.fn for counts in map(self.get_level, self.level_names[:4]))

    def get_level(self, name: str) -> Counts:
        counts: Counts = getattr(self, name)
        return counts

    def get_measures(self) -> dict[str, float]:
        """FPR, and each level's F1."""
        return {"fpr": self.fpr, **{name: self.get_level(name).f1 for name in self.level_names}}

    def get_columns(self) -> dict[str, float]:
        return self.get_measures() | {
            f"{name}_{rate}": getattr(self.get_level(name), rate)
            for name in self.level_names
            for rate in ("precision", "recall")
        }

    def to_dict(self) -> dict[str, Any]:
        totals = {"false_positives": self.false_positives, "correct_units": self.correct_units}
        levels = {name: self.get_level(name).to_dict() for name in self.level_names}
        return self.get_measures() | totals | levels


@dataclass(frozen=True)
class Scores(LevelScores):
    """The shared task's measures."""

    level_names = LEVELS
    detection: Counts
    identification: Counts
    position: Counts
    correction: Counts
    correction_top1: Counts

    @property
    def com(self) -> float:
        rounded_fpr = (self.fpr * 10_000 + 0.5) // 1 / 10_000  # as the official script does
        return (sum(self.get_level(name).f1 for name in COM_LEVELS) - rounded_fpr) / 4

    def get_measures(self) -> dict[str, float]:
        return super().get_measures() | {"com": self.com}


class F05Scores(NamedTuple):
    """As in ChERRANT and m2scorer, precision is 1 with no edits, and recall with no gold edits."""

    tp: int
    fp: int
    fn: int

    @classmethod
    def from_rows(cls, rows: Any) -> Self:
        return cls(*rows)

    @property
    def precision(self) -> float:
        return divide_or_zero(self.tp + (self.tp + self.fp == 0), self.tp + self.fp)

    @property
    def recall(self) -> float:
        return divide_or_zero(self.tp + (self.tp + self.fn == 0), self.tp + self.fn)

    @property
    def f05(self) -> float:
        precision, recall = self.precision, self.recall
        return divide_or_zero(1.25 * precision * recall, 0.25 * precision + recall)

    @property
    def error_count(self) -> float:
        return self.fp + self.fn

    def get_measures(self) -> dict[str, float]:
        return {"precision": self.precision, "recall": self.recall, "f05": self.f05}

    def get_columns(self) -> dict[str, float]:
        return self._asdict() | self.get_measures()

    def to_dict(self) -> dict[str, Any]:
        return self.get_columns()
