import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cged
from cged.config.vote_settings import format_settings, read_settings
from cged.text.units import TextUnit
from cged.voting.fix_tuning import FixTuner, LabelledFixes, tune_fixes
from cged.voting.gold import DevelopmentSet
from cged.voting.selection import select_edits
from cged.voting.span_tuning import SpanTuner
from cged.voting.tuning import tune
from ensemble.runs import Prediction, Proposal, Run
from ensemble.settings import RunWeights, VoteSettings
from ensemble.vote import vote
from tests.samples import make_edit
from tests.vote_samples import BOOK, TUNED, make_prediction, make_run, make_settings

START = VoteSettings(runs={"good": RunWeights(), "noise": RunWeights()})


def vote_labels(runs, settings):
    return {prediction.id: prediction.edits for prediction in vote(runs, settings)}


def make_noisy_runs(seed):
    """A gold, three runs with independent errors, and one that is only noise."""
    rng = random.Random(seed)
    gold = {str(index): [make_edit(1, 1, "R")] * (index % 2) for index in range(300)}

    def make_noisy_run(name, noise):
        predictions = {}
        for unit_id, edits in gold.items():
            edits = edits if rng.random() > noise else [make_edit(*[rng.randint(2, 4)] * 2, "R")]
            predictions[unit_id] = Prediction(unit_id, chosen=tuple(map(Proposal, edits)))
        return Run(name, predictions)

    noises = {"a": 0.2, "b": 0.2, "c": 0.2, "noise": 1}
    return [make_noisy_run(*item) for item in noises.items()], gold


@pytest.fixture(scope="module")
def development():
    """A calibrated run of replacements, and a run of deletions that are never correct."""
    rng, gold, good, noise = random.Random(0), [], {}, {}
    for unit_id in map(str, range(400)):
        p = rng.random()
        gold.append(TextUnit(unit_id, BOOK, corrected=BOOK.replace("个", "本", rng.random() < p)))
        good[unit_id] = make_prediction(BOOK, {make_edit(4, 5, "S", "一本"): p}, p, (), unit_id)
        noise[unit_id] = make_prediction(
            BOOK, {make_edit(1, 1, "R"): rng.random()}, 0.5, (), unit_id
        )
    return DevelopmentSet([Run("good", good), Run("noise", noise)], gold)


EDITS = st.builds(
    lambda start, extent, kind, answers: make_edit(
        start, start + extent * (kind != "M"), kind, *answers
    ),
    st.integers(1, 6),
    st.integers(0, 3),
    st.sampled_from("RMSW"),
    st.lists(st.sampled_from("甲乙丙丁"), unique=True, max_size=3),
)
PROBABILITIES = st.dictionaries(EDITS, st.sampled_from([0.2, 0.5, 1.0]), max_size=6)


@given(st.lists(PROBABILITIES, min_size=1, max_size=3), st.lists(EDITS, max_size=4))
def test_objective_equals_scorer(by_run, truth):
    runs = [make_run(None, probabilities, name=str(n)) for n, probabilities in enumerate(by_run)]
    settings, gold = make_settings(0.4, answers=2, answer_weight=1), {"1": truth}
    expected = cged.score(vote_labels(runs, settings), gold, "2018").get_measures()
    tuner = SpanTuner(DevelopmentSet(runs, gold))
    assert {name: tuner.make_objective(name)(settings) for name in expected} == pytest.approx(
        expected
    )


@pytest.mark.parametrize("grid", [False, True])
def test_tune_beats_each_run(grid):
    runs, gold = make_noisy_runs(0)
    result = tune(runs[: 4 - grid], gold, "position", grid=grid, fold_count=2)
    best_alone = max(
        cged.score(vote_labels([run], VoteSettings()), gold).position.f1 for run in runs
    )
    assert result.cross_validated > best_alone + 0.05
    labels = vote_labels(runs[: 4 - grid], result.settings)
    assert cged.score(labels, gold).position.f1 == result.measures["position"]


def test_tune_contributions_on_test_set():
    (runs, gold), (test_runs, test_gold) = make_noisy_runs(0), make_noisy_runs(1)
    test = DevelopmentSet(test_runs[1:], test_gold)
    result = tune(runs[1:], gold, "position", fold_count=0, test=test)
    labels = vote_labels(test.runs, result.settings)
    assert result.test_score == cged.score(labels, test_gold).position.f1
    assert result.contributions["noise"].gain == pytest.approx(0, abs=0.01)
    assert all(0 < result.contributions[n].low < result.contributions[n].high for n in "bc")


