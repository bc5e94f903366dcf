"""One vote and its three uses: a submission, corrected text, and marks for a reader."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from annotate.edits import MAX_ANSWERS, Edit, M, are_conflicting, compute_distance
from cged.errors import InputError
from cged.explanations.reasons import WORD_LIST_KIND, classify_fix
from cged.voting.fix_scoring import FixScorer, FixScores
from cged.voting.options import DecisionOptions
from cged.voting.word_lists import changes_any_word, find_listed_edits, find_word_spans
from ensemble.candidates import Array, CandidateTable, get_shared_texts
from ensemble.changes import is_punctuation_edit, minimize_proposals, minimize_span
from ensemble.fixes import FixTable
from ensemble.runs import Alternative, Prediction, Proposal, Run, Use
from ensemble.settings import RunWeights, VoteSettings
from ensemble.vote import SpanVote

_EXTERNAL_WEIGHT_RATIO = 0.12  # in a submission, one external run tips a doubtful span
_MIN_SUGGESTION_PROBABILITY = 0.2
_MIN_ALTERNATIVE_PROBABILITY = 0.08

_Mark = list[Proposal]  # the parts of one fix


def _build_mark(
    fixes: FixTable, scores: FixScores, row: int, alternative_rows: Sequence[int], is_mark: bool
) -> _Mark:
    """The proposals for the fix at `row`. Alternatives on the same span are further answers."""
    edits, probability = fixes.fixes[row].edits, float(scores.error_probability[row])
    fix_probability = float(scores.fix_probability[row])
    alternatives = tuple(
        Alternative(fixes.fixes[r].edits, float(scores.fix_probability[r]))
        for r in alternative_rows
    )
    proposals = []
    for edit in edits:
        answers = dict.fromkeys(edit.answers, fix_probability)
        for (other, *rest), other_probability in alternatives if len(edits) == 1 else ():
            if not rest and other.span == edit.span and len(answers) < MAX_ANSWERS:
                answers |= dict.fromkeys(other.answers, other_probability)
        total = max(probability, sum(answers.values())) or 1.0
        proposals.append(
            Proposal(
                Edit(*edit.span, tuple(answers)),
                probability,
                tuple(value / total for value in answers.values()),
                fix_probability=None if edit.replacement is None else fix_probability,
                applied=bool(scores.is_applicable[row]),
                is_suggestion=not is_mark,
                alternatives=alternatives,
            )
        )
    return proposals


def _score_fixes(
    scorer: FixScorer, span_vote: SpanVote, settings: VoteSettings, min_confidence: float
) -> tuple[FixScores, Array]:
    """The scores of the fixes, and [fixes]: whether each is probable enough for a mark."""
    fixes, is_eligible = scorer.fixes, scorer.find_eligible(settings)
    is_accepted = np.zeros_like(is_eligible)
    if settings.fix is None:
        # Without a tuned classifier, the span thresholds decide the marks and limit the fixes.
        accepted = np.bincount(span_vote.select(settings).spans, minlength=len(span_vote.votes))
        is_accepted = fixes.sum_spans(fixes.own_spans, accepted) >= fixes.edit_count
        is_punctuation = scorer.shape_features["punctuation"] > 0
        is_eligible &= is_accepted | scorer.has_external | is_punctuation
    scores = scorer.score(settings, is_eligible, min_confidence)
    is_probable = scores.error_probability >= settings.get_classifier("mark").threshold
    return scores, is_accepted | is_probable | scores.is_applicable


def _find_alternatives(fixes: FixTable, scores: FixScores) -> Mapping[int, set[int]]:
    """For each selected row, the probable fixes that it excludes, without its own parts."""
    winners, losers = np.hstack([fixes.conflicts, fixes.conflicts[::-1]])
    is_probable = scores.fix_probability[losers] >= _MIN_ALTERNATIVE_PROBABILITY
    is_listed = scores.is_selected[winners] & is_probable
    alternatives = defaultdict(set)
    for winner, loser in zip(winners[is_listed].tolist(), losers[is_listed].tolist(), strict=True):
        chosen, other = fixes.fixes[winner], fixes.fixes[loser]
        if other not in chosen.parts and not set(other.edits) <= set(chosen.edits):
            alternatives[winner].add(loser)
    return alternatives


def _find_marks(
    fixes: FixTable, scores: FixScores, is_mark: Array, is_shown: Array
) -> Mapping[int, list[_Mark]]:
    """Each unit's marks and suggestions in the mask `is_shown`, by its index: one an error."""
    probabilities = scores.fix_probability.tolist()

    def sort_rows(rows: Iterable[int]) -> list[int]:
        return sorted(rows, key=lambda row: (-probabilities[row], row))

    is_probable = is_mark | (scores.error_probability >= _MIN_SUGGESTION_PROBABILITY)
    alternatives, listed_rows = _find_alternatives(fixes, scores), set[int]()
    marks = defaultdict(list)
    for row in sort_rows(np.flatnonzero(scores.is_selected & is_probable).tolist()):
        # Two unapplied fixes that share an alternative are about one error.
        if scores.is_applicable[row] or listed_rows.isdisjoint(alternatives[row]):
            listed_rows |= alternatives[row]
            if is_shown[row]:
                ranked = sort_rows(alternatives[row])[:MAX_ANSWERS]
                marks[fixes.unit[row]].append(_build_mark(fixes, scores, row, ranked, is_mark[row]))
    return marks


