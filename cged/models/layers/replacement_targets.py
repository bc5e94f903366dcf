"""The replacement head's training queries, as arrays over a packed batch."""

from collections.abc import Sequence

import numpy as np

from annotate.edits import ANSWERED_TYPES
from cged.models.layers.examples import Arrays, PackedExamples
from cged.models.layers.replacement_decoding import END_OF_REPLACEMENT, make_query
from cged.models.layers.replacement_inputs import (
    ReplacementQuery,
    build_replacement_inputs,
    get_max_replacement_length,
)

ERROR_LOSS_WEIGHT, MASKED_WORD_LOSS_WEIGHT = 0.5, 0.2


def encode_queries(
    packed: PackedExamples,
    queries: Sequence[ReplacementQuery],
    labels: Sequence[int],
    weights: Sequence[float],
) -> Arrays:
    """The arguments of `ReplacementHead.build_loss_term`. A query's row is an example index.

    Lexicon features are sparse: about 2% of the [queries, answers] matrix is not zero.
    """
    count = len(queries)
    # A placeholder query gives an empty batch arrays of the right shapes.
    queries = queries or [ReplacementQuery(0, 1, 1, True)]
    (rows, tokens), inputs = build_replacement_inputs(
        packed.vocabulary, packed.input_texts, queries, packed.use_lexicon_features
    )
    arrays = {
        "tokens": (np.array(packed.layout.offsets)[rows] + tokens)[:count],
        "codes": inputs["codes"][:count],
        "labels": np.array(labels, np.int64),
        "weights": np.array(weights, np.float32),
    }
    if packed.use_lexicon_features:
        features = inputs["lexicon_features"][:count].ravel()
        indices = np.flatnonzero(features != 0)
        arrays |= {"feature_indices": indices.astype(np.int32), "features": features[indices]}
    return arrays


def build_replacement_targets(packed: PackedExamples) -> Arrays:
    """One query for each character of each known replacement or masked word, and for its end."""
    max_step_count = get_max_replacement_length(packed.use_lexicon_features) + 1
    queries, labels, weights = [], [], []
    for index, example in enumerate(packed.examples):
        for edits, weight in (
            (example.edits, ERROR_LOSS_WEIGHT),
            (example.masked_words, MASKED_WORD_LOSS_WEIGHT),
        ):
            for edit in edits:
                answer = edit.answers[0] if edit.type in ANSWERED_TYPES and edit.answers else ""
                characters = packed.vocabulary.get_answer_indices(answer)
                if characters and all(characters):
                    steps = [*characters, END_OF_REPLACEMENT][:max_step_count]
                    queries += [make_query(index, edit, answer[:n]) for n in range(len(steps))]
                    labels += steps
                    weights += [weight] * len(steps)
    return encode_queries(packed, queries, labels, weights)
