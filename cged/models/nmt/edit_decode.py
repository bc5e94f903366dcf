"""Running the edit decoder over a batch: the searches of all texts advance in one call."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from annotate.edits import ANSWERED_TYPES, MAX_ANSWERS
from cged.models.layers.engine import Engine
from cged.models.layers.error_probability import make_prediction
from cged.models.layers.replacement_decoding import (
    END_OF_REPLACEMENT,
    get_min_replacement_probability,
    make_query,
)
from cged.models.layers.replacement_inputs import build_replacement_inputs
from cged.models.layers.search import Hypothesis, beam_search
from cged.models.nmt.edit_lattice import Branch, EditLattice, Replacement
from cged.models.nmt.edit_sequence import MAX_REPLACEMENT_LENGTH, SLOT_TYPES
from cged.text.vocabulary import Array
from ensemble.runs import Prediction


def _decode_replacements(
    engine: Engine,
    texts: Sequence[str],
    states: Array,
    rows: Sequence[int],
    branches: Sequence[Branch],
) -> list[list[Replacement]]:
    """Return each branch's replacements, best first. `rows` has the index of each one's text."""
    edits, get_text = [branch.edit for branch in branches], engine.vocabulary.decode_answer
    types = np.array([[SLOT_TYPES.index(edit.type)] for edit in edits])
    has_no_replacement = np.array([edit.type not in ANSWERED_TYPES for edit in edits])

    def step(active: Sequence[Hypothesis]) -> tuple[Array, Array]:
        queries = [
            make_query(rows[h.search_index], edits[h.search_index], get_text(h.symbols))
            for h in active
        ]
        indices, arrays = build_replacement_inputs(
            engine.vocabulary, texts, queries, engine.use_lexicon_features
        )
        outputs = engine.run(
            "predict_edit_character",
            history=np.array([hypothesis.state for hypothesis in active]),
            types=types[[hypothesis.search_index for hypothesis in active]],
            states=states[indices],
            **arrays,
        )
        probabilities = outputs["characters"]
        if not active[0].symbols:  # an R or a W ends at once, and an S or an M does not
            probabilities[has_no_replacement] = 0
            probabilities[:, END_OF_REPLACEMENT] = has_no_replacement
        return probabilities, outputs["new_history"]

    results = beam_search(
        step,
        [branch.history for branch in branches],
        end=END_OF_REPLACEMENT,
        beams=MAX_ANSWERS,
        max_length=MAX_REPLACEMENT_LENGTH,
        floors=[get_min_replacement_probability(branch.mass) for branch in branches],
    )
    return [
        [
            Replacement(text, hypothesis.probability, hypothesis.state)
            for hypothesis in hypotheses
            if (text := get_text(hypothesis.symbols)) != edit.get_source_text(texts[row])
        ]
        for row, edit, hypotheses in zip(rows, edits, results, strict=True)
    ]


def search_lattices(
    engine: Engine, texts: Sequence[str], states: Array, source: Mapping[str, Array]
) -> list[EditLattice]:
    """Return the finished lattice of each text. `source` is the output of `encode_source`."""

    def predict_hazards(
        rows: list[int], histories: Sequence[Array], last_edited: list[int]
    ) -> Array:
        return engine.run(
            "predict_edit_start",
            history=np.array(histories),
            last_edited=np.array(last_edited)[:, None],
            keys=source["keys"][rows],
            starts=source["starts"][rows],
        )["hazards"]

    histories = list(source["first_history"])
    hazards = predict_hazards(list(range(len(texts))), histories, [0] * len(texts))
    lattices = list(map(EditLattice, texts, source["extents"], histories, hazards, strict=True))
    while pending := [
        (row, branch)
        for row, lattice in enumerate(lattices)
        for branch in lattice.find_next_branches()
    ]:
        rows, branches = zip(*pending, strict=True)
        results = _decode_replacements(engine, texts, states, rows, branches)
        new_paths = [
            (row, path)
            for row, branch, replacements in zip(rows, branches, results, strict=True)
            for path in lattices[row].start_paths(branch, replacements)
        ]
        hazards = predict_hazards(
            [row for row, _ in new_paths],
            [path.history for _, path in new_paths],
            [path.last_edited for _, path in new_paths],
        )
        for (row, path), path_hazards in zip(new_paths, hazards, strict=True):
            lattices[row].set_hazards(path, path_hazards)
    return lattices


def decode_edit_sequences(
    engine: Engine, texts: Sequence[str], inference: Mapping[str, Any]
) -> list[Prediction]:
    def decode_batch(batch: list[str]) -> list[Prediction]:
        _, mask, states = engine.encode(batch)
        source = engine.run("encode_source", states=states, mask=mask)
        lattices = search_lattices(engine, batch, states, source)
        head_probabilities = source["error_probability"].tolist()
        return [
            make_prediction(text, probability, lattice.list_proposals())._replace(
                rewrites=tuple(lattice.list_rewrites(int(inference["beams"])))
            )
            for text, lattice, probability in zip(batch, lattices, head_probabilities, strict=True)
        ]

    return engine.map_batches(decode_batch, texts)