def _merge_marks(preferred: list[_Mark], others: list[_Mark]) -> list[_Mark]:
    """`preferred`, and those of `others` that touch none of them."""
    edits = [part.edit for mark in preferred for part in mark]
    return preferred + [
        mark for mark in others if all(compute_distance(p.edit, e) > 0 for p in mark for e in edits)
    ]


def _minimize_mark(text: str, mark: _Mark) -> _Mark:
    """Narrow the spans of `mark` to characters, unless its parts would then conflict."""
    narrowed = []
    for part in mark:
        edit, _, conditional, *_ = minimize_proposals(text, [part])[0]
        moved = part.map_edits(partial(minimize_span, text)) or part
        narrowed.append(moved._replace(edit=edit, answer_probabilities=conditional))
    pairs = combinations((part.edit for part in narrowed), 2)
    return mark if any(are_conflicting(*pair) for pair in pairs) else narrowed


def _apply_options(text: str, marks: list[_Mark], options: DecisionOptions) -> list[_Mark]:
    """Filter `marks` after the vote, so that no weaker edit replaces one that the user excludes."""
    if not options.punctuation:
        marks = [[p for p in mark if not is_punctuation_edit(text, p.edit)] for mark in marks]
    marks = [mark for mark in marks if mark]
    if marks and (words := find_word_spans(text, options.never_flag)):
        is_blocked = partial(changes_any_word, text, word_spans=words)
        marks = [
            [
                p._replace(alternatives=tuple(a for a in p.alternatives if not is_blocked(a.edits)))
                for p in mark
            ]
            for mark in marks
            if not is_blocked(part.edit for part in mark)
        ]
    if options.disable:
        kinds = (classify_fix(text, [part.edit for part in mark]) for mark in marks)
        marks = [
            mark for mark, kind in zip(marks, kinds, strict=True) if kind not in options.disable
        ]
    if WORD_LIST_KIND not in options.disable:
        edits = find_listed_edits(text, options.replacements)
        listed = [[Proposal(edit, fix_probability=1.0, kind=WORD_LIST_KIND)] for edit in edits]
        marks = _merge_marks(listed, marks)
    return [_minimize_mark(text, mark) for mark in marks] if options.by_character else marks


def _flatten_marks(marks: list[_Mark], with_fix_ids: bool) -> tuple[Proposal, ...]:
    """The parts of `marks` in text order. Of two with one span, the more probable stays."""

    def get_position(part: Proposal) -> tuple[int, int, bool, str]:
        start, end, error_type = part.edit.span
        return start, end, error_type is not M, error_type  # an M precedes its character

    marks = sorted(marks, key=lambda mark: min(map(get_position, mark)))
    parts = [p._replace(fix_id=i if with_fix_ids else None) for i, m in enumerate(marks) for p in m]
    by_span = {part.edit.span: part for part in sorted(parts, key=lambda part: part.probability)}
    return tuple(sorted(by_span.values(), key=get_position))


def select_edits(
    runs: Sequence[Run],
    settings: VoteSettings,
    use: Use = "marks",
    options: DecisionOptions | None = None,
    external_runs: Sequence[Run] = (),
    document_ids: Mapping[str, str] | None = None,
) -> list[Prediction]:
    """Vote on `runs` under `settings` and `options`, and return each unit's edits for `use`.

    `external_runs` are systems that `settings` was not tuned with. Units with the same value in
    `document_ids` are one writer's text, and are evidence for each other.
    """
    options = options or DecisionOptions()
    is_submission, words = use == "submission", (*settings.never_flag, *options.never_flag)
    options = replace(
        options, never_flag=words, punctuation=options.punctuation and not is_submission
    )
    texts, weights = get_shared_texts(runs), settings.get_run_weights(runs)
    if None in texts.values() and (words or options.disable or options.replacements):
        raise InputError("never_flag, disable and replacements need the text: pass it with --input")
    external_weight = _EXTERNAL_WEIGHT_RATIO * sum(run.weight for run in weights)
    external_gate_weight = _EXTERNAL_WEIGHT_RATIO * sum(run.gate_weight for run in weights)
    weights += [RunWeights(external_weight, external_gate_weight)] * len(external_runs)
    build_table = partial(CandidateTable, texts, [*runs, *external_runs], settings.nbest)

    votes_by_character = bool(is_submission and options.by_character and settings.char)
    span_vote = SpanVote(build_table(by_character=votes_by_character), weights)
    span_settings = replace(settings, **vars(settings.char)) if votes_by_character else settings
    marks_by_unit: Mapping[int, list[_Mark]] = {}
    if settings.needs_fixes(use, bool(external_runs)):
        fix_vote = SpanVote(build_table(), weights) if votes_by_character else span_vote
        scorer = FixScorer(fix_vote.table, len(external_runs), document_ids)
        scores, is_mark = _score_fixes(scorer, fix_vote, settings, options.min_confidence)
        is_shown = is_mark if use == "marks" and not settings.only_fixes else scores.is_applicable
        is_shown = is_shown | (use == "marks" and options.suggestions)
        marks_by_unit = _find_marks(scorer.fixes, scores, is_mark, is_shown)

    predictions = []
    for index, prediction in enumerate(span_vote.predict(span_settings)):
        marks = marks_by_unit.get(index, [])
        if not prediction.text or (is_submission and not settings.only_fixes):
            marks = _merge_marks(marks, [[proposal] for proposal in prediction.chosen])
        marks = [mark for mark in marks if mark[0].probability >= options.min_confidence]
        if prediction.text:
            marks = _apply_options(prediction.text, marks, options)
        predictions.append(prediction._replace(chosen=_flatten_marks(marks, not is_submission)))
    return predictions
