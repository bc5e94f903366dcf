"""Tuning a model's thresholds on a few held-out pairs, and scoring it fairly on the same pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from annotate.edits import apply_edits
from cged.models.model import Model
from cged.parallel_text.corpus import Corpus
from cged.scoring.f05 import F05Scorer
from cged.scoring.sentence_rates import compute_sentence_rates
from cged.text.units import TextUnit
from cged.voting.fix_tuning import tune_fixes
from cged.voting.gold import DevelopmentSet
from cged.voting.selection import select_edits
from cged.voting.tuning import tune
from ensemble.runs import Run
from ensemble.settings import VoteSettings

# Of erroneous units, and of correct ones. The marks' thresholds weigh false alarms against misses,
# so a few plain errors would loosen them until half of the correct units were flagged.
_MIN_MARK_TUNING_COUNT = 50


class CorrectionScores(NamedTuple):
    fixed: float  # the ratio of erroneous sentences that come out as one of their corrections
    overcorrected: float  # the ratio of correct sentences that are changed
    f05: float


def _get_references(unit: TextUnit) -> tuple[str, ...]:
    return unit.references or (unit.target,)


def _compute_scores(units: Sequence[TextUnit], corrected: Mapping[str, str]) -> CorrectionScores:
    fixed, _, overcorrected = compute_sentence_rates(
        (u.text, _get_references(u), corrected[u.id]) for u in units
    )
    gold = [TextUnit(unit.id, unit.text, references=_get_references(unit)) for unit in units]
    f05 = F05Scorer(Corpus.from_units(gold)).evaluate(corrected).get_scores().f05
    return CorrectionScores(fixed, overcorrected, f05)


def _correct_texts(run: Run, settings: VoteSettings) -> dict[str, str]:
    predictions = select_edits([run], replace(settings, runs={}), "fix")
    return {p.id: apply_edits(p.text or "", p.fix) for p in predictions}


def _select_predictions(run: Run, units: Sequence[TextUnit]) -> Run:
    return replace(run, predictions={unit.id: run.predictions[unit.id] for unit in units})


class HeldOutEvaluator:
    def __init__(self, own: Sequence[TextUnit], everyday: Sequence[TextUnit]) -> None:
        erroneous = sum(bool(unit.edits) for unit in own)
        self._tunes_marks = min(erroneous, len(own) - erroneous) >= _MIN_MARK_TUNING_COUNT
        self._sets: dict[str, list[TextUnit]] = {"own": [], "everyday": []}
        self._halves: tuple[list[TextUnit], list[TextUnit]] = [], []
        for name, units in (("own", own), ("everyday", everyday)):
            # Where no sentence is correct, the corrections show what harm a model does.
            is_all_erroneous = all(unit.edits for unit in units)
            for number, unit in enumerate(units):
                variants = [unit._replace(id=f"{name}-{number}")]
                if is_all_erroneous:
                    variants.append(
                        TextUnit(f"{name}-{number}-corrected", unit.target, (), unit.target)
                    )
                self._sets[name] += variants
                self._halves[number % 2].extend(variants)
        self._units = [*self._halves[0], *self._halves[1]]

    def _tune_on_units(
        self, run: Run, units: Sequence[TextUnit], settings: VoteSettings
    ) -> VoteSettings:
        if self._tunes_marks:
            own = [unit for unit in units if unit.id.startswith("own")]
            settings = tune(
                [_select_predictions(run, own)], own, fold_count=0, start=settings
            ).settings
        settings = replace(settings, runs={})
        return tune_fixes(settings, [DevelopmentSet([_select_predictions(run, units)], units)])

    def _score_sets(self, corrected: Mapping[str, str]) -> dict[str, CorrectionScores]:
        return {name: _compute_scores(units, corrected) for name, units in self._sets.items()}

    def score_model(self, model: Model) -> dict[str, CorrectionScores]:
        return self._score_sets(
            _correct_texts(model.to_run(model.propose(self._units)), model.settings)
        )

    def tune_settings(
        self, model: Model, start: VoteSettings
    ) -> tuple[VoteSettings, dict[str, CorrectionScores]]:
        """Settings tuned on all the units. Each half is scored with those tuned on the other."""
        run = model.to_run(model.propose(self._units))
        corrected: dict[str, str] = {}
        for scored, other in (self._halves, self._halves[::-1]):
            corrected |= _correct_texts(
                _select_predictions(run, scored), self._tune_on_units(run, other, start)
            )
        return self._tune_on_units(run, self._units, start), self._score_sets(corrected)
