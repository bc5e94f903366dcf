"""Beam search and the edit lattice, against exhaustive search."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotate.edits import R, apply_edits
from cged.models.layers.search import beam_search
from cged.models.nmt.edit_lattice import EditLattice, Replacement
from cged.models.nmt.edit_sequence import (
    FIRST_SLOT,
    MAX_EXTENT_LENGTH,
    SLOT_COUNT,
    SLOT_TYPES,
    get_next_cursor,
)
from tests.samples import make_edit

END, SYMBOL_COUNT, MAX_LENGTH = 0, 3, 3
SEEDS = st.integers(0, 10_000)


def sample_distribution(seed, prefix):
    return np.random.default_rng([seed, len(prefix), *prefix]).dirichlet(np.ones(SYMBOL_COUNT))


def run_search(seeds, beams, **options):
    def step(active):
        probabilities = [sample_distribution(int(h.state), h.symbols) for h in active]
        return np.array(probabilities), np.array([h.state for h in active])

    results = beam_search(
        step, np.array(seeds), end=END, beams=beams, max_length=MAX_LENGTH, **options
    )
    return [{h.symbols: h.probability for h in hypotheses} for hypotheses in results]


@given(SEEDS)
def test_beam_search_width_one_is_greedy(seed):
    greedy = ()
    while len(greedy) <= MAX_LENGTH and (best := sample_distribution(seed, greedy).argmax()) != END:
        greedy += (best,)
    assert list(run_search([seed], beams=1)[0]) == ([greedy] if len(greedy) <= MAX_LENGTH else [])


@settings(max_examples=40)
@given(SEEDS, st.sampled_from([0, 0.05]))
def test_beam_search_matches_exhaustive(seed, floor):
    probabilities = {
        symbols: np.prod(
            [sample_distribution(seed, symbols[:i])[s] for i, s in enumerate((*symbols, END))]
        )
        for length in range(MAX_LENGTH + 1)
        for symbols in product(range(1, SYMBOL_COUNT), repeat=length)
    }
    expected = {symbols: p for symbols, p in probabilities.items() if p > floor}
    (result,) = run_search([seed], beams=40, floors=[floor])
    assert list(result) == sorted(expected, key=expected.get, reverse=True)
    assert result == pytest.approx(expected)


@settings(max_examples=40)
@given(st.lists(SEEDS, min_size=2, max_size=4))
def test_beam_search_independent_of_batch(seeds):
    assert run_search(seeds, beams=2) == [run_search([seed], beams=2)[0] for seed in seeds]


@settings(max_examples=30)
@given(SEEDS)
def test_edit_lattice_matches_exhaustive(seed):
    """Exact when hazards depend on the last edit alone, and no edit is below the threshold."""
    text, rng = "我在家", np.random.default_rng(seed)
    removals = [make_edit(start, end, "R") for start in (1, 2, 3) for end in range(start, 4)]
    extents = np.zeros((5, SLOT_COUNT, MAX_EXTENT_LENGTH))
    hazards = {last_edit: np.zeros((5, SLOT_COUNT)) for last_edit in (None, *removals)}
    for start in (1, 2, 3):
        extents[start, SLOT_TYPES.index(R), : 4 - start] = 1 / (4 - start)
        for table in hazards.values():
            table[start, SLOT_TYPES.index(R)] = rng.uniform(0.3, 0.6)

    def list_sequences(last_edit, cursor):
        survival = 1.0
        for start in range(cursor // SLOT_COUNT, 4):
            hazard = hazards[last_edit][start].sum()
            for edit in (removal for removal in removals if removal.start == start):
                for rest, probability in list_sequences(edit, get_next_cursor(edit)):
                    yield (edit, *rest), survival * hazard / (4 - start) * probability
            survival *= 1 - hazard
        yield (), survival

    lattice = EditLattice(text, extents, np.zeros(1), hazards[None])
    while branches := lattice.find_next_branches():
        for branch in branches:
            (path,) = lattice.start_paths(branch, [Replacement("", 1.0, np.zeros(1))])
            lattice.set_hazards(path, hazards[branch.edit])
    rewrites, expected = lattice.list_rewrites(50), dict(list_sequences(None, FIRST_SLOT))
    marginals = {r: sum(p for edits, p in expected.items() if r in edits) for r in removals}
    assert {p.edit: p.probability for p in lattice.list_proposals()} == pytest.approx(marginals)
    assert {r.edits: r.probability for r in rewrites} == pytest.approx(expected)
    assert all(r.text == apply_edits(text, r.edits) for r in rewrites)
