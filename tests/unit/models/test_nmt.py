"""Both NMT networks, tiny and seeded."""

import json
from collections import defaultdict

import pytest
import torch

from annotate.edits import apply_edits
from cged.models.loading import load_network
from cged.models.model import load_model
from cged.models.nmt.symbols import END
from cged.models.store.directory import ModelDirectory
from cged.text.units import TextUnit
from cged.training.loop import train
from cged.training.recipes import read_recipe
from ensemble.changes import is_punctuation_edit
from tests.samples import PAIRS, ROOT

pytestmark = pytest.mark.slow
STORED = ROOT / "tests/stored/v1"
# Sentences with two fixes each. Half of one and half of the other is no fix.
ALTERNATIVE_FIXES = {
    "这本书我买。": {"这本书是我买的。", "这本书我买了。"},
    "他是在家学习。": {"他在家学习。", "他是在家学习的。"},
}
LONG_ANSWER = ("她很喜欢。", "她很喜欢在学校学习。")
UNITS = [TextUnit(text, text) for text, _ in PAIRS]


@pytest.fixture(scope="module")
def edit_decoder(tiny_settings, tmp_path_factory):
    directory = tmp_path_factory.mktemp("edits")
    alternatives = [
        (text, fixed) for text, fixes in ALTERNATIVE_FIXES.items() for fixed in sorted(fixes)
    ]
    pairs = [*PAIRS, *alternatives, LONG_ANSWER]
    lines = "\n".join(json.dumps({"text": text, "corrected": fixed}) for text, fixed in pairs)
    for name in ("hsk", "dev"):
        (directory / f"{name}.jsonl").write_text(lines, "utf-8")
    settings = tiny_settings(directory / "model", f"data_dir={directory}")
    return train(read_recipe("tiny/nmt-edits", settings))


@pytest.fixture(params=["edits", "characters"])
def nmt_model(request):
    return request.getfixturevalue("edit_decoder") if request.param == "edits" else STORED / "nmt"


def predict_rewrites(directory, units, **options):
    predictions = load_model(directory, **options).predict(units)
    return [{r.text: r.probability for r in prediction.rewrites} for prediction in predictions]


def test_edit_decoder_fits_samples(edit_decoder):
    pairs = [*PAIRS, LONG_ANSWER]
    predicted = predict_rewrites(
        edit_decoder, [TextUnit(text, text) for text, _ in pairs], exact=True
    )
    assert [max(options, key=options.get) for options in predicted] == [fixed for _, fixed in pairs]


@pytest.mark.parametrize("text", ALTERNATIVE_FIXES)
def test_edits_depend_on_history(edit_decoder, text):
    """A tagger, which chooses each edit alone, could give the two right fixes only half."""
    (predicted,) = predict_rewrites(edit_decoder, [TextUnit("1", text)], exact=True)
    assert min(predicted[fixed] for fixed in ALTERNATIVE_FIXES[text]) > 0.3
    assert sum(predicted[fixed] for fixed in ALTERNATIVE_FIXES[text]) > 0.9


def test_onnx_matches_pytorch(nmt_model):
    exact = predict_rewrites(nmt_model, UNITS, exact=True)
    for actual, expected in zip(predict_rewrites(nmt_model, UNITS), exact, strict=True):
        assert actual == pytest.approx(expected, abs=0.01)


def test_rewrites_ignore_batch(nmt_model):
    together = predict_rewrites(nmt_model, UNITS, exact=True)
    assert predict_rewrites(nmt_model, UNITS[2:3], exact=True) == [
        pytest.approx(together[2], abs=1e-4)
    ]


def test_non_chinese_text_is_kept(nmt_model):
    (predicted,) = predict_rewrites(
        nmt_model, [TextUnit("1", "iPhone 15😀 我买了一个书。𠮷")], exact=True
    )
    assert predicted
    assert all(text.startswith("iPhone 15😀") and "𠮷" in text for text in predicted)


def test_version_1_transformer_rewrites():
    """0.1.0 dropped a rewrite's punctuation edits, so they are dropped here too."""
    stored = json.loads((STORED / "nmt.json").read_bytes())
    model = load_model(STORED / "nmt", exact=True)
    for text, expected in stored.items():
        predicted = defaultdict(float)
        for rewrite in model.predict([TextUnit("1", text)])[0].rewrites:
            kept = [edit for edit in rewrite.edits if not is_punctuation_edit(text, edit)]
            predicted[apply_edits(text, kept)] += rewrite.probability
        assert predicted == pytest.approx(expected, abs=1e-4)


def test_one_beam_is_greedy():
    """The search goes step by step, with the past kept. This reads the whole rewrite at once."""
    network = load_network(ModelDirectory(STORED / "nmt"))
    head = network.heads["nmt"]
    predicted = predict_rewrites(STORED / "nmt", UNITS, exact=True, changes={"beams": 1})
    for unit, (rewrite,) in zip(UNITS, predicted, strict=True):
        source, written = (torch.tensor(head.alphabet.encode([t])) for t in (unit.text, rewrite))
        states = network.encode(*map(torch.tensor, network.vocabulary.encode([unit.text])))
        encoded = head.encode_source(source, **states)
        scores, _ = head.transformer.decode(
            written[:, :-1], encoded["past"], source, encoded["memories"], fused=True
        )
        assert scores[0].argmax(-1).tolist() == [*written[0, 1:-1].tolist(), END]
