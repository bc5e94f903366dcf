"""The edit decoder's targets, checked against its decoder. Nothing here needs a network."""

import subprocess
import sys

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from annotate.edits import Edit, M, R, S, W, swap_blocks
from cged.models.layers.engine import Engine
from cged.models.layers.examples import PackedExamples, pad_rows
from cged.models.nmt.edit_decode import decode_edit_sequences
from cged.models.nmt.edit_sequence import (
    MAX_EXTENT_LENGTH,
    MAX_REPLACEMENT_LENGTH,
    SLOT_COUNT,
    SLOT_TYPES,
    get_slot_index,
    sort_disjoint_edits,
)
from cged.models.nmt.edit_targets import EditTargetBuilder
from cged.text.units import TextUnit
from cged.text.vocabulary import Vocabulary
from cged.training.dataset import make_example
from tests.samples import make_edit

CHARACTERS = "我你他在家学习书的了很好"
VOCABULARY = Vocabulary({c: 5 + i for i, c in enumerate(CHARACTERS)}, " " + CHARACTERS, 1, 2, 3, 0)


def build_targets(unit, **changes):
    example = make_example(unit)._replace(**changes)
    packed = PackedExamples([example], pad_rows([example.token_count]), VOCABULARY, False)
    return EditTargetBuilder(packed).build_arrays()


class OracleEngine(Engine):
    """Predicts exactly the training targets. Its history is the step's index."""

    vocabulary, batch_tokens = VOCABULARY, 512

    def __init__(self, unit):
        self.config, self.token_count, self.targets = {}, len(unit.text) + 2, build_targets(unit)

    def run(self, method, **inputs):
        return getattr(self, f"_{method}")(**inputs)

    def _encode(self, ids, mask):
        return {"states": np.arange(self.token_count)[None]}  # a token's state is its index

    def _encode_source(self, states, mask):
        extents = np.zeros((1, self.token_count, SLOT_COUNT, MAX_EXTENT_LENGTH))
        extents[0, *(self.targets[f"extent_{key}"] for key in ("token", "column", "label"))] = 1
        unused = dict.fromkeys(("keys", "starts", "error_probability"), np.zeros(1))
        return {"extents": extents, "first_history": np.zeros(1, int), **unused}

    def _predict_edit_start(self, history, last_edited, keys, starts):
        (scan,) = np.flatnonzero(self.targets["time"] == history.item())
        assert last_edited.item() == self.targets["last_edited"][scan]
        hazards = np.arange(self.token_count * SLOT_COUNT) == self.targets["stop"][scan]
        return {"hazards": hazards.reshape(1, self.token_count, SLOT_COUNT).astype(float)}

    def _predict_edit_character(self, history, types, states, codes):
        targets, step = self.targets, history.item()
        assert states.tolist() == [targets["tokens"][step].tolist()]
        assert codes.tolist() == [targets["codes"][step].tolist()]
        assert types.item() == targets["step_type"][step]
        characters = np.eye(len(VOCABULARY.answers))[[targets["labels"][step]]]
        return {"characters": characters, "new_history": history + 1}


@st.composite
def labelled_units(draw):
    text = draw(st.text(CHARACTERS, min_size=1, max_size=14))
    answers = st.text(CHARACTERS, min_size=1, max_size=MAX_REPLACEMENT_LENGTH)
    edits = []
    for edit_type in draw(st.lists(st.sampled_from(SLOT_TYPES), max_size=6)):
        start = draw(st.integers(1, len(text) + (edit_type is M)))
        end = start if edit_type is M else draw(st.integers(start, len(text)))
        old = Edit(start, end, edit_type).get_source_text(text)
        if edit_type is W:
            new = swap_blocks(old, draw(st.integers(0, len(old) - 1)))
        else:
            new = "" if edit_type is R else draw(answers)
        if new != old and (start, end, edit_type) not in [taken.span for taken in edits]:
            edits.append(Edit(start, end, edit_type, (new,) if new else ()))
    return TextUnit("1", text, tuple(edits))


@given(labelled_units())
def test_decoding_inverts_targets(unit):
    (prediction,) = decode_edit_sequences(OracleEngine(unit), [unit.text], {"beams": 4})
    assert [p.edit for p in prediction.candidates] == sort_disjoint_edits(unit.edits)
    assert [(r.text, r.probability) for r in prediction.rewrites] == [(unit.target, 1)]


def test_unknown_replacement_trains_span_only():
    edits = make_edit(1, 1, "S"), make_edit(2, 3, "W"), make_edit(4, 4, "M", "龘")
    targets = build_targets(TextUnit("1", "我在家", edits))
    assert targets["stop"][:-1].tolist() == list(map(get_slot_index, edits))
    assert (targets["extent_token"].tolist(), targets["extent_label"].tolist()) == ([1, 2], [0, 1])
    assert targets["weights"].tolist() == [0, 0, 0]


def test_masked_word_is_no_error():
    targets = build_targets(TextUnit("1", "我学习", ()), masked_words=(Edit(2, 3, S, ("学习",)),))
    assert [VOCABULARY.answers[label] for label in targets["labels"]] == ["学", "习", " "]
    assert not targets["codes"][:, 2:].any(), "the word could be copied"
    assert targets["ends_in_edit"].tolist() == [0]


def test_partial_unit_labels_own_types():
    unit = TextUnit("1", "我在家", (make_edit(1, 1, "S", "他"),))
    assert build_targets(unit)["labelled_types"].all()
    labelled_types = build_targets(unit, is_partial=True)["labelled_types"][0]
    assert labelled_types.tolist() == [error_type is S for error_type in SLOT_TYPES]


def test_sort_disjoint_edits_keeps_outer():
    move, before = make_edit(2, 5, "W", "在家学习"), make_edit(2, 2, "M", "很")
    assert sort_disjoint_edits([Edit(2, 2, S), move, make_edit(4, 4, "M"), before]) == [
        before,
        move,
    ]


def test_decoding_needs_no_pytorch():
    program = "import sys, cged.models.nmt.edit_decode; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