def test_tune_max_fpr():
    runs, gold = make_noisy_runs(0)
    assert tune(runs[:2], gold, "recall", fold_count=0).measures["fpr"] > 0.02
    assert tune(runs[:2], gold, "recall", 0.02, fold_count=0).measures["fpr"] <= 0.02


def test_tune_max_fpr_uses_gate():
    edits = [make_edit(n, n, "R") for n in (1, 2, 3)]
    faulty = make_prediction(None, dict(zip(edits, (0.9, 0.25, 0.25), strict=True)), 0.9)
    run = Run("a", {"faulty": faulty, "correct": make_prediction(None, {edits[0]: 0.3}, 0.1)})
    result = tune([run], {"faulty": edits, "correct": []}, "position", 0, fold_count=0)
    assert result.measures["position"] == 1


def test_tune_gate_runs(development):
    result = tune(
        development.runs, development.gold, fold_count=0, fixes=False, gate_runs=["noise"]
    )
    assert [run.gate_weight for run in result.settings.runs.values()] == [0, 1]


def test_tune_start_is_kept_without_evidence():
    start = make_settings(0.33, gate=0.21, runs={"a": RunWeights()})
    edit = make_edit(1, 1, "R")
    result = tune([make_run(None, {edit: 0.9})], {"1": [edit]}, start=start)
    assert (result.settings.thresholds, result.settings.gate) == (start.thresholds, start.gate)


@pytest.mark.parametrize("objective", ["com", "f05"])
def test_tune_settings_round_trip(development, objective, write):
    result = tune(development.runs, development.gold, objective, fold_count=2)
    assert result.settings.fix
    assert bool(result.settings.char) == (objective == "com")
    assert result.contributions["good"].low > 0
    assert (
        read_settings(write("v.toml", "\n".join(format_settings(result.settings))))
        == result.settings
    )


def summarize_fixes(development, settings):
    """The applied fixes' mean probability and precision, and the overcorrection rate."""
    pairs = list(
        zip(development.gold, select_edits(development.runs, settings, "fix"), strict=True)
    )
    fixes = [(part, unit.corrected != BOOK) for unit, p in pairs for part in p.chosen]
    assert {part.edit.type for part, _ in fixes} == {"S"}
    changed = [bool(p.chosen) for unit, p in pairs if unit.corrected == BOOK]
    probability = sum(part.fix_probability for part, _ in fixes) / len(fixes)
    return probability, sum(hit for _, hit in fixes) / len(fixes), sum(changed) / len(changed)


def test_tune_fixes_calibration_and_limit(development):
    probability, precision, rate = summarize_fixes(development, tune_fixes(START, [development]))
    assert probability == pytest.approx(precision, abs=0.04)
    limited = tune_fixes(START, [replace(development, max_overcorrection_rate=0.03)])
    assert summarize_fixes(development, limited)[2] <= 0.03 < rate


def test_fit_external_trusts_good_run(development):
    good, noise = development.runs
    settings = VoteSettings(runs={"noise": RunWeights()})
    fixes = LabelledFixes(replace(development, runs=[noise], external_runs=[good]), settings)
    tuner = FixTuner([fixes])
    settings = tuner.fit_external(tuner.fit(settings))
    assert fixes.evaluate(fixes.correct_texts(settings)).get_scores().f05 > 0.6


def list_correct_fixes(text, probabilities, *corrections):
    gold = [TextUnit("1", text, references=corrections)]
    fixes = LabelledFixes(DevelopmentSet([make_run(text, probabilities)], gold), TUNED)
    return [f.edits for f, ok in zip(fixes.scorer.fixes.fixes, fixes.is_correct, strict=True) if ok]


def test_labels_reject_half_a_fix():
    parts = make_edit(5, 5, "M", "跟"), make_edit(5, 10, "W", "我的朋友见面")
    probabilities = dict.fromkeys(parts, 0.8)
    assert list_correct_fixes(
        "明天我要见面我的朋友。", probabilities, "明天我要跟我的朋友见面。"
    ) == [parts]


def test_labels_follow_one_reference():
    swap = make_edit(6, 7, "S", "但是")
    probabilities, references = (
        {make_edit(1, 2, "R"): 0.4, swap: 0.5},
        ("很累，所以开心。", "虽然很累，但是开心。"),
    )
    assert list_correct_fixes("虽然很累，所以开心。", probabilities, *references) == [(swap,)]
