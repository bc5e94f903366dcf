"""Tuning a submission: the runs' weights, the gate, the thresholds and the calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache, partial
from itertools import compress
from typing import Any

import numpy as np

from annotate.edits import ErrorType
from cged.scoring.counts import COM_LEVELS, Scores
from cged.scoring.statistics import MatchTable
from cged.voting.gold import DevelopmentSet, get_gold_labels
from ensemble.candidates import Array, CandidateTable
from ensemble.changes import minimize_span
from ensemble.logistic import fit_logistic
from ensemble.search import (
    ANSWER_COORDINATES,
    COARSE_COORDINATES,
    MIN_GAIN,
    TYPE_COORDINATES,
    Coordinate,
    Objective,
    run_coordinate_ascent,
    set_weights,
    vary_gate,
    vary_weight,
)
from ensemble.settings import SpanThresholds, VoteSettings
from ensemble.vote import SpanVote

_LOW_THRESHOLDS = dict.fromkeys(ErrorType, 0.22)


def get_objective_value(measures: Mapping[str, Any], objective: str) -> Any:
    """The measure named `objective`. "recall" is COM without its penalty for false positives."""
    if objective == "recall" and "com" in measures:
        return sum(measures[level] for level in COM_LEVELS) / len(COM_LEVELS)
    return measures[objective]


def assign_folds(unit_count: int, fold_count: int) -> Array:
    """[units]: each unit's fold, in a fixed random order."""
    folds: Array = np.random.default_rng(0).permutation(unit_count) % fold_count
    return folds


