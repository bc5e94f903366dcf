"""All runs' proposals as flat arrays, so that a vote under new settings is fast."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annotate.edits import Edit, ErrorType, M, Span, W
from annotate.errors import InputError
from annotate.punctuation import is_punctuation
from ensemble.changes import is_punctuation_edit, minimize_proposals
from ensemble.runs import Prediction, Run

Array = NDArray[Any]
TYPES = tuple(ErrorType)
_UNIT_STRIDE = 1 << 32  # between two units' global offsets
_ABSTENTION = Prediction(stated_error_probability=0.5)


def get_shared_texts(runs: Sequence[Run]) -> dict[str, str | None]:
    """Each unit's text by id. Raises InputError if `runs` differ in an id or a text."""
    largest = max(runs, key=lambda run: len(run.predictions))
    texts: dict[str, str | None] = dict.fromkeys(largest.predictions)
    for run in runs:
        problem = f"{run.name} is not over the same input as the other runs"
        if unshared := run.predictions.keys() ^ texts.keys():
            raise InputError(f"{problem}: it and {largest.name} differ in the id {min(unshared)}")
        for unit_id, prediction in run.predictions.items():
            if texts[unit_id] is None:
                texts[unit_id] = prediction.text
            elif prediction.text not in (None, texts[unit_id]):
                raise InputError(f"{problem}: the text of {unit_id} differs")
    return texts


def rank_within_groups(keys: Array) -> Array:
    """Each item's index among its neighbours with the same key: 4 4 4 7 9 9 gives 0 1 2 0 0 1."""
    indices = np.arange(len(keys))
    ranks: Array = indices - np.maximum.accumulate(indices * (np.diff(keys, prepend=-1) != 0))
    return ranks


