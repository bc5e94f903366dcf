"""From a sentence pair to typed edits: align, find moves, merge and split, classify."""

from collections.abc import Iterator, Mapping
from math import exp
from typing import NamedTuple

from annotate.align import Change, align_texts
from annotate.classify import classify_changes
from annotate.edits import Edit
from annotate.features import (
    EditFeatures,
    Shape,
    extract_change_features,
    extract_move_features,
    get_roles,
)
from annotate.moves import Move, generate_moves
from annotate.pair import SentencePair
from annotate.punctuation import find_punctuation_changes, is_punctuation, split_off_punctuation
from annotate.span_candidates import SpanBounds, SpanCandidate, generate_candidates

# An edit raises F1 when its probability of matching the gold is above half of that F1.
_MIN_USEFUL_PROBABILITY = 0.4
_MAX_MERGE_GAP = 2
_MAX_MERGE_COUNT = 3
_MAX_EXTENSION = 8  # no candidate shifts and widens a change this far


class _Solution(NamedTuple):
    """The best candidates for a prefix of the changes, stored as the last one."""

    gain: float  # of all its candidates
    end: int  # where the last one ends in the source
    first: int  # the index of the first change in the last one
    parts: tuple[Change, ...]


def _list_merge_starts(
    changes: list[Change], last: int, merge_boundaries: set[int]
) -> Iterator[tuple[int, int | None]]:
    """Each change from which a merge may run to changes[last], and the gap after it.

    看不见 → 听不到 has two changes, which may merge across 不.
    """
    yield last, None
    for first in range(last - 1, max(last - _MAX_MERGE_COUNT, -1), -1):
        gap_start, gap_end = changes[first].end, changes[first + 1].start
        has_boundary = not merge_boundaries.isdisjoint(range(gap_start, gap_end + 1))
        if has_boundary or gap_end - gap_start > _MAX_MERGE_GAP:
            return
        yield first, gap_end - gap_start


def _clip_bounds(bounds: SpanBounds, change: Change, merge_boundaries: set[int]) -> SpanBounds:
    """Clip `bounds` to the nearest of `merge_boundaries` on each side of `change`."""
    leftwards = range(change.start, max(bounds.left, change.start - _MAX_EXTENSION), -1)
    rightwards = range(change.end, min(bounds.right, change.end + _MAX_EXTENSION))
    return SpanBounds(
        next((offset for offset in leftwards if offset in merge_boundaries), bounds.left),
        next((offset for offset in rightwards if offset in merge_boundaries), bounds.right),
    )


def _find_merge_boundaries(
    pair: SentencePair, moves: list[Move], changes: list[Change]
) -> set[int]:
    """Return the source offsets that no change may be widened or merged across.

    They enclose moves, punctuation and variant characters: 把門 → 把门 marks 門 alone.
    """
    merge_boundaries = {
        offset
        for move in moves
        for offset in (move.span.start, move.span.end, *move.block_boundaries)
    }
    for change in changes:
        old, new = change.get_texts(pair.source, pair.target)
        is_variant = old == new and old in change.get_texts(*pair.alignment_texts)
        if is_variant or is_punctuation(old + new):
            merge_boundaries.update((change.start, change.end))
    return merge_boundaries


