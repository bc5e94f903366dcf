import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cged
from annotate.edits import Edit, M, S
from cged.text.units import TextUnit
from cged.training import finetune as finetuning
from cged.training import replay
from tests.samples import PAIRS

# A kind of error that the tiny tagger has not met: 学校 is to become 家.
OWN = [
    (f"{who}{verb}学校。", f"{who}{verb}家。")
    for who in "我他她"
    for verb in ("在", "喜欢", "很喜欢", "今天在", "很喜欢在", "买了")
]
QUICKER = ["stages.0.learning_rate=3e-3", "stages.0.epochs=80", "stages.0.data.3.repeat=0.1"]


@pytest.fixture
def tiny_everyday(write, monkeypatch):
    """What the tiny tagger knows stands in for our everyday sentences."""
    rows = write("everyday.tsv", "".join(f"other\t{a}\t{b}\n" for a, b in PAIRS))
    monkeypatch.setattr(replay, "TRAINING_PATH", rows)
    monkeypatch.setattr(
        replay, "ESSAYS_PATH", write("essays.txt", "".join(f"{a}\n" for a, _ in PAIRS))
    )
    monkeypatch.setattr(finetuning, "DEVELOPMENT_PATH", rows)


@pytest.mark.slow
def test_finetune_learns_without_forgetting(tiny_model, tiny_everyday, tmp_path):
    start, directory = tiny_model("position"), tmp_path / "mine"
    result = cged.finetune(OWN, directory, start_from=start, overrides=QUICKER)
    assert (result.trained_on, result.held_out) == (14, 4)
    assert (result.before["own"].fixed, result.after["own"].fixed) == (0, 1)
    assert result.after["everyday"] == result.before["everyday"] == (1, 0, 1)
    moved = directory.rename(tmp_path / "shared")
    diagnoses = cged.load(model=moved).diagnose([OWN[0][0], PAIRS[0][0]])
    assert [diagnosis.corrected for diagnosis in diagnoses] == [OWN[0][1], PAIRS[0][1]]
    names = {path.name for path in moved.iterdir()}
    assert names == {"model.json", "vocabulary.json", "weights.safetensors", "graphs.zip", "logs"}
    assert str(tmp_path) not in json.dumps(json.loads((moved / "model.json").read_bytes()))


@pytest.mark.slow
def test_command_prints_scores(cli, tiny_model, tiny_everyday, write, tmp_path):
    pairs = write("pairs.csv", "原句,修改后\n" + "".join(f"{a},{b}\n" for a, b in OWN))
    options = "--start-from", tiny_model("position"), "--set", "stages.0.epochs=1"
    lines = cli("finetune", pairs, "-o", tmp_path / "mine", *options).lines
    assert lines[0] == "Trained on 14 pairs; 4 more were held out."
    assert lines[4].split() == ["everyday", "errors,", "before", "1.00", "0.00", "1.00"]
    assert "not an empty directory" in cli("finetune", pairs, "-o", tmp_path / "mine", code=2).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "我很好好。\t我很好。\n" * 20,
            "10 or more different sentences with an error; there are 1",
        ),
        ("我很好好。\t我很好。\n他不有书。\t\n", "pairs.tsv:2: no corrected sentence"),
    ],
)
def test_invalid_pairs_are_refused(cli, write, tmp_path, text, message):
    assert message in cli("finetune", write("pairs.tsv", text), "-o", tmp_path / "m", code=2).err
    assert not (tmp_path / "m").exists()


@given(st.lists(st.tuples(st.integers(0, 14), st.sampled_from("甲乙丙")), max_size=30))
def test_split_held_out_is_disjoint(repeats):
    units = [
        TextUnit("1", f"{wrong}{number}", (Edit(1, 1, S, ("对",)),))
        for number, wrong in [*((number, "错") for number in range(15)), *repeats]
    ]
    training, held_out = finetuning.split_held_out(units)
    assert len({unit.target for unit in held_out}) == 3
    assert {unit.target for unit in training}.isdisjoint(unit.target for unit in held_out)
    assert {unit.text for unit in training + held_out} == {unit.text for unit in units}


def test_find_changed_words():
    style = TextUnit("1", "但是他的的书", (Edit(1, 2, S, ("然而",)), Edit(5, 5, S, ("那本",))))
    gap = TextUnit("2", "我的书包", (Edit(4, 4, M, ("和",)),))
    assert replay.find_changed_words([style, style, gap, gap]) == ["但是", "书包"]