class SpanTuner:
    """Scores and improves settings on `development`, whose units lie in `fold_count` folds.

    `by_character` narrows the proposals and the gold.
    """

    def __init__(
        self,
        development: DevelopmentSet,
        nbest: int = 0,
        fold_count: int = 1,
        by_character: bool = False,
    ) -> None:
        texts, self.labels = development.get_texts(), get_gold_labels(development.gold)
        if by_character:
            self.labels = {
                i: [minimize_span(texts[i] or "", e) for e in edits]
                for i, edits in self.labels.items()
            }
        self.table = table = CandidateTable(texts, development.runs, nbest, by_character)
        spans = [(table.ids[u], e) for u, e in zip(table.unit.tolist(), table.edits, strict=True)]
        answers = list(zip(table.answer_span.tolist(), table.answers, strict=True))
        self._matches = MatchTable(table.ids, spans, answers, self.labels)
        folds = assign_folds(len(texts), fold_count)
        self._fold_matrix = np.eye(fold_count, dtype=np.float32)[folds]
        self._counts: dict[str, Array] = {}  # [statistic, fold]: the folds try the same settings
        self._ungated_counts: dict[str, Array] = {}
        self._empty_counts = self._matches.count_by_unit(*np.zeros((3, 0), int)).astype(np.float32)
        self._get_vote = lru_cache(maxsize=2)(lambda weights: SpanVote(table, weights))

    def get_vote(self, settings: VoteSettings) -> SpanVote:
        return self._get_vote(tuple(settings.get_run_weights(self.table.runs)))

    def count_by_unit(self, settings: VoteSettings) -> Array:
        """[statistic, unit]: the counts of the submission under `settings`."""
        # The gate only empties units, so one selection serves every value of it.
        vote, insist = self.get_vote(settings), settings.insist
        ungated = replace(settings, gate=0.0, insist=0.0 if insist == settings.gate else insist)
        if (key := repr(ungated)) not in self._ungated_counts:
            counts = self._matches.count_by_unit(*vote.select(ungated)).astype(np.float32)
            self._ungated_counts = dict([*self._ungated_counts.items(), (key, counts)][-2:])
        return np.where(vote.passes_gate(settings), self._ungated_counts[key], self._empty_counts)

    def make_objective(
        self, name: str, max_fpr: float = 1, held_out_fold: int | None = None
    ) -> Objective:
        """The measure `name` outside `held_out_fold`; negative where FPR exceeds `max_fpr`."""
        is_counted = np.arange(self._fold_matrix.shape[1]) != held_out_fold

        def compute_objective(settings: VoteSettings) -> float:
            if (key := repr(settings)) not in self._counts:
                self._counts[key] = self.count_by_unit(settings) @ self._fold_matrix
            scores = Scores.from_rows((self._counts[key] @ is_counted).tolist())
            value: float = get_objective_value(scores.get_measures(), name)
            return -1 - scores.fpr if scores.fpr > max_fpr else value

        return compute_objective

    def _list_proposing_runs(self, settings: VoteSettings) -> list[str]:
        return list(compress(settings.runs, self.table.votes.any(0)))

    def find_start(
        self, objective: Objective, settings: VoteSettings, gate_runs: Sequence[str] = ()
    ) -> VoteSettings:
        """The best of equal weights for the best run, the best two, four and so on, and all.

        `gate_runs` names the only runs in the gate, so that the others can skip units.
        """
        proposing = self._list_proposing_runs(settings)

        def weight_equally(names: Sequence[str]) -> VoteSettings:
            weighted = set_weights(settings, "weight", {n: 1.0 for n in names if n in proposing})
            return set_weights(weighted, "gate_weight", dict.fromkeys(gate_runs or names, 1.0))

        ranked = sorted(
            settings.runs,
            key=lambda n: -objective(replace(weight_equally([n]), thresholds=_LOW_THRESHOLDS)),
        )
        starts: list[VoteSettings] = []
        sweep = partial(run_coordinate_ascent, objective, max_sweep_count=1)
        for size in sorted({len(ranked), *(2**power for power in range(len(ranked).bit_length()))}):
            start = weight_equally(ranked[:size])
            # Under an FPR limit, whichever of the threshold and the gate moves first satisfies
            # the limit alone, and no single step undoes that. So each goes first once.
            low = replace(start, thresholds=_LOW_THRESHOLDS)
            starts += sweep(start, COARSE_COORDINATES), sweep(low, COARSE_COORDINATES[::-1])
        return max(starts, key=objective)

    def fit(
        self,
        objective: Objective,
        start: VoteSettings,
        tunes_gate_weights: bool = True,
        min_gain: float = MIN_GAIN,
    ) -> VoteSettings:
        """Improve every setting of `start`, by steps that gain at least `min_gain`."""
        proposing = self._list_proposing_runs(start)
        start = run_coordinate_ascent(objective, start, COARSE_COORDINATES, min_gain, 1)
        coordinates = [vary_gate, *self.list_threshold_coordinates()]
        for name in start.runs:
            coordinates += [vary_weight("weight", name)] * (name in proposing)
            coordinates += [vary_weight("gate_weight", name)] * tunes_gate_weights
        return run_coordinate_ascent(objective, start, coordinates, min_gain)

    def list_threshold_coordinates(self) -> list[Coordinate]:
        return [*(ANSWER_COORDINATES if self.table.answers else ()), *TYPE_COORDINATES]

    def calibrate(self, settings: VoteSettings) -> VoteSettings:
        """`settings` with `calibration` fitted to the spans that it accepts."""
        vote, position = self.get_vote(settings), self._matches.levels["position"]
        rows = vote.select(settings).spans
        labels = position.is_hit[position.element_of_row[rows]]
        features = vote.compute_calibration_features(rows)
        a, b, c = fit_logistic(features, labels, settings.calibration).round(4).tolist()
        return replace(settings, calibration=(a, b, c))


def tune_char_spans(
    settings: VoteSettings, development: DevelopmentSet, objective: str = "com", max_fpr: float = 1
) -> VoteSettings:
    """`settings` with `[char]` tuned for `objective`. The weights and the gate stay."""
    tuner = SpanTuner(development, settings.nbest, by_character=True)
    compute_objective = tuner.make_objective(objective, max_fpr)
    coordinates = tuner.list_threshold_coordinates()
    tuned = run_coordinate_ascent(compute_objective, settings, coordinates, max_sweep_count=2)
    values = vars(tuner.calibrate(tuned))
    char = SpanThresholds(**{field.name: values[field.name] for field in fields(SpanThresholds)})
    return replace(settings, char=char)
