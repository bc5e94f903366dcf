"""The position tagger's labels and input features for a packed batch."""

import numpy as np

from annotate.edits import M, R, S, W, find_pivot
from cged.models.layers.examples import IGNORED_CLASS, Arrays, PackedExamples
from cged.models.layers.replacement_inputs import get_span_tokens
from cged.models.position.tags import MAX_SPAN_LENGTH, SPAN_TYPES, build_tag_ids
from cged.models.position.typo_features import NEIGHBOUR_OFFSETS, compute_typo_features
from cged.text.vocabulary import Array, batch_by_length

# The pointers predict where an R, an S and a W end, and where a W's two blocks meet.
POINTER_TYPES = [SPAN_TYPES.index(error_type) for error_type in (R, S, W, W)]
POINTER_COUNT = len(POINTER_TYPES)
_FEATURE_BATCH_TOKENS = 4096


def build_span_targets(packed: PackedExamples) -> Arrays:
    tags = packed.allocate_array(np.int8, fill_value=IGNORED_CLASS)
    lengths = packed.allocate_array(np.int8, POINTER_COUNT, fill_value=IGNORED_CLASS)
    starts = packed.allocate_array(np.uint8, len(SPAN_TYPES))
    is_labelled = packed.allocate_array(np.float32)
    for offset, example in packed:
        stop = offset + example.token_count
        tags[offset + 1 : stop] = build_tag_ids(len(example.text), example.edits)
        is_labelled[offset:stop] = not example.is_partial
        for edit in example.edits:
            start, extent = offset + edit.start, edit.end - edit.start
            column = SPAN_TYPES.index(edit.type)
            is_labelled[start : start + extent + 1] = starts[start, column] = 1
            if edit.type is M or extent >= MAX_SPAN_LENGTH:
                continue
            lengths[start, column] = extent
            if edit.type is W and edit.answers:
                lengths[start, -1] = find_pivot(edit.get_source_text(example.text), edit.answers[0])
    return {"tags": tags, "starts": starts, "lengths": lengths, "is_labelled": is_labelled}


def build_cloze_targets(packed: PackedExamples) -> Arrays:
    """Each S error that has an answer, and each that augmentation has corrected."""
    tokens, labels = [], []
    for offset, example in packed:
        for is_error, edits in ((1, example.edits), (0, example.precorrected_spans)):
            for edit in edits:
                if edit.type is S and edit.answers:
                    tokens.append(get_span_tokens(offset + edit.start, offset + edit.end))
                    labels.append(is_error)
    return {
        "cloze_tokens": np.array(tokens, np.int64).reshape(-1, 5),
        "cloze_labels": np.array(labels, np.int64),
    }


def pack_typo_features(packed: PackedExamples) -> Array:
    """The features that prediction computes for each text, as [tokens, neighbours]."""
    features, texts = packed.allocate_array(np.uint8, len(NEIGHBOUR_OFFSETS)), packed.input_texts
    for indices in batch_by_length(list(map(len, texts)), _FEATURE_BATCH_TOKENS):
        rows = compute_typo_features(packed.vocabulary, [texts[index] for index in indices])
        for index, row in zip(indices, rows, strict=True):
            offset, count = packed.layout.offsets[index], packed.examples[index].token_count
            features[offset : offset + count] = row[:count]
    return features
