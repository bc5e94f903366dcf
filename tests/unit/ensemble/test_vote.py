from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate.edits import apply_edits
from cged.errors import InputError
from ensemble.candidates import find_touching_pairs, resolve_conflicts
from ensemble.changes import compute_change, minimize_span
from ensemble.logistic import fit_logistic
from ensemble.runs import Alternative, Prediction, Proposal, Rewrite, Run, concatenate_proposals
from ensemble.settings import RunWeights
from ensemble.vote import vote
from tests.samples import make_edit
from tests.vote_samples import make_run, make_settings

TEXT = "可是，在大阪不出梅雨。"


def vote_edits(runs, settings):
    return vote(runs, settings)[0].edits


def test_vote_paper_example():
    edits = [make_edit(7, 8, "S", "没有")] * 4 + [make_edit(7, 8, "S")] * 3
    edits += [make_edit(11, 11, "M", "季")] * 3 + [make_edit(11, 11, "M", "季节")] * 2
    edits += [make_edit(4, 4, "R")] * 3 + [make_edit(7, 7, "M"), make_edit(8, 8, "S")]
    runs = [make_run(TEXT, {edit: 1.0}, name=str(index)) for index, edit in enumerate(edits)]
    assert vote_edits(runs, make_settings(7)) == [make_edit(7, 8, "S", "没有")]
    assert vote_edits(runs, make_settings(5))[1] == make_edit(11, 11, "M", "季", "季节")
    assert vote_edits(runs, make_settings(8)) == []


def test_vote_overlapping_spans():
    first, second = make_edit(1, 2, "S"), make_edit(2, 3, "R")
    third, move = make_edit(3, 4, "S"), make_edit(1, 5, "W")
    run = make_run(None, {first: 0.9, second: 0.8, third: 0.7, move: 0.6})
    assert vote_edits([run], make_settings(0.5)) == [first, move, third]


@pytest.mark.parametrize(
    ("answer_threshold", "answer_weight", "expected"),
    [(0, 0, (8, 8, "S")), (0.2, 1, (7, 8, "S", "没有")), (0.38, 1, (8, 8, "S"))],
)
def test_vote_answer_weight(answer_threshold, answer_weight, expected):
    answered, move = make_edit(7, 8, "S", "没有"), make_edit(1, 2, "W", "是可")
    run = make_run(TEXT, {answered: 0.4, make_edit(8, 8, "S"): 0.5, move: 0.4})
    settings = make_settings(0.45, answer_threshold=answer_threshold, answer_weight=answer_weight)
    assert vote_edits([run], settings) == [make_edit(*expected)]


@pytest.mark.parametrize(
    ("error_probability", "threshold", "fields", "edit_count"),
    [
        (0.2, 0.3, {"gate": 0.5}, 0),
        (0.6, 0.3, {"gate": 0.5}, 1),
        (0.6, 0.9, {"insist": 0.7}, 0),
        (0.8, 0.9, {"insist": 0.7}, 1),
    ],
)
def test_vote_gate_and_insist(error_probability, threshold, fields, edit_count):
    tagger = make_run(TEXT, {make_edit(4, 4, "R"): 0.4}, name="tagger")
    classifier = make_run(TEXT, {}, error_probability, name="classifier")
    weights = {"tagger": RunWeights(1, 0), "classifier": RunWeights(0, 1)}
    settings = make_settings(threshold, runs=weights, **fields)
    assert len(vote_edits([tagger, classifier], settings)) == edit_count


def test_vote_nbest():
    rewrites = (Rewrite("", 0.6), Rewrite("", 0.4, (make_edit(4, 4, "R"),)))
    run = Run("nmt", {"1": Prediction("1", rewrites=rewrites)})
    assert vote_edits([run], make_settings(0.3, nbest=1)) == []
    assert vote_edits([run], make_settings(0.3, nbest=8)) == [make_edit(4, 4, "R")]


def test_vote_mismatched_runs():
    run = make_run(TEXT, {})
    with pytest.raises(InputError, match="text of 1 differs"):
        vote([run, make_run("好", {}, name="b")], make_settings(1))
    with pytest.raises(InputError, match="differ in the id"):
        vote([run, Run("b", {"2": Prediction("2")})], make_settings(1))
    with pytest.raises(InputError, match="also need the runs b"):
        vote([run], make_settings(1, runs={"a": RunWeights(), "b": RunWeights()}))


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 4), st.integers(0, 3)), max_size=8))
def test_resolve_conflicts_matches_greedy_loop(rows):
    bounds = np.array([(start, start + length) for start, length, _ in rows], int).reshape(-1, 2)
    priority = np.array([row[2] for row in rows])
    near = {
        (a, b)
        for a, b in combinations(range(len(rows)), 2)
        if max(bounds[[a, b], 0]) - min(bounds[[a, b], 1]) <= 0
    }
    pairs = find_touching_pairs(bounds)
    assert set(map(tuple, pairs.T.tolist())) == near
    expected = []
    for row in sorted(range(len(rows)), key=lambda row: -priority[row]):
        if all((min(row, kept), max(row, kept)) not in near for kept in expected):
            expected.append(row)
    is_accepted = resolve_conflicts(np.ones(len(rows), bool), priority, pairs)
    assert np.flatnonzero(is_accepted).tolist() == sorted(expected)


EDITS = st.builds(
    lambda start, extent, kind, answer: make_edit(
        start, start + extent * (kind != "M"), kind, *[answer] * (kind != "R")
    ),
    st.integers(1, 8),
    st.integers(0, 2),
    st.sampled_from("RMSW"),
    st.text("了一好，", min_size=1, max_size=2),
)


@given(EDITS, EDITS)
def test_compute_change_identifies_result(first, second):
    text = "了了一个，书了。好好的"
    is_same_text = apply_edits(text, [first]) == apply_edits(text, [second])
    assert (compute_change(text, [first]) == compute_change(text, [second])) == is_same_text
    assert apply_edits(text, [minimize_span(text, first)]) == apply_edits(text, [first])


def test_fit_logistic_known_coefficients():
    rng = np.random.default_rng(0)
    features = np.column_stack([rng.normal(size=(20_000, 2)), np.ones(20_000)])
    labels = rng.random(20_000) < 1 / (1 + np.exp(-features @ [2, 0.5, -1]))
    assert fit_logistic(features, labels, (1, 0, 0)) == pytest.approx([2, 0.5, -1], abs=0.1)


def test_concatenate_proposals_distinct_fix_ids():
    part = Proposal(make_edit(1, 1, "R"), fix_id=0)
    assert [p.fix_id for p in concatenate_proposals([[part, part], [part]])] == [0, 0, 1]


def test_map_edits_drops_unmapped_alternative():
    near, far = (Alternative((make_edit(n, n, "R"),), 0.2) for n in (2, 9))
    proposal = Proposal(make_edit(1, 1, "R"), alternatives=(near, far))
    mapped = proposal.map_edits(lambda edit: edit.shift(1) if edit.start < 5 else None)
    assert mapped.edit == make_edit(2, 2, "R")
    assert mapped.alternatives == (Alternative((make_edit(3, 3, "R"),), 0.2),)