class Annotator:
    """Chooses, among equivalent spans, those that the gold data prefers."""

    scores_single_candidates = False  # only training needs the score of a single candidate

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = weights
        self._shape_logits: dict[Shape, float] = {}

    def compute_probability(self, features: EditFeatures, change: Change) -> float:
        """Return the probability that the gold has an edit with `features`.

        The training script overrides this, and uses `change` to look up the label.
        """
        shape, lexical_features = features
        weight = self._weights.get
        logit = self._shape_logits.get(shape)
        if logit is None:
            logit = self._shape_logits[shape] = sum(weight(f, 0.0) for f in shape.list_features())
        for feature in lexical_features:
            logit += weight(feature, 0.0)
        return 1 / (1 + exp(-logit))

    def find_moves(
        self, pair: SentencePair, changes: list[Change]
    ) -> tuple[list[Move], list[Change]]:
        """Split the `changes` of `pair` into moves and the rest, before merging hides the moves.

        学习在家 → 在家学习 aligns as a deletion and an insertion, and is one move.
        """
        moves, others, index = [], [], 0
        while index < len(changes):
            best, best_probability = None, _MIN_USEFUL_PROBABILITY
            for move in generate_moves(pair, changes, index):
                probability = self.compute_probability(extract_move_features(pair, move), move.span)
                if probability > best_probability:
                    best, best_probability = move, probability
            if best:
                moves.append(best)
                others += best.remaining
            else:
                others.append(changes[index])
            index = (best.last if best else index) + 1
        return moves, others

    def _compute_gain(self, pair: SentencePair, candidate: SpanCandidate) -> float:
        """Return the expected F1 gain of the edits of `candidate`."""
        expected_hits = 0.0
        for part, role in zip(candidate.parts, get_roles(candidate), strict=True):
            features = extract_change_features(pair, part, role)
            expected_hits += self.compute_probability(features, part)
        return expected_hits - len(candidate.parts) * _MIN_USEFUL_PROBABILITY

    def merge_and_split(
        self, pair: SentencePair, changes: list[Change], merge_boundaries: set[int]
    ) -> list[Change]:
        """Choose the best spans for the `changes` of `pair`, crossing no `merge_boundaries`."""
        solutions = [_Solution(0.0, 0, 0, ())]  # solutions[n] is the best for the first n changes
        for last, change in enumerate(changes):
            next_start = changes[last + 1].start if last + 1 < len(changes) else len(pair.source)
            options: list[tuple[int, SpanCandidate]] = []
            for first, merge_gap in _list_merge_starts(changes, last, merge_boundaries):
                merged = change if first == last else changes[first].merge_with(change)
                bounds = SpanBounds(solutions[first].end, next_start)
                if merge_boundaries:
                    bounds = _clip_bounds(bounds, merged, merge_boundaries)
                candidates = generate_candidates(pair, merged, bounds, merge_gap)
                options += [(first, candidate) for candidate in candidates]
            may_merge = last + 1 < len(changes) and next_start - change.end <= _MAX_MERGE_GAP
            needs_scores = len(options) > 1 or may_merge or self.scores_single_candidates
            ranked = []
            for first, candidate in options:
                gain = self._compute_gain(pair, candidate) if needs_scores else 0.0
                gain += solutions[first].gain
                ranked.append((gain, candidate.parts[-1].end, first, candidate.parts))
            solutions.append(_Solution(*max(ranked)))
        chosen: list[Change] = []
        solution = solutions[-1]
        while solution.parts:
            chosen += reversed(solution.parts)
            solution = solutions[solution.first]
        return chosen[::-1]

    def annotate(
        self,
        source: str,
        target: str,
        word_spans: bool = True,
        answer_text: str | None = None,
        alignment_texts: tuple[str, str] | None = None,
    ) -> list[Edit]:
        """Return the edits that turn `source` into `target`, both in simplified script.

        `word_spans` allows spans to be merged, split and widened to words. Two optional texts
        of the same lengths keep the writer's script: answers are read from `answer_text`, and
        `alignment_texts` are aligned instead of `source` and `target`.
        """
        alignment_texts = alignment_texts or (source, target)
        if alignment_texts[0] == alignment_texts[1]:
            return []
        if punctuation := find_punctuation_changes(*alignment_texts):
            return classify_changes([], punctuation, answer_text or target)
        changes = align_texts(*alignment_texts)
        pair = SentencePair(source, target, alignment_texts)
        moves, changes = self.find_moves(pair, changes)
        changes = [part for c in changes for part in split_off_punctuation(source, target, c)]
        if word_spans:
            merge_boundaries = _find_merge_boundaries(pair, moves, changes)
            changes = self.merge_and_split(pair, changes, merge_boundaries)
        return classify_changes(moves, changes, answer_text or target)
