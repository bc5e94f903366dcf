"""From the position tagger's outputs to spans with probabilities and replacements."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from annotate.edits import Edit, W, swap_blocks
from cged.models.layers.engine import Engine
from cged.models.layers.error_probability import MIN_PROPOSAL_PROBABILITY, make_prediction
from cged.models.layers.replacement_decoding import add_replacements
from cged.models.position.tags import SPAN_TYPES, compute_span_probabilities
from cged.models.position.typo_features import predict_spans
from cged.text.vocabulary import Array
from ensemble.runs import Prediction, Proposal

_POINTER_WEIGHT = 0.7  # the tags have the rest


def _find_spans(text: str, outputs: Mapping[str, Array]) -> list[Proposal]:
    """`outputs` has one entry for each character of `text`, and one for its end."""
    spans, lengths = compute_span_probabilities(outputs["tags"]), outputs.get("lengths")
    if lengths is not None:
        starts = outputs["starts"]
        pointer_spans = starts[..., None] * lengths
        pointer_spans[:, -1] = 0  # the last pointer is the pivot of a W; an M has no length
        pointer_spans[:, -1, 0] = starts[:, -1]
        spans = _POINTER_WEIGHT * pointer_spans + (1 - _POINTER_WEIGHT) * spans
    # The most probable span is always kept, for a vote that must output an edit.
    threshold = min(MIN_PROPOSAL_PROBABILITY, max(spans.max(), 1e-3))
    proposals = []
    for start, type_index, extent in np.argwhere(spans >= threshold).tolist():
        edit = Edit(start + 1, start + 1 + extent, SPAN_TYPES[type_index])
        if not edit.is_within(text) or (edit.type is W and not extent):
            continue
        answer_probabilities: tuple[float, ...] = ()
        if edit.type is W and lengths is not None:
            pivots = lengths[start, -1, : extent + 1]
            pivot = int(pivots[1:].argmax()) + 1
            edit = edit._replace(answers=(swap_blocks(edit.get_source_text(text), pivot),))
            answer_probabilities = (float(pivots[pivot] / (pivots.sum() + 1e-6)),)
        probability = float(spans[start, type_index, extent])
        proposals.append(Proposal(edit, probability, answer_probabilities))
    return proposals


def decode_spans(engine: Engine, texts: Sequence[str], _: Mapping[str, Any]) -> list[Prediction]:
    def decode_batch(batch: list[str]) -> list[Prediction]:
        encoded = engine.encode(batch)
        outputs = predict_spans(engine, batch, encoded)
        head_probabilities = outputs.pop("error_probability").tolist()
        proposals = [
            _find_spans(text, {name: a[row, 1 : len(text) + 2] for name, a in outputs.items()})
            for row, text in enumerate(batch)
        ]
        if engine.config["replacement_head"]:
            proposals = add_replacements(engine, batch, encoded.states, proposals)
        return list(map(make_prediction, batch, head_probabilities, proposals, strict=True))

    return engine.map_batches(decode_batch, texts)
