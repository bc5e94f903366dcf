"""Models, runs and vote settings in format version 2, as release 0.2.0 wrote them."""

import json

import pytest

import cged
from cged.models.model import load_model
from cged.text.units import TextUnit
from tests.samples import PAIRS, ROOT, make_edit

STORED = ROOT / "tests/stored/v2"
MODELS = ("tagger", "correction", "nmt")
SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))


def read_probabilities(lines):
    """The probability of each unit's error, of each of its edits and of each replacement."""
    probabilities = {}
    for record in map(json.loads, lines):
        probabilities[record["id"]] = record["faulty"]
        for edit in record["edits"] + record.get("candidates", []):
            key = record["id"], edit["start"], edit["end"], edit["type"]
            probabilities[key] = edit["probability"]
            answers = zip(edit["answers"], edit.get("answer_probabilities", []), strict=True)
            probabilities |= {(*key, answer): probability for answer, probability in answers}
    return probabilities


@pytest.mark.parametrize("name", MODELS)
def test_predict_matches_stored_run(name, cli, write):
    output = cli("predict", STORED / name, write("a.txt", "\n".join(SOURCES)), "--exact")
    expected = read_probabilities((STORED / f"{name}.jsonl").read_text("utf-8").splitlines())
    assert len(expected) > len(SOURCES)
    assert read_probabilities(output.lines) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", [*MODELS, "tagger-int8"])
@pytest.mark.parametrize("exact", [False, True])
def test_load_stored_model(name, exact):
    diagnoses = cged.load(model=STORED / name, exact=exact).diagnose(SOURCES)
    assert [diagnosis.corrected for diagnosis in diagnoses] == TARGETS


@pytest.mark.parametrize(("exact", "tolerance"), [(True, 1e-4), (False, 0.02)])
def test_character_tagger_matches_stored_output(exact, tolerance):
    expected = json.loads((STORED / "character-tagger.json").read_bytes())
    units = [TextUnit(text, text) for text in expected]
    for prediction in load_model(STORED / "character-tagger", exact).propose(units):
        candidates = expected[prediction.text]["candidates"]
        assert {c.edit: c.probability for c in prediction.candidates} == pytest.approx(
            {make_edit(*span, *answers): p for *span, answers, p in candidates}, abs=tolerance
        )


def test_load_stored_vote():
    diagnoses = cged.load(STORED / "vote.toml").diagnose(SOURCES, others=[TARGETS])
    assert [diagnosis.corrected for diagnosis in diagnoses] == TARGETS


def test_vote_matches_stored_submission(cli):
    runs = (STORED / f"{name}.jsonl" for name in MODELS)
    output = cli("vote", STORED / "vote.toml", *runs, "--format", "cged")
    assert output.out == (STORED / "submission.txt").read_text("utf-8")


@pytest.mark.slow
def test_load_stored_vote_of_bundled_models():
    (diagnosis,) = cged.load(STORED / "bundled-vote.toml").diagnose("我昨天买了一个书。")
    assert diagnosis.corrected == "我昨天买了一本书。"
