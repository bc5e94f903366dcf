"""Errors by patterns counted in real learner text.

A pattern is a context in correct text, with the rate at which learners erred in it, and how:

    S 了解        {"理解": 0.02}   they wrote 理解 for 了解
    M v 了 m      {"": 0.05}       they left out 了 between a verb and a numeral
    R 很 a        {"是": 0.001}    they put 是 between 很 and an adjective
    W 在 n v      {"2": 0.01}      they moved the first two words behind the rest

The commonest words stand for themselves, and the others for their part of speech.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from random import Random

from annotate.edits import M, R, S, W, are_overlapping, find_pivot
from annotate.segment import is_han
from cged.synth.corruption import Corruption, Token, tag_tokens
from cged.text.units import TextUnit

Rates = dict[str, dict[str, float]]
LEXICALIZED_WORD_COUNT = 150  # how many of the commonest words stand for themselves
_MAX_MOVED_WORD_COUNT = 5
_MIN_COUNT = 2
_PRIOR_CONTEXT_COUNT = 20  # so that two errors in three contexts do not make a rate of two thirds
_CHARACTERS_PER_ERROR = 22


def _find_contexts(
    tokens: Sequence[Token], common: Collection[str]
) -> Iterator[tuple[str, int, int]]:
    """Each pattern that the words could show, with the slice of words that it is about."""
    symbols = [token.word if token.word in common else token.tag[0] for token in tokens]
    before, after = ["x", *symbols], [*symbols[1:], "x"]
    for index, token in enumerate(tokens):
        yield f"S {token.word}", index, index + 1
        yield f"M {before[index]} {token.word} {after[index]}", index, index + 1
        yield f"R {before[index]} {symbols[index]}", index, index
        for end in range(index + 2, min(index + _MAX_MOVED_WORD_COUNT, len(tokens)) + 1):
            yield f"W {' '.join(symbols[index:end])}", index, end


def _locate_errors(unit: TextUnit, tokens: Sequence[Token]) -> dict[tuple[str, int, int], str]:
    """What the learner wrote, by type and by the slice of the target's words."""
    word_at = {token.start: index for index, token in enumerate(tokens)}
    errors, growth = {}, 0
    for edit in sorted(unit.edits or (), key=lambda edit: edit.bounds):
        wrong, right = edit.get_source_text(unit.text), edit.replacement or ""
        start = edit.bounds[0] + growth
        growth += len(right) - len(wrong)
        first, last = word_at.get(start), word_at.get(start + len(right))
        if first is None or last is None or not is_han(wrong + right):
            continue
        if edit.type is not W:
            errors[edit.type.value, first, last] = wrong
        elif (moved := find_pivot(right, wrong)) and start + moved in word_at:
            errors[W.value, first, last] = str(word_at[start + moved] - first)
    return errors


def count_patterns(units: Iterable[TextUnit], common: Collection[str]) -> Rates:
    context_counts: Counter[str] = Counter()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for unit in units:
        edits = unit.edits or ()
        if not unit.has_replacements or any(
            a is not b and are_overlapping(a, b) for a in edits for b in edits
        ):
            continue
        tokens = tag_tokens(unit.target)
        errors = _locate_errors(unit, tokens)
        for pattern, first, last in _find_contexts(tokens, common):
            context_counts[pattern] += 1
            if (wrong := errors.get((pattern[0], first, last))) is not None:
                counts[pattern][wrong] += 1
    rates: Rates = defaultdict(dict)
    for pattern, written in sorted(counts.items()):
        for wrong, count in written.items():
            if count >= _MIN_COUNT:
                rates[pattern][wrong] = round(
                    count / (context_counts[pattern] + _PRIOR_CONTEXT_COUNT), 5
                )
    return dict(rates)


class PatternCorrupter:
    def __init__(self, rates: Rates, vocabulary: Sequence[str]) -> None:
        self._rates, self._common = rates, frozenset(vocabulary[:LEXICALIZED_WORD_COUNT])

    def __call__(self, text: str, rng: Random) -> list[Corruption]:
        tokens, corruptions, weights = tag_tokens(text), [], []
        for pattern, first, last in _find_contexts(tokens, self._common):
            for wrong, rate in self._rates.get(pattern, {}).items():
                start = tokens[first].start
                end = start if pattern[0] == R else tokens[last - 1].end
                if pattern[0] not in (S, M, R):
                    pivot = tokens[first + int(wrong)].start
                    wrong = text[pivot:end] + text[start:pivot]
                corruptions.append(Corruption(start, end, wrong))
                weights.append(rate)
        count = max(1, int(len(text) / _CHARACTERS_PER_ERROR + rng.random()))
        return rng.choices(corruptions, weights, k=count) if corruptions else []
