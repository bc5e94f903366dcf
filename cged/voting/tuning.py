"""Tuning a vote on gold data, and estimating on held-out data how well it generalizes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, Protocol

import numpy as np

from annotate.edits import S
from cged.errors import InputError, check_choice, log
from cged.scoring.bootstrap import resample_measures
from cged.scoring.counts import LEVELS, F05Scores, Scores
from cged.scoring.evaluation import AnyEvaluation, Evaluation
from cged.voting.fix_tuning import FixTuner, LabelledFixes, tune_fixes
from cged.voting.gold import DevelopmentSet, Gold
from cged.voting.span_tuning import SpanTuner, assign_folds, get_objective_value, tune_char_spans
from ensemble.candidates import Array
from ensemble.runs import Run
from ensemble.search import (
    COARSE_COORDINATES,
    MIN_GAIN,
    run_coordinate_ascent,
    search_grid,
    set_weights,
)
from ensemble.settings import RunWeights, VoteSettings

OBJECTIVES = ("com", *LEVELS, "recall", "f05")
DEFAULT_FOLD_COUNT = 4
_MAX_SAMPLE_SIZE = 4000  # units, which is enough for the few parameters of [char], [fix] and [mark]

_Fitted = dict[int | None, VoteSettings]  # by the fold that is held out


class Contribution(NamedTuple):
    """How far the held-out objective falls without a run, with a 95% interval."""

    gain: float
    low: float
    high: float


@dataclass
class TuningResult:
    settings: VoteSettings
    measures: dict[str, float]  # on the gold that it was tuned on
    cross_validated: float | None = None
    test_score: float | None = None
    contributions: dict[str, Contribution] = field(default_factory=dict)


class _TuningConfig(NamedTuple):
    objective: str
    max_fpr: float
    fold_count: int
    start: VoteSettings
    is_warm_start: bool
    grid: bool
    gate_runs: Sequence[str]


class _Problem(Protocol):
    """One data set under one metric. A fold of None means that no unit is held out."""

    ids: list[str]
    scores_type: Any

    def fit(self, fold: int | None) -> VoteSettings: ...
    def ablate(self, settings: VoteSettings, run_name: str, fold: int | None) -> VoteSettings: ...
    def count(self, settings: VoteSettings) -> Array: ...


class _SubmissionProblem:
    scores_type = Scores

    def __init__(self, development: DevelopmentSet, config: _TuningConfig) -> None:
        self.tuner = SpanTuner(development, config.start.nbest, max(config.fold_count, 1))
        self.ids, self._config = self.tuner.table.ids, config

    def fit(self, fold: int | None) -> VoteSettings:
        config, tuner = self._config, self.tuner
        objective = tuner.make_objective(config.objective, config.max_fpr, fold)
        if config.grid:
            return search_grid(objective, config.start)
        if config.is_warm_start:  # a step must gain about one unit, so a small gold changes little
            start, min_gain = config.start, max(1 / len(self.ids), MIN_GAIN)
        else:
            start, min_gain = tuner.find_start(objective, config.start, config.gate_runs), MIN_GAIN
        return tuner.fit(objective, start, not config.gate_runs, min_gain)

    def ablate(self, settings: VoteSettings, run_name: str, fold: int | None) -> VoteSettings:
        """`settings` without the run `run_name`, with the thresholds tuned again."""
        run_weights = settings.get_run_weights(self.tuner.table.runs)
        weights = dict(zip(settings.runs, run_weights, strict=True))
        if not (weights[run_name].weight or weights[run_name].gate_weight):
            return settings
        del weights[run_name]
        # The other runs keep their ratio, or take equal weights so that an unused one can step in.
        kept = equal = replace(settings, groups={})
        for name in ("weight", "gate_weight"):
            kept = set_weights(kept, name, {run: getattr(w, name) for run, w in weights.items()})
            equal = set_weights(equal, name, dict.fromkeys(weights, 1))
        objective = self.tuner.make_objective(self._config.objective, self._config.max_fpr, fold)
        ascend = partial(run_coordinate_ascent, objective, max_sweep_count=1)
        return max((ascend(s, COARSE_COORDINATES) for s in (kept, equal)), key=objective)

    def count(self, settings: VoteSettings) -> Array:
        return self.tuner.count_by_unit(settings)


class _CorrectionProblem:
    scores_type = F05Scores

    def __init__(self, development: DevelopmentSet, config: _TuningConfig) -> None:
        self._config, self._fixes = config, LabelledFixes(development, config.start)
        self.ids = list(self._fixes.texts)

    def count(self, settings: VoteSettings) -> Array:
        return self._fixes.evaluate(self._fixes.correct_texts(settings)).get_counts(self.ids)

    def fit(self, fold: int | None, excluded_run: str | None = None) -> VoteSettings:
        folds = assign_folds(len(self.ids), max(self._config.fold_count, 1))
        tuner = FixTuner([self._fixes], set(compress(self.ids, folds == fold)))
        return tuner.fit(self._config.start, excluded_run)

    def ablate(self, settings: VoteSettings, run_name: str, fold: int | None) -> VoteSettings:
        return self.fit(fold, run_name) if settings.runs[run_name].fix_weight else settings


def _build_evaluation(problem: _Problem, counts: Array) -> AnyEvaluation:
    return Evaluation("", problem.scores_type, problem.ids, counts, {i: [] for i in problem.ids})


def _compute_objective(evaluation: AnyEvaluation, objective: str) -> float:
    return float(get_objective_value(evaluation.get_scores().get_measures(), objective))


def _compute_contribution(
    full: AnyEvaluation, ablated: AnyEvaluation, objective: str
) -> Contribution:
    first, second = (get_objective_value(m, objective) for m in resample_measures([full, ablated]))
    gain = _compute_objective(full, objective) - _compute_objective(ablated, objective)
    return Contribution(gain, *np.percentile(first - second, [2.5, 97.5]).tolist())


def _add_held_out_scores(
    result: TuningResult, problem: _Problem, test: _Problem | None, config: _TuningConfig
) -> None:
    """Cross-validate `problem`, and ablate each run on `test` or else on the folds."""
    fold_count = config.fold_count if 2 <= config.fold_count <= len(problem.ids) else 0

    def evaluate(scored: _Problem, fitted: _Fitted, without: str | None = None) -> AnyEvaluation:
        folds, counts = assign_folds(len(scored.ids), max(fold_count, 1)), []
        for fold, settings in fitted.items():
            settings = problem.ablate(settings, without, fold) if without else settings
            counts.append(scored.count(settings) * (fold is None or folds == fold))
        return _build_evaluation(scored, np.sum(counts, axis=0))

    scored, fitted = problem, _Fitted((fold, problem.fit(fold)) for fold in range(fold_count))
    if fitted:
        result.cross_validated = _compute_objective(
            full := evaluate(scored, fitted), config.objective
        )
    if test:
        scored, fitted = test, {None: result.settings}
        result.test_score = _compute_objective(full := evaluate(scored, fitted), config.objective)
    for name in result.settings.runs if fitted and len(result.settings.runs) > 1 else ():
        ablated = evaluate(scored, fitted, name)
        result.contributions[name] = _compute_contribution(full, ablated, config.objective)


def _sample_gold(gold: Gold) -> Gold:
    step = math.ceil(len(gold) / _MAX_SAMPLE_SIZE)
    return dict(list(gold.items())[::step]) if isinstance(gold, dict) else gold[::step]


def _make_start(runs: Sequence[Run], start: VoteSettings | None) -> VoteSettings:
    """`start` with exactly `runs`, in their order. A run that it does not know has weight 0."""
    start = start or VoteSettings()
    weights = {}
    for run, name in zip(runs, start.match_runs(runs), strict=True):
        known = start.runs[name] if name else RunWeights(0, 0) if start.runs else RunWeights()
        weight = known.weight * start.groups.get(run.group or run.name, 1.0)
        weights[run.name] = replace(known, weight=weight, group=run.group, model=run.model)
    if not any(run.weight for run in weights.values()):
        weights = {name: replace(run, weight=1.0, gate_weight=1.0) for name, run in weights.items()}
    return replace(start, runs=weights, groups={})


def tune(
    runs: Sequence[Run],
    gold: Gold,
    objective: str = "com",
    max_fpr: float = 1.0,
    grid: bool = False,
    nbest: int = 0,
    *,
    fold_count: int = DEFAULT_FOLD_COUNT,
    test: DevelopmentSet | None = None,
    start: VoteSettings | None = None,
    gate_runs: Sequence[str] = (),
    fixes: bool = True,
) -> TuningResult:
    """Tune a vote of `runs` for `objective` on `gold`, with an FPR of at most `max_fpr`.

    `grid` uses the search of Liang et al. (2020), and `nbest` limits the rewrites that vote.
    `fold_count` (0: none) and `test` give held-out scores. `start` holds settings to improve on.
    `gate_runs` names the only runs in the gate. `fixes` also tunes `[char]`, `[fix]` and `[mark]`.
    """
    check_choice("objective", objective, OBJECTIVES)
    if unknown := set(gate_runs) - {run.name for run in runs}:
        raise InputError(f"gate_runs names {min(unknown)}, which is not a run")
    development = DevelopmentSet(runs, gold, max_overcorrection_rate=max_fpr)
    tuned_texts = set(filter(None, development.get_texts().values()))
    if test and (count := sum(text in tuned_texts for text in test.get_texts().values())):
        log.warning("%d units of the test set are also in the gold that is tuned on", count)
    first = _make_start(runs, start)
    first = replace(first, nbest=nbest or first.nbest, only_fixes=objective == "f05")
    if objective == "f05":
        if grid:
            raise InputError("the grid search tunes a submission, not objective='f05'")
        if not tuned_texts:
            raise InputError("f05 is a measure of corrected text: pass the text with --input")
        first = replace(first, gate=0.0, insist=None)
    config = _TuningConfig(
        objective, max_fpr, fold_count, first, start is not None, grid, gate_runs
    )
    problem_type = _CorrectionProblem if objective == "f05" else _SubmissionProblem
    problem = problem_type(development, config)
    gold_edits = []
    if isinstance(problem, _SubmissionProblem):
        gold_edits = [e for edits in problem.tuner.labels.values() for e in edits if e.answers]
        if objective.startswith("correction") and not gold_edits:
            raise InputError(f"the gold has no corrections, so {objective} cannot be tuned for")

    settings = problem.fit(None)
    measures = _build_evaluation(problem, problem.count(settings)).get_scores().get_measures()
    measures[objective] = get_objective_value(measures, objective)
    if (fpr := measures.get("fpr", 0)) > max_fpr:
        raise InputError(f"no setting keeps FPR under {max_fpr}; the least is {fpr:.3f}")
    result = TuningResult(settings, measures)
    _add_held_out_scores(result, problem, problem_type(test, config) if test else None, config)
    if isinstance(problem, _SubmissionProblem):
        result.settings = problem.tuner.calibrate(settings)
    if fixes and tuned_texts and gold_edits:
        development = replace(development, gold=_sample_gold(gold))
        if any(edit.type is S for edit in gold_edits):
            result.settings = tune_char_spans(result.settings, development, objective, max_fpr)
        result.settings = tune_fixes(result.settings, [development])
    return result
