"""Tuning marks and corrected text: the runs' weights, the classifiers and the threshold."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from annotate.edits import Edit, apply_edits, compute_distance
from cged.parallel_text.corpus import Corpus
from cged.scoring.counts import F05Scores
from cged.scoring.f05 import F05Evaluation, F05Scorer
from cged.text.units import TextUnit
from cged.voting.fix_scoring import Features, FixScorer, FixScores, compute_own_probability
from cged.voting.gold import DevelopmentSet, get_reference_edits
from ensemble.candidates import Array, CandidateTable
from ensemble.changes import compute_change
from ensemble.fixes import Fix
from ensemble.logistic import fit_logistic
from ensemble.search import run_coordinate_ascent, set_weights, vary_weight
from ensemble.settings import FEATURE_NAMES, Classifier, VoteSettings
from ensemble.vote import find_group_maxima

_THRESHOLDS = [n / 100 for n in range(10, 97, 2)]
_MIN_LIKELIHOOD = 0.005
_TUNED_L2_STRENGTH = 10  # towards a classifier that was itself tuned


def _compare_fix(text: str, fix: Fix, reference: Sequence[Edit]) -> tuple[bool, bool, bool]:
    """Whether `reference` makes exactly `fix` there, edits there at all, and gives its answers.

    Moving 见面 in 我要见面我的朋友 is not correct, since the reference also inserts 跟 there.
    """
    touching = [e for e in reference if any(compute_distance(e, own) <= 0 for own in fix.edits)]
    is_correct = fix.change is not None and compute_change(text, touching) == fix.change
    return is_correct, bool(touching), all(edit.replacement is not None for edit in touching)


class LabelledFixes:
    """The fixes of `development`, labelled by its gold. The arrays have the shape [fixes]."""

    def __init__(self, development: DevelopmentSet, settings: VoteSettings) -> None:
        self.development = development
        self.texts = {i: text for i, text in development.get_texts().items() if text}
        runs = [*development.runs, *development.external_runs]
        table = CandidateTable(self.texts, runs, settings.nbest)
        self.scorer = FixScorer(table, len(development.external_runs), development.document_ids)
        self.is_eligible = self.scorer.find_eligible(settings)
        self.references = get_reference_edits(development.gold, self.texts)
        self.gold_count_by_unit = np.array([min(map(len, self.references[i])) for i in table.ids])
        self.is_correct, self.is_on_error, self.is_labelled = self._label_fixes()
        if development.only_typos:
            self.is_labelled &= self.is_on_error | (self.scorer.shape_features["typo"] > 0)

    def _label_fixes(self) -> Array:
        """[3, fixes]: the three results of `_compare_fix`, over all references."""
        fixes, ids = self.scorer.fixes, self.scorer.table.ids
        comparisons = [
            [
                _compare_fix(self.texts[ids[unit]], fix, edits)
                for edits in self.references[ids[unit]]
            ]
            for fix, unit in zip(fixes.fixes, fixes.unit.tolist(), strict=True)
        ]
        # Where two references correct one error at different locations, a sentence's strongest
        # fix chooses between them, so that the two fixes are not both correct.
        best_rows = find_group_maxima(fixes.sentence, fixes.votes.sum(1)).tolist()
        best_by_sentence = {int(fixes.sentence[row]): row for row in best_rows}
        conflicts = set(map(tuple, fixes.conflicts.T.tolist()))
        labels = []
        for row, sentence in enumerate(fixes.sentence.tolist()):
            best, own = best_by_sentence.get(sentence, row), comparisons[row]
            if conflicts.isdisjoint([(row, best), (best, row)]):
                own = [
                    v for v, chosen in zip(own, comparisons[best], strict=True) if chosen[0]
                ] or own
            correct, on_error, answered = zip(*own, strict=True)
            labels.append((any(correct), any(on_error), any(correct) or all(answered)))
        return np.array(labels, bool).reshape(-1, 3).T

    def get_weights(self, labels: Array) -> Array:
        """[fixes]: each example's weight, given its label in `labels`."""
        return np.where(labels, 1, self.development.negative_weight) * self.development.weight

    def score(self, settings: VoteSettings) -> FixScores:
        return self.scorer.score(settings, self.is_eligible)

    def correct_texts(self, settings: VoteSettings) -> dict[str, str]:
        """Each unit's corrected text under `settings`."""
        scores, fixes = self.score(settings), self.scorer.fixes
        edits: dict[str, list[Edit]] = {unit_id: [] for unit_id in self.texts}
        for row in np.flatnonzero(scores.is_selected & scores.is_applicable).tolist():
            edits[fixes.table.ids[fixes.unit[row]]] += fixes.fixes[row].edits
        return {i: apply_edits(text, edits[i]) for i, text in self.texts.items()}

    @cached_property
    def _f05_scorer(self) -> F05Scorer:
        """The scorer for the units whose errors all have answers."""
        units = []
        for unit_id, references in self.references.items():
            if all(edit.replacement is not None for edits in references for edit in edits):
                text = self.texts[unit_id]
                corrections = tuple(apply_edits(text, edits) for edits in references)
                units.append(TextUnit(unit_id, text, references=corrections))
        return F05Scorer(Corpus.from_units(units))

    def evaluate(self, corrected_texts: Mapping[str, str]) -> F05Evaluation:
        return self._f05_scorer.evaluate(corrected_texts)


