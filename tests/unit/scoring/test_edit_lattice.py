from functools import cache
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from cged.scoring.edit_lattice import EditLattice


def count_edits(source, hypothesis, reference):
    """(hits, false alarms). Each character is a token."""
    reference = [(start, end, list(map(tuple, texts))) for start, end, *texts in reference]
    edits = EditLattice(tuple(source), tuple(hypothesis)).find_best_edits(reference)
    hit_count = sum(edit.reference_index is not None for edit in edits)
    return hit_count, len(edits) - hit_count


def count_edits_exhaustively(source, hypothesis, reference):
    """The definition: every way to cut every lattice path into phrases."""

    def find_successors(i, j):
        for (down, right), cost in product([(1, 1), (1, 0), (0, 1)], [1, 2]):
            k, m = i + down, j + right
            cuts = [(source[:i], hypothesis[:j]), (source[i:k], hypothesis[j:m])]
            cuts += [(source[k:], hypothesis[m:]), (source, hypothesis)]
            *parts, total = (Levenshtein.distance(*cut, weights=(1, 1, cost)) for cut in cuts)
            if k <= len(source) and m <= len(hypothesis) and sum(parts) == total:
                yield k, m, down == right and source[i] == hypothesis[j]

    @cache
    def find_phrases(i, j, allowance):
        phrases = set()
        for k, m, is_unchanged in find_successors(i, j):
            if is_unchanged <= allowance:
                longer = find_phrases(k, m, allowance - is_unchanged)
                phrases |= {(k, m, 1), *((a, b, steps + 1) for a, b, steps in longer)}
        return phrases

    @cache
    def search(i, j, next_index):
        costs = []
        for k, m, steps in find_phrases(i, j, 2):
            is_edit = source[i:k] != hypothesis[j:m]
            hits, rest, false_alarms = search(k, m, next_index)
            costs.append((hits, rest + steps, false_alarms + is_edit))
            for index in range(next_index, len(reference)):
                if is_edit and reference[index] == (i, k, hypothesis[j:m]):
                    hits, rest, false_alarms = search(k, m, index + 1)
                    costs.append((hits - 1, rest + steps, false_alarms))
        return min(costs, default=(0, 0, 0))

    hits, _, false_alarms = search(0, 0, 0)
    return -hits, false_alarms


@pytest.mark.parametrize(
    ("source", "hypothesis", "reference", "expected"),
    [
        ("abc", "abc", [(1, 2, "x")], (0, 0)),
        ("abc", "axbc", [(1, 2, "xb")], (1, 0)),  # an insertion matches a wider phrase
        ("abcd", "acbd", [(1, 3, "cb")], (1, 0)),
        ("abc", "axc", [(1, 2, "y", "x")], (1, 0)),  # the second alternative
        ("abcd", "xbcy", [], (0, 1)),  # two unchanged tokens lie inside one edit
        ("abcde", "xbcdy", [], (0, 2)),
        ("abcde", "bcdea", [(0, 5, "bcdea")], (0, 2)),  # the move spans four unchanged tokens
        ("ab", "axxb", [(1, 1, "x")], (1, 1)),  # a reference edit matches once
        ("ab", "", [(0, 1, "")], (1, 1)),
        ("", "ab", [], (0, 1)),
    ],
)
def test_find_best_edits(source, hypothesis, reference, expected):
    assert count_edits(source, hypothesis, reference) == expected


texts = st.text("abc", max_size=6)
reference_edits = st.tuples(st.integers(0, 4), st.integers(0, 2), st.text("abc", max_size=2))


@given(texts, texts, st.lists(reference_edits, max_size=6))
def test_find_best_edits_equals_exhaustive_search(source, hypothesis, edits):
    reference = sorted((start, start + length, text) for start, length, text in edits)
    expected = count_edits_exhaustively(source, hypothesis, reference)
    assert count_edits(source, hypothesis, reference) == expected


@pytest.mark.parametrize("repeat_count", [500, 30_000])
def test_lattice_is_pruned_for_looping_hypothesis(repeat_count):
    source = "abcdefghijklmnopqrst" * 5
    hypothesis = "X" + source[1:] + "rst" * repeat_count
    assert EditLattice(tuple(source), tuple(hypothesis)).is_pruned
    assert count_edits(source, hypothesis, [(0, 1, "X")])[0] == 1


@given(st.text("abcd", min_size=30, max_size=40), st.text("cdef", min_size=1, max_size=4))
@settings(max_examples=25)
def test_pruned_lattice_gives_valid_edits(source, phrase):
    hypothesis = source[:10] + phrase * 80 + source[15:] + phrase * 40
    text, offset = "", 0
    for start, end, _ in EditLattice(tuple(source), tuple(hypothesis)).find_best_edits([]):
        text, offset = text + source[offset : start[0]] + hypothesis[start[1] : end[1]], end[0]
    assert text + source[offset:] == hypothesis