def compute_global_bounds(units: Array, edits: Sequence[Edit]) -> Array:
    """[edits, 2]: the slices of `edits` on one axis, along which their `units` lie far apart."""
    slices = np.array([edit.bounds for edit in edits], float).clip(0, _UNIT_STRIDE // 2)
    bounds: Array = slices.astype(np.int64).reshape(-1, 2) + units[:, None] * _UNIT_STRIDE
    return bounds


def find_touching_pairs(bounds: Array) -> Array:
    """[2, pairs]: the rows of `bounds` that overlap or touch, the lower row first."""
    order = np.argsort(bounds[:, 0], kind="stable")
    starts, ends = bounds[order].T
    indices = np.arange(len(order))
    first = np.repeat(indices, np.searchsorted(starts, ends, "right") - indices - 1)
    return np.sort(order[np.array([first, first + 1 + rank_within_groups(first)])], axis=0)


def resolve_conflicts(is_eligible: Array, priority: Array, conflicts: Array) -> Array:
    """Accept eligible rows by falling `priority`, unless in `conflicts` with an accepted row.

    Of 1-2 at 0.9, 2-3 at 0.8 and 3-4 at 0.7, the first rejects the second, so the third stays.
    `conflicts` is [2, pairs] with the lower row first, which wins a tie. Returns a mask.
    """
    is_accepted = is_eligible.copy()
    first, second = conflicts[:, is_accepted[conflicts[0]] & is_accepted[conflicts[1]]]
    first_wins = priority[first] >= priority[second]
    winners, losers = np.where(first_wins, first, second), np.where(first_wins, second, first)
    while len(winners):
        may_lose = np.zeros_like(is_accepted)
        may_lose[losers] = True
        is_accepted[losers[~may_lose[winners]]] = False
        is_undecided = is_accepted[winners] & is_accepted[losers]
        winners, losers = winners[is_undecided], losers[is_undecided]
    return is_accepted


class SpanVotes(NamedTuple):
    """Each run's probability for one span, and its joint probability for each answer."""

    edit: Edit  # without answers
    is_punctuation: bool
    votes: list[float]
    answers: dict[str, list[float]]


def _collect_votes(
    text: str | None, predictions: Sequence[Prediction], nbest: int, by_character: bool
) -> list[SpanVotes]:
    spans: dict[tuple[Span, bool], SpanVotes] = {}
    run_count = len(predictions)
    for run, prediction in enumerate(predictions):
        proposals = prediction.get_proposals(nbest)
        for proposal in minimize_proposals(text, proposals) if by_character and text else proposals:
            edit, probability = proposal.edit, proposal.probability
            if not edit.is_within(text):
                continue
            # Without the text, only an insertion is known to be of punctuation.
            on_punctuation = bool(text or edit.type is M) and is_punctuation_edit(text or "", edit)
            if (key := (edit.span, on_punctuation)) not in spans:
                spans[key] = SpanVotes(Edit(*edit.span), on_punctuation, [0.0] * run_count, {})
            _, _, votes, answers = spans[key]
            votes[run] = max(votes[run], probability)
            for answer, conditional in proposal.get_weighted_answers():
                if edit.type is not M or is_punctuation(answer) == on_punctuation:
                    by_run = answers.setdefault(answer, [0.0] * run_count)
                    by_run[run] = max(by_run[run], probability * conditional)
    return [spans[key] for key in sorted(spans)]


class CandidateTable:
    """A row for each distinct span of each unit of `texts`, and for each answer of each span.

    A run abstains on a unit that it lacks. `nbest` limits the rewrites that vote, and
    `by_character` narrows the proposals first.
    """

    def __init__(
        self,
        texts: Mapping[str, str | None],
        runs: Sequence[Run],
        nbest: int = 0,
        by_character: bool = False,
    ) -> None:
        self.texts, self.ids, self.runs, self.nbest = texts, list(texts), runs, nbest
        predictions = [[run.predictions.get(i, _ABSTENTION) for run in runs] for i in texts]
        by_unit = [
            _collect_votes(text, unit_predictions, nbest, by_character)
            for text, unit_predictions in zip(texts.values(), predictions, strict=True)
        ]
        self.spans = [span for spans in by_unit for span in spans]
        self.edits = [span.edit for span in self.spans]
        self.answers = [answer for span in self.spans for answer in span.answers]
        # [spans]
        self.unit = np.repeat(np.arange(len(texts)), [len(spans) for spans in by_unit])
        self.type = np.array([TYPES.index(edit.type) for edit in self.edits], np.intp)
        self.is_punctuation = np.array([span.is_punctuation for span in self.spans], bool)
        self.bounds = compute_global_bounds(self.unit, self.edits)
        self.votes = self.stack_by_run([span.votes for span in self.spans])
        # [answers]
        answer_counts = [len(span.answers) for span in self.spans]
        self.answer_span = np.repeat(np.arange(len(self.spans)), answer_counts)
        self.answer_votes = self.stack_by_run(
            [v for span in self.spans for v in span.answers.values()]
        )
        # [units, runs]
        by_run = [prediction for unit_predictions in predictions for prediction in unit_predictions]
        self.error_probability = self.stack_by_run([p.error_probability for p in by_run])
        self.has_prediction = self.stack_by_run([p is not _ABSTENTION for p in by_run])
        self.conflicts = self._find_conflicts()

    def stack_by_run(self, values: ArrayLike) -> Array:
        """`values` as an array of shape [rows, runs], also when there are none."""
        return np.array(values, float).reshape(-1, len(self.runs))

    def _find_conflicts(self) -> Array:
        """Overlapping spans conflict, unless exactly one is a W and it contains the other."""
        pairs = find_touching_pairs(self.bounds)
        starts, ends = self.bounds[pairs].transpose(2, 0, 1)  # each [2, pairs]
        is_move = self.type[pairs] == TYPES.index(W)
        contains = is_move & ~is_move[::-1] & (starts <= starts[::-1]) & (ends >= ends[::-1])
        conflicts: Array = pairs[:, (starts < ends[::-1]).all(0) & ~contains.any(0)]
        return conflicts
