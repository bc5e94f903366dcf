"""Each fix's two calibrated probabilities, from the features that docs/voting.md lists."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from annotate.edits import M, R, W
from cged.text.chinese_script import to_simplified
from cged.text.lexicon import load_bundled_lexicon
from cged.text.segments import split_sentences
from cged.voting.gate import find_suspect_units
from ensemble.candidates import Array, CandidateTable
from ensemble.changes import Change
from ensemble.fixes import FixTable
from ensemble.logistic import logit, sigmoid
from ensemble.settings import Classifier, VoteSettings
from ensemble.vote import normalize_weights

Features = dict[str, Array]  # each [fixes]
_NUMERAL = re.compile("[一二三四五六七八九十百千万亿壹贰叁肆伍陆柒捌玖拾佰仟萬億貳參陸]")
_SHORT_AND_LONG_LENGTHS = (15, 30)  # of a sentence, in characters
_UNTERMINATED = re.compile(r"\w\s*\Z")
_RICH_PUNCTUATION = re.compile("[“「《、；：]")
# A text's error rate is its expected errors over its size: its characters, plus a constant for each
# sentence. A prior keeps the rate of a short text near that of an average learner.
_SENTENCE_SIZE, _PRIOR_SIZE, _PRIOR_ERROR_RATE = 20, 80, 0.015
_TEXT_ERRORS_RANGE = (-1.5, 0.5)
# The minimum probability of a fix that a majority of the systems make in a short sentence. In long
# sentences, rewriters often agree on a matter of style.
_MAJORITY_PROBABILITY = 0.8


class FixScores(NamedTuple):
    """Arrays of shape [fixes]."""

    fix_probability: Array  # that the fix is correct as a whole
    error_probability: Array  # that the text has an error where the fix is
    is_applicable: Array
    is_selected: Array  # the best of the fixes for its error


@lru_cache(maxsize=1 << 16)
def is_typo(old: str, new: str) -> bool:
    """Whether each changed character of `old` sounds or looks like that of `new`: 蓝球 → 篮球."""
    if not old or len(old) != len(new):
        return False
    pairs = zip(to_simplified(old), to_simplified(new), strict=True)
    return all(a == b or load_bundled_lexicon().are_confusable(a, b) for a, b in pairs)


def changes_number(text: str, change: Change) -> bool:
    """Whether `change` alters a number of several numerals, whose value no model can know."""
    start, end, new = change
    if start == end or not new:
        return False
    old_numerals = sorted(_NUMERAL.findall(text[start:end].replace("两", "二")))
    if old_numerals == sorted(_NUMERAL.findall(new.replace("两", "二"))):
        return False
    neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
    return len(old_numerals) > 1 or bool(_NUMERAL.search(neighbours))


def apply_classifier(classifier: Classifier, features: Features) -> Array:
    """[fixes]: the probability that `classifier` gives for `features`."""
    terms = (coefficient * features[name] for name, coefficient in classifier.coefficients.items())
    return sigmoid(sum(terms, np.zeros(len(features["bias"]))))


def compute_own_probability(settings: VoteSettings, features: Features) -> Array:
    """[fixes]: the probability by `[fix]`, or 0 where no weighted run proposes the fix."""
    probability = apply_classifier(settings.get_classifier("fix"), features)
    return np.where(features["has_vote"], probability, 0)


class FixScorer:
    """Scores the fixes of `table`, whose last `external_count` runs are external systems.

    Units with the same value in `document_ids` are one writer's text.
    """

    def __init__(
        self,
        table: CandidateTable,
        external_count: int = 0,
        document_ids: Mapping[str, str] | None = None,
    ) -> None:
        self.table, self.fixes = table, FixTable(table, split_sentences)
        self.runs = table.runs[: len(table.runs) - external_count]
        self._external = slice(len(self.runs), None)
        self._external_counts = table.has_prediction[self.fixes.unit, self._external].sum(1)
        self.has_external = self._external_counts > 0
        indices: dict[object, int] = {}
        keys = ((document_ids or {}).get(unit_id) or (unit_id,) for unit_id in table.ids)
        unit_document = np.array([indices.setdefault(key, len(indices)) for key in keys], np.intp)
        self._sentence_document = unit_document[self.fixes.sentence_unit]
        self._sentence_lengths = np.array([s.end - s.start for s in self.fixes.sentences], float)
        self._changes = [
            (self.fixes.sentences[index].text, fix.change or Change(*fix.edits[0].bounds, ""))
            for index, fix in zip(self.fixes.sentence.tolist(), self.fixes.fixes, strict=True)
        ]

    @cached_property
    def shape_features(self) -> Features:
        """What each fix does, whichever run proposes it. The base case is a single S."""
        fixes = self.fixes.fixes
        types = [fix.edits[0].type if len(fix.edits) == 1 else None for fix in fixes]
        pairs = [(text[start:end], new) for text, (start, end, new) in self._changes]
        punctuation_spans = self.fixes.sum_spans(self.fixes.own_spans, self.table.is_punctuation)
        word_spans = self.fixes.sum_spans(self.fixes.own_spans, ~self.table.is_punctuation)
        lengths = self._sentence_lengths[self.fixes.sentence]
        columns: Mapping[str, Sequence[float] | Array] = {
            "bias": [1.0] * len(fixes),
            "removes": [error_type is R for error_type in types],
            "inserts": [error_type is M for error_type in types],
            "reorders": [error_type is W for error_type in types],
            "several_parts": self.fixes.edit_count > 1,
            "punctuation": (punctuation_spans > 0) & (word_spans == 0),
            "typo": [is_typo(old, new) for old, new in pairs],
            "size": np.log([max(len(old), len(new), 1) for old, new in pairs]),
            "long_sentence": np.interp(lengths, _SHORT_AND_LONG_LENGTHS, (0, 1)),
            "unterminated": self._search_sentences(_UNTERMINATED),
            "rich_punctuation": self._search_sentences(_RICH_PUNCTUATION),
        }
        features = {name: np.array(column, float) for name, column in columns.items()}
        return features | {"long_typo": features["typo"] * features["long_sentence"]}

    def _search_sentences(self, pattern: re.Pattern[str]) -> Array:
        """[fixes]: whether each fix's sentence matches `pattern`."""
        matches = [bool(pattern.search(text[a:b])) for _, text, a, b in self.fixes.sentences]
        by_fix: Array = np.array(matches, bool)[self.fixes.sentence]
        return by_fix

    def _sum_by_sentence(self, span_values: Array) -> Array:
        return np.bincount(self.fixes.span_sentence, span_values, len(self.fixes.sentences))

    def _sum_elsewhere(self, span_votes: Array) -> Array:
        """[fixes]: the `span_votes` in each fix's sentence, without those at the fix."""
        near = self.fixes.sum_spans(self.fixes.near_spans, span_votes)
        elsewhere: Array = (self._sum_by_sentence(span_votes)[self.fixes.sentence] - near).clip(0)
        return elsewhere

    def _compute_text_errors(self, span_votes: Array) -> Array:
        """[fixes]: the log of the error rate in the text's other sentences, over the prior."""

        def sum_others(values: Array) -> Array:
            totals: Array = np.bincount(self._sentence_document, values)[self._sentence_document]
            return totals - values

        errors = sum_others(self._sum_by_sentence(span_votes * ~self.table.is_punctuation))
        sizes = sum_others(self._sentence_lengths + _SENTENCE_SIZE)
        ratios = (errors / _PRIOR_ERROR_RATE + _PRIOR_SIZE) / (sizes + _PRIOR_SIZE)
        text_errors: Array = np.log(ratios).clip(*_TEXT_ERRORS_RANGE)[self.fixes.sentence]
        return text_errors

    def compute_features(self, settings: VoteSettings) -> Features:
        """The features of `[fix]` and `[mark]`, under the weights of `settings`."""
        run_weights, fixes, own = settings.get_run_weights(self.runs), self.fixes, len(self.runs)
        weights = normalize_weights([run.weight_in_fixes for run in run_weights])
        # Only the gate's runs read every sentence.
        gate_weights = normalize_weights([run.gate_weight for run in run_weights])
        vote, span_votes = fixes.votes[:, :own] @ weights, self.table.votes[:, :own] @ weights
        adjacent = fixes.sum_spans(fixes.adjacent_spans, span_votes).clip(max=1)
        return self.shape_features | {
            "has_vote": vote > 0,
            "vote": logit(vote),
            "vote_alone": logit(vote * (1 - adjacent)),
            "span_vote": logit(fixes.sum_spans(fixes.own_spans, span_votes) / fixes.edit_count),
            "location_vote": logit(fixes.sum_spans(fixes.near_spans, span_votes)),
            "elsewhere": np.log1p(self._sum_elsewhere(span_votes)),
            "text_errors": self._compute_text_errors(self.table.votes[:, :own] @ gate_weights),
        }

    def compute_external_features(self, own_probability: Array) -> Features:
        """The features of `[external]`. `own_probability` makes them suit any calibrated vote."""
        votes = self.fixes.votes[:, self._external]
        by_run = map(self._sum_elsewhere, self.table.votes[:, self._external].T)
        elsewhere = (np.column_stack(list(by_run)) * votes).sum(1) / np.maximum(votes.sum(1), 1)
        return self.shape_features | {
            "own_probability": logit(own_probability),
            "external_count": votes.sum(1).clip(max=2),
            "external_ratio": votes.sum(1) / np.maximum(self._external_counts, 1),
            "external_elsewhere": np.log1p(elsewhere),
        }

    def _combine_with_external(self, own_probability: Array, classifier: Classifier) -> Array:
        joint = apply_classifier(classifier, self.compute_external_features(own_probability))
        supporters = (self.fixes.votes[:, self._external] > 0.5).sum(1)
        minimum = _MAJORITY_PROBABILITY * (1 - self.shape_features["long_sentence"])
        has_majority = 2 * supporters > self._external_counts + 1  # the own runs are one voter
        joint = np.maximum(joint, minimum * has_majority)
        return np.where(self.has_external, joint, own_probability)

    def find_eligible(self, settings: VoteSettings) -> Array:
        """[fixes]: those in units that every run has read, unless they change a number."""
        weights = settings.get_run_weights(self.runs)
        suspects = find_suspect_units(self.runs, weights, settings, for_fixes=True)
        is_suspect = np.array([unit_id in suspects for unit_id in self.table.ids], bool)
        keeps_numbers = [not changes_number(*pair) for pair in self._changes]
        is_eligible: Array = is_suspect[self.fixes.unit] | self.has_external
        is_eligible &= np.array(keeps_numbers, bool)
        return is_eligible

    def score(
        self, settings: VoteSettings, is_eligible: Array, min_probability: float = 0
    ) -> FixScores:
        """Score the fixes, and select among those in the mask `is_eligible`.

        `min_probability` raises the threshold at which a fix is applied.
        """
        features = self.compute_features(settings)
        fix, mark, external = map(settings.get_classifier, ("fix", "mark", "external"))
        probability = compute_own_probability(settings, features)
        if self.has_external.any():
            probability = self._combine_with_external(probability, external) * self.fixes.is_known
        thresholds = np.where(self.has_external, external.threshold, fix.threshold)
        is_applicable = (probability >= np.maximum(thresholds, min_probability)) & (probability > 0)
        error_probability = np.maximum(apply_classifier(mark, features), probability)
        priority = probability + 1e-3 * sigmoid(features["span_vote"])
        is_selected = self.fixes.select(is_eligible, priority, is_applicable)
        return FixScores(probability, error_probability, is_applicable, is_selected)
