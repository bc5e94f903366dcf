"""The bootstrap over units: confidence intervals, and paired significance tests."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cged.errors import InputError, log
from cged.scoring.evaluation import AnyEvaluation
from cged.scoring.statistics import Array

DEFAULT_RESAMPLE_COUNT = 1000
MIN_RESAMPLE_COUNT, MAX_RESAMPLE_COUNT = 100, 100_000
SEED = 1
SIGNIFICANCE_LEVEL = 0.05
_BATCH_SIZE = 50  # resamples in memory together

Intervals = dict[str, tuple[float, float]]


class Difference(NamedTuple):
    """One measure of two runs."""

    first: float
    second: float
    low: float  # the 95% interval of first - second
    high: float
    p: float  # two-sided
    p_adjusted: float  # by Holm's method, over all the tests of one call


def resample_measures(
    evaluations: Sequence[AnyEvaluation], resample_count: int = DEFAULT_RESAMPLE_COUNT
) -> list[dict[str, Array]]:
    """For each run, each measure's value in every resample. All runs get the same resamples."""
    if resample_count not in range(MIN_RESAMPLE_COUNT, MAX_RESAMPLE_COUNT + 1):
        limits = f"{MIN_RESAMPLE_COUNT} to {MAX_RESAMPLE_COUNT:,}"
        raise InputError(f"resamples={resample_count!r}; expected a whole number from {limits}")
    # A unit outside the gold matters only if a run flags it.
    ids = sorted({i for e in evaluations for i in e.ids if i in e.gold or e.run[i]})
    counts = np.array([e.get_counts(ids) for e in evaluations], float)  # [run, statistic, unit]
    random, size = np.random.default_rng(SEED), len(ids)
    batches = []
    for start in range(0, resample_count, _BATCH_SIZE):
        batch_size = min(_BATCH_SIZE, resample_count - start)
        draws = (random.integers(size, size=size) for _ in range(batch_size))
        batches.append(counts @ np.array([np.bincount(d, minlength=size) for d in draws], float).T)
    totals = np.concatenate(batches, axis=2)  # [run, statistic, resample]
    return [
        evaluation.scores_type.from_rows(rows).get_measures()
        for evaluation, rows in zip(evaluations, totals, strict=True)
    ]


def _get_interval(values: Array) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return low, high


def compute_intervals(
    evaluation: AnyEvaluation, resample_count: int = DEFAULT_RESAMPLE_COUNT
) -> Intervals:
    """The central 95% of each measure of `evaluation` over `resample_count` resamples."""
    (measures,) = resample_measures([evaluation], resample_count)
    return {name: _get_interval(values) for name, values in measures.items()}


def choose_resample_count(test_count: int) -> int:
    """A default at which an adjusted p can be a fifth of the significance level."""
    resample_count = round(5 * test_count / SIGNIFICANCE_LEVEL)
    return min(max(DEFAULT_RESAMPLE_COUNT, resample_count), MAX_RESAMPLE_COUNT)


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction of `p_values`, in their order."""
    order = np.argsort(p_values)
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted: list[float] = np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()
    return adjusted


def compute_differences(
    pairs: Sequence[tuple[AnyEvaluation, AnyEvaluation]],
    resample_count: int = DEFAULT_RESAMPLE_COUNT,
) -> list[dict[str, Difference]]:
    """Test each measure of each of `pairs` on `resample_count` paired resamples.

    p is the fraction of resamples whose difference is as far from the observed one as 0 is.
    """
    tests = []
    for index, pair in enumerate(pairs):
        first_samples, second_samples = resample_measures(pair, resample_count)
        first, second = (evaluation.get_scores().get_measures() for evaluation in pair)
        for name in first:
            observed = first[name] - second[name]
            samples = first_samples[name] - second_samples[name]
            extreme_count = int((abs(samples - observed) >= abs(observed)).sum())
            p = (extreme_count + 1) / (resample_count + 1)
            tests.append((index, name, (first[name], second[name], *_get_interval(samples), p)))
    if len(tests) / (resample_count + 1) >= SIGNIFICANCE_LEVEL:
        notice = "no difference can be significant with %d tests and %d resamples: raise resamples"
        log.warning(notice, len(tests), resample_count)
    results: list[dict[str, Difference]] = [{} for _ in pairs]
    adjusted = adjust_p_values([values[-1] for *_, values in tests])
    for (index, name, values), p_adjusted in zip(tests, adjusted, strict=True):
        results[index][name] = Difference(*values, p_adjusted)
    return results


def find_won_units(first: AnyEvaluation, second: AnyEvaluation) -> tuple[list[str], list[str]]:
    """The ids on which `first`, and then `second`, has fewer errors, widest margin first."""
    ids = list(first.gold)
    first_counts, second_counts = (
        evaluation.scores_type.from_rows(evaluation.get_counts(ids)).error_count
        for evaluation in (first, second)
    )
    margins = sorted(zip((first_counts - second_counts).tolist(), ids, strict=True))
    return (
        [unit_id for margin, unit_id in margins if margin < 0],
        [unit_id for margin, unit_id in reversed(margins) if margin > 0],
    )
