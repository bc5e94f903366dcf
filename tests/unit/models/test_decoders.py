"""The NumPy decoders, on fake model outputs."""

import subprocess
import sys

import numpy as np
import pytest

from cged.models.correction.average import AveragedEngine
from cged.models.correction.edit_decode import decode_edit_tags, find_likely_spans
from cged.models.correction.edit_labels import Action
from cged.models.layers.engine import Engine
from cged.text.vocabulary import Vocabulary


class InsertingEngine(Engine):
    """Inserts `character` after the second character of each text, with probability 0.9."""

    vocabulary, batch_tokens = Vocabulary({}, " ，的", 1, 2, 3, 0), 512

    def __init__(self, character):
        self.config, self.index = {}, self.vocabulary.answers.index(character)

    def run(self, method, **inputs):
        if method == "encode":
            return {"states": np.zeros((*inputs["ids"].shape, 1))}
        if method == "predict_next_character":
            has_prefix = inputs["codes"][:, 1] > 0
            return {"characters": np.eye(3)[np.where(has_prefix, 0, self.index)]}
        actions, appends = np.zeros((1, 5, len(Action))), np.zeros((1, 5))
        actions[..., Action.KEEP], appends[:, 2] = 1, 0.9
        return {"actions": actions, "appends": appends, "error_probability": np.full(1, 0.5)}


def test_decode_edit_tags_punctuation_is_no_error():
    (comma,), (word,) = (decode_edit_tags(InsertingEngine(c), ["你好吗"], {}) for c in "，的")
    candidates = [(p.edit.answers, p.probability) for p in comma.candidates + word.candidates]
    assert candidates == [(("，",), 0.9), (("的",), 0.9)]
    assert comma.error_probability < 0.1 < 0.5 < word.error_probability


def test_averaged_engine_keeps_replacements():
    engine = AveragedEngine([InsertingEngine("的"), InsertingEngine("，")])
    (prediction,) = decode_edit_tags(engine, ["你好吗"], {})
    assert dict(prediction.candidates[0].get_weighted_answers()) == {"的": 0.5, "，": 0.5}


def test_find_likely_spans():
    spans = {span[:2]: span[2] for span in find_likely_spans(np.array([0, 0.9, 0.6, 0]), 0.04)}
    assert spans == pytest.approx({(2, 2): 0.3, (2, 3): 0.6})


def test_decoders_import_no_pytorch():
    program = (
        "import sys; from cged.models.architectures import ARCHITECTURES;"
        "[each.decode for each in ARCHITECTURES.values()]; sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