_Examples = tuple[LabelledFixes, Features, Array]  # with a mask of the rows to fit


class FixTuner:
    """Fits settings to `sets`, without the units in `held_out`. Every set has the same runs."""

    def __init__(self, sets: Sequence[LabelledFixes], held_out: Collection[str] = ()) -> None:
        self._sets = sets
        self._unit_masks = {s: np.array([i not in held_out for i in s.texts], bool) for s in sets}
        self._row_masks = {
            s: is_tuned[s.scorer.fixes.unit] & s.is_eligible & s.is_labelled
            for s, is_tuned in self._unit_masks.items()
        }

    def _fit_classifier(
        self, name: str, start: VoteSettings, examples: Iterable[_Examples]
    ) -> Classifier:
        """The classifier `name`, fitted to `examples`. That of `start` is the prior."""
        names, prior, blocks = FEATURE_NAMES[name], start.get_classifier(name), []
        l2_strength = _TUNED_L2_STRENGTH if getattr(start, name) else 1
        for fixes, features, mask in examples:
            labels = fixes.is_on_error if name == "mark" else fixes.is_correct
            columns = *map(features.__getitem__, names), labels, fixes.get_weights(labels)
            blocks.append(np.column_stack(columns)[mask & self._row_masks[fixes]])
        table, prior_values = np.vstack(blocks), [prior.coefficients.get(n, 0.0) for n in names]
        fitted = fit_logistic(table[:, :-2], table[:, -2], prior_values, table[:, -1] / l2_strength)
        return Classifier(prior.threshold, dict(zip(names, fitted.round(4).tolist(), strict=True)))

    def _fit_fix_classifier(self, settings: VoteSettings) -> tuple[VoteSettings, float]:
        """`settings` with `[fix]` fitted under its weights, and the mean log loss."""
        examples = [
            (s, f := s.scorer.compute_features(settings), f["has_vote"]) for s in self._sets
        ]
        settings = replace(settings, fix=self._fit_classifier("fix", settings, examples))
        loss = total_weight = 0.0
        for fixes, features, _ in examples:
            probabilities, rows = (
                compute_own_probability(settings, features),
                self._row_masks[fixes],
            )
            likelihoods = np.where(fixes.is_correct, probabilities, 1 - probabilities)[rows]
            weights = fixes.get_weights(fixes.is_correct)[rows]
            loss -= weights @ np.log(likelihoods.clip(_MIN_LIKELIHOOD))
            total_weight += weights.sum()
        return settings, loss / (total_weight or 1.0)

    def _count_edits(
        self, fixes: LabelledFixes, probabilities: Array, threshold: float
    ) -> tuple[Array, float]:
        """The weighted hits, false alarms and misses, and the excess overcorrection rate."""
        table, is_tuned, options = fixes.scorer.fixes, self._unit_masks[fixes], fixes.development
        passes = probabilities >= threshold
        is_applied = table.select(fixes.is_eligible & passes, probabilities, passes)
        is_applied &= self._row_masks[fixes]
        is_wrong = is_applied & ~fixes.is_correct
        hits = table.edit_count @ (is_applied & fixes.is_correct)
        counts = (
            hits,
            table.edit_count @ is_wrong,
            max(fixes.gold_count_by_unit @ is_tuned - hits, 0),
        )
        wrong_counts = np.bincount(table.unit, is_wrong, len(is_tuned))
        is_overcorrected = wrong_counts[is_tuned & (fixes.gold_count_by_unit == 0)] > 0
        rate = is_overcorrected.sum() / max(len(is_overcorrected), 1)
        return options.weight * np.array(counts), max(rate - options.max_overcorrection_rate, 0)

    def _tune_threshold(self, name: str, settings: VoteSettings) -> VoteSettings:
        """Maximize the pooled F0.5 of edits within each set's `max_overcorrection_rate`."""
        classifier = settings.get_classifier(name)
        scored = [(fixes, fixes.score(settings).fix_probability) for fixes in self._sets]
        # With few units, the threshold stays near its previous value.
        penalty = max(sum(mask.sum() for mask in self._unit_masks.values()), 1) ** -0.5

        def compute_objective(threshold: float) -> float:
            results = (self._count_edits(*pair, threshold) for pair in scored)
            counts, excesses = zip(*results, strict=True)
            f05 = F05Scores(*np.sum(counts, 0)).f05 - penalty * abs(
                threshold - classifier.threshold
            )
            return float(-2 - sum(excesses) if any(excesses) else f05)

        best = max([classifier.threshold, *_THRESHOLDS], key=compute_objective)
        changes: dict[str, Any] = {name: replace(classifier, threshold=best)}
        return replace(settings, **changes)

    def fit(self, start: VoteSettings, excluded_run: str | None = None) -> VoteSettings:
        """Fit `fix_weight`, `[fix]` and `[mark]`. Classifiers that `start` has are the prior."""
        has_votes = np.vstack([fixes.scorer.fixes.votes for fixes in self._sets]).any(0)
        names = compress(start.match_runs(self._sets[0].scorer.runs), has_votes)
        active = [name for name in names if name and name != excluded_run]
        settings = set_weights(start, "fix_weight", dict.fromkeys(active, 1.0))
        if len(active) > 1:
            coordinates = [vary_weight("fix_weight", name) for name in active]
            settings = run_coordinate_ascent(
                lambda trial: -self._fit_fix_classifier(trial)[1], settings, coordinates
            )
        settings = self._tune_threshold("fix", self._fit_fix_classifier(settings)[0])
        examples = [
            (fixes, fixes.scorer.compute_features(settings), fixes.score(settings).is_selected)
            for fixes in self._sets
        ]
        return replace(settings, mark=self._fit_classifier("mark", settings, examples))

    def fit_external(self, settings: VoteSettings) -> VoteSettings:
        """Fit `[external]` to sets that have `external_runs`."""
        examples = []
        for fixes in self._sets:
            scorer = fixes.scorer
            probability = compute_own_probability(settings, scorer.compute_features(settings))
            features = scorer.compute_external_features(probability)
            examples.append((fixes, features, scorer.has_external & scorer.fixes.is_known))
        classifier = self._fit_classifier("external", settings, examples)
        return self._tune_threshold("external", replace(settings, external=classifier))


def tune_fixes(settings: VoteSettings, sets: Sequence[DevelopmentSet]) -> VoteSettings:
    """`settings` with its marks and corrected text tuned on `sets`, which have the same runs."""
    return FixTuner([LabelledFixes(development, settings) for development in sets]).fit(settings)
