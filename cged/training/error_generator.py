"""Sampling errors from an error generator: a position tagger trained on reversed pairs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from random import Random
from typing import NamedTuple

import numpy as np

from annotate.edits import ANSWERED_TYPES, Edit, M, R, W, compute_distance, swap_blocks
from annotate.segment import is_han
from cged.data.corpora import annotate_unit
from cged.data.simplify import simplify_unit
from cged.errors import InputError
from cged.models.layers.engine import Engine
from cged.models.layers.replacement_decoding import END_OF_REPLACEMENT, make_query
from cged.models.layers.replacement_inputs import predict_next_characters
from cged.models.model import Model
from cged.models.position.tags import SPAN_TYPES
from cged.models.position.typo_features import predict_spans
from cged.synth.schemes import SynthesisConfig
from cged.synth.stream import create_unit_rng
from cged.text.segments import compute_segment_bounds
from cged.text.units import TextUnit
from cged.text.vocabulary import Array, batch_by_length
from cged.training.augmentation import invert_edits

# Each text draws one of these factors for its error probabilities, as writers' levels differ.
_ERROR_RATE_FACTORS = (0, 0.35, 0.6, 0.8, 1, 1, 1.3, 1.8)
_TYPE_FACTORS = np.array([1.2 if error_type is W else 1 for error_type in SPAN_TYPES])
_TEMPERATURE = 0.9
_MAX_EDIT_LENGTH = 4  # of a deleted, replaced or inserted text
_CHUNK_SIZE = 4096


class _Segment(NamedTuple):
    unit_index: int
    offset: int
    text: str
    rng: Random


def _sample_index(weights: Array, rng: Random) -> int:
    totals = weights.cumsum()
    return min(int(totals.searchsorted(rng.random() * totals[-1], "right")), len(totals) - 1)


def _sample_spans(text: str, starts: Array, lengths: Array, rng: Random) -> list[Edit]:
    """Edits that do not touch. Only a W has its answer yet."""
    probabilities = starts[1 : len(text) + 2] * _TYPE_FACTORS * rng.choice(_ERROR_RATE_FACTORS)
    draws = np.random.default_rng(rng.getrandbits(64)).random(probabilities.shape)
    candidates, edits = np.argwhere(draws < probabilities).tolist(), list[Edit]()
    rng.shuffle(candidates)
    for index, column in candidates:
        start, error_type = index + 1, SPAN_TYPES[column]
        extent = 0 if error_type is M else _sample_index(lengths[start, column], rng)
        edit = Edit(start, start + extent, error_type)
        source = edit.get_source_text(text)
        if not edit.is_within(text) or any(compute_distance(edit, e) <= 0 for e in edits):
            continue
        if error_type is W and extent:
            pivot = 1 + _sample_index(lengths[start, -1, 1 : extent + 1], rng)
            edits.append(edit._replace(answers=(swap_blocks(source, pivot),)))
        elif error_type is M or (error_type is not W and is_han(source)):
            edits += [edit] * (len(source) <= _MAX_EDIT_LENGTH)
    return edits


def _sample_edits(engine: Engine, segments: Sequence[_Segment]) -> Iterator[tuple[_Segment, Edit]]:
    texts = [segment.text for segment in segments]
    encoded = engine.encode(texts)
    outputs = predict_spans(engine, texts, encoded)
    spans = [
        (row, edit)
        for row, (_, _, text, rng) in enumerate(segments)
        for edit in _sample_spans(text, outputs["starts"][row], outputs["lengths"][row], rng)
    ]
    replacements = {span: "" for span in spans if span[1].type in ANSWERED_TYPES}
    for step in range(_MAX_EDIT_LENGTH):
        if not (unfinished := [span for span, text in replacements.items() if len(text) == step]):
            break
        queries = [make_query(*span, replacements[span]) for span in unfinished]
        weights = predict_next_characters(engine, texts, encoded.states, queries)
        weights[:, END_OF_REPLACEMENT] *= step > 0
        for span, row_weights in zip(unfinished, weights ** (1 / _TEMPERATURE), strict=True):
            if answer_index := _sample_index(row_weights, segments[span[0]].rng):
                replacements[span] += engine.vocabulary.answers[answer_index]
    for row, edit in spans:
        if edit.type in ANSWERED_TYPES:
            edit = edit._replace(answers=(replacements[row, edit],))
        is_text = edit.type in (R, W) or is_han(edit.answers[0])
        if is_text and edit.replacement != edit.get_source_text(texts[row]):
            yield segments[row], edit


def generate_errors(
    generator: Model, units: Iterable[TextUnit], config: SynthesisConfig
) -> Iterator[TextUnit]:
    """The corrected text of each of `units`, with errors that `generator` samples."""
    head_config, engine = generator.directory.head["config"], generator.engine
    if not (head_config.get("span_pointer") and head_config.get("replacement_head")):
        name = generator.directory.name
        raise InputError(f"--generator {name}: expected a span pointer and a replacement head")
    max_length = generator.directory.metadata["max_length"]
    for chunk in batched(units, _CHUNK_SIZE, strict=False):
        texts = [annotate_unit(simplify_unit(unit)).target for unit in chunk]
        segments = []
        for index, (unit, text) in enumerate(zip(chunk, texts, strict=True)):
            rng = create_unit_rng(config.seed, unit)
            for start, stop in compute_segment_bounds(text, max_length):
                segments.append(_Segment(index, start, text[start:stop], Random(rng.random())))
        edits: list[list[Edit]] = [[] for _ in chunk]
        for indices in batch_by_length([len(s.text) for s in segments], engine.batch_tokens):
            for segment, edit in _sample_edits(engine, [segments[index] for index in indices]):
                if not segment.offset or edit.start > 1:  # it could touch the previous segment's
                    edits[segment.unit_index].append(edit.shift(segment.offset))
        for unit, text, unit_edits in zip(chunk, texts, edits, strict=True):
            corrupted, inverse = invert_edits(text, unit_edits)
            if corrupted and (inverse or not config.only_changed):
                yield unit._replace(text=corrupted, edits=inverse, corrected=text)
