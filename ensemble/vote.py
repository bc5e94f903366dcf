"""The weighted vote on spans, which makes a submission.

It works on whole arrays, because the tuner tries thousands of settings. The shapes [spans] and
[answers] count the rows of the CandidateTable.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from annotate.edits import ANSWERED_TYPES, W
from ensemble.candidates import (
    TYPES,
    Array,
    CandidateTable,
    get_shared_texts,
    rank_within_groups,
    resolve_conflicts,
)
from ensemble.logistic import logit, sigmoid
from ensemble.runs import Prediction, Proposal, Run
from ensemble.settings import RunWeights, VoteSettings

EPSILON = 1e-9  # so that ten votes of 0.1 reach a threshold of 1
_MIN_ORDER_PROBABILITY = 0.5  # conditional on a W, for its new order to be given
_PUNCTUATION_RATIO = 3  # a punctuation edit with this many times the votes is the unit's error
_HAS_SCORED_ANSWERS = np.array([error_type in ANSWERED_TYPES for error_type in TYPES])


class Selection(NamedTuple):
    """Rows of the CandidateTable."""

    spans: Array
    answers: Array  # each span's best first
    first_answers: Array


def find_group_maxima(keys: Array, votes: Array) -> Array:
    """For each of `keys` with any `votes`, the first row with the most."""
    maxima = np.full(keys.max(initial=0) + 1, EPSILON)
    np.maximum.at(maxima, keys, votes)
    rows = np.flatnonzero(votes == maxima[keys])
    first_rows: Array = rows[np.unique(keys[rows], return_index=True)[1]]
    return first_rows


def normalize_weights(weights: Sequence[float]) -> Array:
    """Scale `weights` to a sum of 1, unless all are 0."""
    normalized: Array = np.array(weights, float) / (sum(weights) or 1.0)
    return normalized


class SpanVote:
    """The votes of `table` under `run_weights`, ready for any thresholds."""

    def __init__(self, table: CandidateTable, run_weights: Sequence[RunWeights]) -> None:
        weights = np.array([run.weight for run in run_weights])
        self.table, self.total_weight = table, weights.sum() or 1.0
        all_votes = table.votes @ weights
        self.votes = all_votes * ~table.is_punctuation  # the task does not score punctuation
        self.answer_votes = table.answer_votes @ weights
        gate_weights = normalize_weights([run.gate_weight for run in run_weights])
        self.error_probability = table.error_probability @ gate_weights  # [units]

        # Each span's answers, the best first. They stay parallel to `table.answer_span`.
        self._ranked_answers = np.lexsort((-self.answer_votes, table.answer_span))
        self._ranked_votes = self.answer_votes[self._ranked_answers]
        self._ranks = rank_within_groups(table.answer_span)
        self._best_answer_votes = np.zeros_like(self.votes)
        is_best = self._ranks == 0
        self._best_answer_votes[table.answer_span[is_best]] = self._ranked_votes[is_best]
        self._best_answer_votes *= _HAS_SCORED_ANSWERS[table.type] & ~table.is_punctuation

        # Each unit's best span of each type, and that type's votes in the whole unit.
        unit_and_type = table.unit * len(TYPES) + table.type
        self._best_of_type = best = find_group_maxima(unit_and_type, self.votes)
        self._type_votes = np.bincount(unit_and_type, self.votes)[unit_and_type[best]]

        # Each unit's best span, unless the unit's error is one of punctuation.
        best = best[find_group_maxima(table.unit[best], self.votes[best])]
        punctuation_votes = np.zeros(len(table.ids))
        np.maximum.at(punctuation_votes, table.unit, all_votes - self.votes)
        is_dominant = _PUNCTUATION_RATIO * self.votes[best] > punctuation_votes[table.unit[best]]
        self._best_of_unit = best[is_dominant]

    def passes_gate(self, settings: VoteSettings) -> Array:
        """[units]: whether each may be flagged under `settings`."""
        passes: Array = self.error_probability >= settings.gate - EPSILON
        return passes

    def select(self, settings: VoteSettings) -> Selection:
        """The spans and answers that `settings` accepts."""
        table = self.table
        # With answer_threshold=0.2 and answer_weight=2, an S at 0.3 whose answer has 0.25 gets 0.4.
        surplus = np.maximum(self._best_answer_votes - settings.answer_threshold, 0)
        strength = self.votes + settings.answer_weight * surplus
        thresholds = np.array([settings.thresholds[error_type] for error_type in TYPES])
        is_eligible = strength >= np.maximum(thresholds - EPSILON, EPSILON)[table.type]
        if settings.type_threshold is not None:
            # Three S spans at 0.15 make some S probable, so the best one is eligible.
            is_eligible[self._best_of_type[self._type_votes >= settings.type_threshold]] = True
        if settings.insist is not None:
            # A unit with an error probability of 0.9 is flagged, though its best span has 0.1.
            is_certain = self.error_probability >= settings.insist - EPSILON
            is_eligible[self._best_of_unit[is_certain[table.unit[self._best_of_unit]]]] = True
        is_eligible &= self.passes_gate(settings)[table.unit]
        is_accepted = resolve_conflicts(is_eligible, strength, table.conflicts)

        has_enough = self._ranked_votes >= max(settings.answer_threshold - EPSILON, EPSILON)
        rows = np.flatnonzero(has_enough & (self._ranks < settings.answers))
        rows = rows[is_accepted[table.answer_span[rows]]]
        answers = self._ranked_answers[rows]
        return Selection(np.flatnonzero(is_accepted), answers, answers[self._ranks[rows] == 0])

    def compute_calibration_features(self, rows: Array) -> Array:
        """[rows, 3]: the inputs of the logistic regression `settings.calibration`."""
        unit_logits = logit(self.error_probability[self.table.unit[rows]])
        span_logits = logit(self.votes[rows] / self.total_weight)
        return np.column_stack([span_logits, unit_logits, np.ones(len(rows))])

    def predict(self, settings: VoteSettings) -> list[Prediction]:
        """Each unit's submission under `settings`."""
        table, selection = self.table, self.select(settings)
        answers: dict[int, dict[str, float]] = {row: {} for row in selection.spans.tolist()}
        for row in selection.answers.tolist():
            span_row = int(table.answer_span[row])
            conditional = min(1.0, float(self.answer_votes[row] / self.votes[span_row]))
            if table.edits[span_row].type is not W or conditional >= _MIN_ORDER_PROBABILITY:
                answers[span_row][table.answers[row]] = conditional
        logits = self.compute_calibration_features(selection.spans) @ settings.calibration
        chosen: list[list[Proposal]] = [[] for _ in table.ids]
        for (row, ranked), p in zip(answers.items(), sigmoid(logits).tolist(), strict=True):
            edit = table.edits[row]._replace(answers=tuple(ranked))
            chosen[table.unit[row]].append(Proposal(edit, p, tuple(ranked.values())))
        units = zip(table.texts.items(), self.error_probability.tolist(), chosen, strict=True)
        return [Prediction(i, text, min(p, 1.0), tuple(edits)) for (i, text), p, edits in units]


def vote(runs: Sequence[Run], settings: VoteSettings) -> list[Prediction]:
    """Combine `runs` into a submission under `settings`."""
    table = CandidateTable(get_shared_texts(runs), runs, settings.nbest)
    return SpanVote(table, settings.get_run_weights(runs)).predict(settings)
