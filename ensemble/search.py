"""The search for a vote's settings. The objective is a parameter."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from operator import itemgetter
from typing import Any

from annotate.edits import MAX_ANSWERS, ErrorType
from annotate.errors import InputError
from ensemble.settings import VoteSettings

Objective = Callable[[VoteSettings], float]
Coordinate = Callable[[VoteSettings], Iterable[VoteSettings]]
"""Gives the settings to try along one direction."""

MIN_GAIN = 1e-4  # smaller gains are noise, and taking them overfits
_MAX_SWEEP_COUNT = 3
_STEP_COUNT = 2  # that one type's threshold may move in a sweep
_GRID_WEIGHTS = (0.0, 1.0, 2.0, 3.0)
_MAX_GRID_GROUP_COUNT = 5
_THRESHOLDS = [n / 100 for n in (*range(4, 40, 3), *range(40, 100, 6), 100)]
_GATES = [n / 100 for n in (*range(0, 90, 4), 90, 92, 94, 96, 98, 99)]


def run_coordinate_ascent(
    objective: Objective,
    start: VoteSettings,
    coordinates: Sequence[Coordinate],
    min_gain: float = MIN_GAIN,
    max_sweep_count: int = _MAX_SWEEP_COUNT,
) -> VoteSettings:
    """From `start`, take the best step along each of `coordinates` that gains `min_gain`.

    `objective` expresses a constraint by a score below that of any settings which satisfy it.
    """
    best, best_score = start, objective(start)
    for _ in range(max_sweep_count):
        previous = best
        for coordinate in coordinates:
            scored = ((objective(trial), trial) for trial in coordinate(best))
            score, trial = max(scored, key=itemgetter(0), default=(best_score, best))
            if score > best_score + min_gain:
                best, best_score = trial, score
        if best is previous:
            break
    return best


def _find_nearest(values: Sequence[float], current: float) -> list[float]:
    index = bisect_left(values, current)
    return list(values[max(index - _STEP_COUNT, 0) : index + _STEP_COUNT + 1])


def vary_field(name: str, values: Sequence[Any]) -> Coordinate:
    """The coordinate that sets the field `name` to each of `values`."""
    return lambda settings: [replace(settings, **{name: value}) for value in values]


def set_weights(settings: VoteSettings, field: str, weights: Mapping[str, float]) -> VoteSettings:
    """Set each run's `field` from `weights`, normalized so that thresholds keep their meaning."""
    total = sum(weights.values()) or 1.0
    changes: dict[str, Any] = {
        n: {field: round(weights.get(n, 0) / total, 6)} for n in settings.runs
    }
    return replace(settings, runs={n: replace(w, **changes[n]) for n, w in settings.runs.items()})


def vary_weight(field: str, run_name: str) -> Coordinate:
    """The coordinate that zeroes, halves or doubles the weight `field` of one run."""

    def list_trials(settings: VoteSettings) -> Iterator[VoteSettings]:
        weights = {name: getattr(run, field) for name, run in settings.runs.items()}
        current = weights[run_name]
        if sum(weights.values()) > current:
            for value in (0.0, current / 2, current * 2) if current else (0.5 / len(weights),):
                yield set_weights(settings, field, weights | {run_name: value})

    return list_trials


def _vary_type_threshold(error_type: ErrorType) -> Coordinate:
    return lambda settings: [
        replace(settings, thresholds=settings.thresholds | {error_type: threshold})
        for threshold in _find_nearest(_THRESHOLDS, settings.thresholds[error_type])
    ]


def vary_gate(settings: VoteSettings) -> list[VoteSettings]:
    """The coordinate of `gate`, with `insist` either off or equal to it."""
    return [replace(settings, gate=g, insist=insist) for g in _GATES for insist in (None, g)]


COARSE_COORDINATES = (
    vary_field("thresholds", [dict.fromkeys(ErrorType, t) for t in _THRESHOLDS]),
    vary_gate,
)
ANSWER_COORDINATES = (
    vary_field("answer_threshold", [n / 100 for n in (0, 7, *range(10, 22, 2), 25, 30)]),
    vary_field("answer_weight", (0.0, 1.0, 2.0, 4.0)),
    vary_field("answers", range(1, MAX_ANSWERS + 1)),
)
TYPE_COORDINATES = (
    *map(_vary_type_threshold, ErrorType),
    vary_field("type_threshold", [None, 0.2, 0.25, 0.3, 0.4, 0.6, 0.8]),
)


def search_grid(objective: Objective, start: VoteSettings) -> VoteSettings:
    """As Liang et al. (2020): every combination of group weights, with one threshold."""
    groups = [run.group or name for name, run in start.runs.items() if run.weight]
    if len(set(groups)) > _MAX_GRID_GROUP_COUNT:
        raise InputError(f"the grid search takes at most {_MAX_GRID_GROUP_COUNT} groups")
    trials = []
    for values in product(_GRID_WEIGHTS, repeat=len(set(groups))):
        weights = dict(zip(sorted(set(groups)), values, strict=True))
        if total := sum(weights[group] for group in groups):
            thresholds = (dict.fromkeys(ErrorType, ratio * total) for ratio in _THRESHOLDS)
            trials += [replace(start, groups=weights, thresholds=t) for t in thresholds]
    return max(trials, key=objective, default=start)
