"""The candidate table's spans and answers, pooled into fixes.

A fix is one edit with one answer, or up to three edits that correct one error together. Fixes that
give the same sentence are one fix.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, groupby, pairwise, product
from typing import NamedTuple

import numpy as np

from annotate.edits import Edit, M, R, are_conflicting, compute_distance
from ensemble.candidates import (
    Array,
    CandidateTable,
    compute_global_bounds,
    find_touching_pairs,
    resolve_conflicts,
)
from ensemble.changes import Change, compute_change, is_punctuation_edit

_MIN_VOTE = 0.05  # from some run, for a fix to be a candidate
_MIN_PART_VOTE = 0.15  # from some run, for a fix to be tried as a part of a larger one
_MAX_SENTENCE_LENGTH = 200  # a longer one is cut, since its fixes are compared in pairs
_MIN_ODDS_RATIO = 10  # for rewrites to link two changes
_MIN_CASE_PROBABILITY = 0.1
_UNLISTED_PROBABILITY = 0.02  # of a case, in the rewrites beyond the n-best list

SentenceSplitter = Callable[[str], Sequence[tuple[int, int]]]
_Rewrites = list[tuple[float, set[Change | None]]]  # one run's: each probability and its changes


@dataclass(eq=False, slots=True)
class Fix:
    edits: tuple[Edit, ...]  # of the equivalent forms, the one with the highest vote
    change: Change | None  # None: the replacement is unknown
    votes: list[float]  # by run
    spans: list[int]  # the rows of the spans that vote for it
    parts: Sequence[Fix] = ()
    best_vote: float = 0.0
    required_spans: list[int] = field(default_factory=list)  # distant, but of the same correction


class Sentence(NamedTuple):
    unit: int
    text: str  # the whole unit's, in which offsets count
    start: int
    end: int


def _get_margin(text: str, edit: Edit) -> int:
    """The characters that may lie between `edit` and the next edit of the same error.

    That is one, unless it is punctuation.
    """
    end = edit.bounds[1]
    return int(text[end : end + 1].isalnum())


def _find_overlaps(first: Array, second: Array) -> Array:
    """For parallel rows of bounds: whether they share a character or are equal."""
    shares_character = (first[:, 0] < second[:, 1]) & (second[:, 0] < first[:, 1])
    overlaps: Array = shares_character | (first == second).all(1)
    return overlaps


def _is_move(text: str, first: Edit, second: Edit) -> bool:
    """Whether one edit inserts what the other deletes."""
    deletion, insertion = (first, second) if first.type is R else (second, first)
    is_pair = deletion.type is R and insertion.type is M
    return is_pair and insertion.replacement == deletion.get_source_text(text)


def _compute_association(rewrites: _Rewrites, first: Fix, second: Fix) -> int:
    """1 if `rewrites` contain the fixes only together, -1 if never together, and otherwise 0.

    For 虽然…所以, some rewrites delete 虽然 and others write 但是, but none does both.
    """
    cases = [0.0] * 4
    for probability, changes in rewrites:
        cases[2 * (first.change in changes) + (second.change in changes)] += probability
    together, apart = cases[::3], cases[1:3]
    for sign, (a, b), (c, d) in ((1, together, apart), (-1, apart, together)):
        limit = _MIN_ODDS_RATIO * (c + _UNLISTED_PROBABILITY) * (d + _UNLISTED_PROBABILITY)
        if min(a, b) >= _MIN_CASE_PROBABILITY and a * b > limit:
            return sign
    return 0


class _SentenceFixes:
    """The fixes that the spans at `rows` of `table` give in one sentence."""

    def __init__(self, table: CandidateTable, sentence: Sentence, rows: Sequence[int]) -> None:
        self._table, self._text, self._unit_id = table, sentence.text, table.ids[sentence.unit]
        self._by_change: dict[Change, Fix] = {}
        self._exclusive: list[tuple[Fix, Fix]] = []
        for row in rows:
            edit, _, votes, answers = table.spans[row]
            if edit.type is R:
                self._add_votes((edit,), votes, [row])
                continue
            for answer, answer_votes in answers.items():
                self._add_votes((Edit(*edit.span, (answer,)),), answer_votes, [row])
        self._add_joint_fixes()
        self.fixes = [fix for fix in self._by_change.values() if max(fix.votes) >= _MIN_VOTE]
        answered = {row for fix in self.fixes for row in fix.spans}
        self.fixes += [
            Fix((span.edit,), None, [0.0] * len(span.votes), [row])
            for row in rows
            if row not in answered and max((span := table.spans[row]).votes) >= _MIN_VOTE
        ]

    def _add_votes(
        self, edits: tuple[Edit, ...], votes: list[float], spans: list[int], *parts: Fix
    ) -> None:
        if (change := compute_change(self._text, edits)) is None:
            return
        if (fix := self._by_change.get(change)) is None:
            self._by_change[change] = Fix(edits, change, votes, spans, parts, max(votes))
            return
        fix.votes = [min(1.0, old + new) for old, new in zip(fix.votes, votes, strict=True)]
        fix.spans, fix.parts = fix.spans + spans, (*fix.parts, *parts)
        if max(votes) > fix.best_vote:
            fix.edits, fix.best_vote = edits, max(votes)

    def _list_rewrites(self) -> Iterator[_Rewrites]:
        for run in self._table.runs:
            prediction, text = run.predictions.get(self._unit_id), self._text
            rewrites = prediction.rewrites[: self._table.nbest or None] if prediction else ()
            yield [
                (p, {compute_change(text, [edit]) for edit in edits if edit.is_within(text)})
                for _, p, edits in (rewrites if len(rewrites) > 1 else ())
            ]

    def _add_joint_fixes(self) -> None:
        """Vote for each pair of linked fixes, and for each chain of three."""
        likely = [fix for fix in self._by_change.values() if max(fix.votes) >= _MIN_PART_VOTE]
        if len(likely) < 2:
            return
        by_run = list(self._list_rewrites())
        groups: list[tuple[Fix, ...]] = []
        for first, second in combinations(sorted(likely, key=lambda fix: fix.edits[0].bounds), 2):
            edits = first.edits + second.edits
            is_mixed = len({is_punctuation_edit(self._text, edit) for edit in edits}) > 1
            if is_mixed or are_conflicting(*edits):
                continue
            associations = {_compute_association(r, first, second) for r in by_run if r}
            if -1 in associations:
                self._exclusive.append((first, second))
            elif 1 in associations or _is_move(self._text, *edits):
                first.required_spans += second.spans
                second.required_spans += first.spans
                groups.append((first, second))
            elif edits[1].bounds[0] - edits[0].bounds[1] <= _get_margin(self._text, edits[0]):
                groups.append((first, second))
        groups += [
            (first, middle, last)
            for (first, middle), (start, last) in product(groups, repeat=2)
            if start is middle and not are_conflicting(first.edits[0], last.edits[0])
        ]
        joint_fixes = []
        for parts in groups:
            # Two parts at 0.9 are both correct with at least 0.8; two at 0.5 may be exclusive.
            votes = [
                max(
                    1 - sum(1 - part.votes[run] for part in parts),
                    sum(p for p, changes in rewrites if all(f.change in changes for f in parts)),
                )
                for run, rewrites in enumerate(by_run)
            ]
            if max(votes) >= _MIN_VOTE:
                spans = [row for part in parts for row in part.spans]
                joint_fixes.append((tuple(part.edits[0] for part in parts), votes, spans, parts))
        for edits, votes, spans, parts in joint_fixes:  # last, since a part may gain votes
            self._add_votes(edits, votes, spans, *parts)

    def list_exclusive_pairs(self) -> Iterator[tuple[int, int]]:
        """The indices of fixes that rewrites never combine, however far apart."""
        for pair in self._exclusive:
            yield from product(
                *([i for i, f in enumerate(self.fixes) if p is f or p in f.parts] for p in pair)
            )


class FixTable:
    """A row for each fix of `table`. A sentence gets the same fixes alone and in a paragraph."""

    def __init__(self, table: CandidateTable, split_sentences: SentenceSplitter) -> None:
        self.table = table
        self.sentences = [
            Sentence(unit, text, cut, min(end, cut + _MAX_SENTENCE_LENGTH))
            for unit, text in enumerate(text or "" for text in table.texts.values())
            for start, end in pairwise([0, *(s for s, _ in split_sentences(text)[1:]), len(text)])
            for cut in range(start, end or 1, _MAX_SENTENCE_LENGTH)
        ]
        self.sentence_unit = np.array([sentence.unit for sentence in self.sentences], np.intp)
        first_characters = [Edit(s.start + 1, s.start + 1, M) for s in self.sentences]
        starts = compute_global_bounds(self.sentence_unit, first_characters)[:, 0]
        self.span_sentence = np.searchsorted(starts, table.bounds[:, 0], "right") - 1

        self.fixes: list[Fix] = []
        sentence_rows, exclusive = [], []
        get_sentence = self.span_sentence.tolist().__getitem__
        for index, rows in groupby(range(len(table.spans)), get_sentence):
            if self.sentences[index].text:
                pooled = _SentenceFixes(table, self.sentences[index], list(rows))
                offset = len(self.fixes)
                exclusive += [(offset + a, offset + b) for a, b in pooled.list_exclusive_pairs()]
                self.fixes += pooled.fixes
                sentence_rows += [index] * len(pooled.fixes)
        # [fixes]
        self.sentence = np.array(sentence_rows, np.intp)
        self.unit = self.sentence_unit[self.sentence]
        self.votes = table.stack_by_run([fix.votes for fix in self.fixes])
        self.edit_count = np.array([len(fix.edits) for fix in self.fixes], np.intp)
        self.is_known = np.array([fix.change is not None for fix in self.fixes], bool)
        gaps = (any(compute_distance(*pair) > 0 for pair in pairwise(f.edits)) for f in self.fixes)
        self._has_gap = np.fromiter(gaps, bool)
        # [edits]
        edits = [edit for fix in self.fixes for edit in fix.edits]
        self._edit_fix = np.repeat(np.arange(len(self.fixes)), self.edit_count)
        self._bounds = compute_global_bounds(self.unit[self._edit_fix], edits)
        texts = [self.sentences[index].text for index in self.sentence[self._edit_fix].tolist()]
        self._is_punctuation = np.fromiter(
            map(is_punctuation_edit, texts, edits, strict=True), bool
        )
        margins = np.fromiter(map(_get_margin, texts, edits, strict=True), int)
        self.conflicts = self._find_conflicts(margins, np.array(exclusive, np.intp).reshape(-1, 2))
        self.own_spans, self.near_spans, self.adjacent_spans = self._link_spans()

    def _find_conflicts(self, margins: Array, exclusive: Array) -> Array:
        """[2, pairs]: fixes with edits within `margins` of each other, and those in `exclusive`."""
        pairs = find_touching_pairs(self._bounds + np.outer(margins, (0, 1)))
        # Punctuation is an error of its own, so it is related to words only where they overlap.
        is_related = np.equal(*self._is_punctuation[pairs]) | _find_overlaps(*self._bounds[pairs])
        pairs = np.hstack([self._edit_fix[pairs[:, is_related]], np.sort(exclusive).T])
        conflicts: Array = pairs[:, pairs[0] != pairs[1]]
        return conflicts

    def _link_spans(self) -> tuple[Array, Array, Array]:
        """[2, pairs] of a fix and a span: its own, all near it, and those near but not on it."""
        table, edit_count, stride = self.table, len(self._bounds), len(self.table.spans)
        edits, spans = find_touching_pairs(np.vstack([self._bounds, table.bounds]))
        is_cross_pair = (edits < edit_count) & (spans >= edit_count)
        edits, spans = edits[is_cross_pair], spans[is_cross_pair] - edit_count
        overlaps = _find_overlaps(self._bounds[edits], table.bounds[spans])
        is_related = self._is_punctuation[edits] == table.is_punctuation[spans]
        # A pair is one key, and belongs to the first of these four groups that has it.
        touching = self._edit_fix[edits] * stride + spans
        own = [row * stride + s for row, fix in enumerate(self.fixes) for s in fix.spans]
        required = [row * stride + s for row, f in enumerate(self.fixes) for s in f.required_spans]
        groups = (
            np.array(own, int),
            touching[overlaps],
            touching[is_related],
            np.array(required, int),
        )
        keys, first = np.unique(np.concatenate(groups), return_index=True)
        pairs = np.array(np.divmod(keys, stride))
        return pairs[:, first < len(own)], pairs, pairs[:, first >= len(own) + overlaps.sum()]

    def sum_spans(self, pairs: Array, values: Array) -> Array:
        """[fixes]: the sum of `values` [spans] over the spans in `pairs`, such as `own_spans`."""
        return np.bincount(pairs[0], values[pairs[1]], len(self.fixes)).astype(float)

    def select(self, is_eligible: Array, priority: Array, is_applicable: Array) -> Array:
        """[fixes]: one fix for each error. 他喜欢躺看书 gains 着 or loses 躺, but not both.

        An applicable fix with separate parts goes first, since each part has a higher `priority`.
        """
        priority = priority + (is_applicable & self._has_gap)
        return resolve_conflicts(is_eligible, priority, self.conflicts)
