"""The inputs of the replacement head, which emits a span's replacement one character at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cged.models.layers.engine import REPLACEMENT_METHOD, Engine
from cged.models.layers.lexicon_features import (
    CONTEXT_LENGTH,
    CharacterContext,
    get_feature_extractor,
)
from cged.text.vocabulary import Array, Vocabulary

MAX_COPY_LENGTH = 4  # how many of a span's characters the head can copy


def get_max_replacement_length(use_lexicon_features: bool) -> int:
    """Only with the lexicon is an idiom's fourth character worth a decoding step."""
    return 4 if use_lexicon_features else 3


class ReplacementQuery(NamedTuple):
    """Asks for the next character of a span's replacement. Offsets are those of an Edit."""

    row: int  # the text's index in the batch
    start: int
    end: int
    is_insertion: bool  # the replacement goes before `start`, and removes nothing
    prefix: str = ""  # the characters emitted so far


class ReplacementInputs(NamedTuple):
    state_indices: tuple[Array, Array]  # select the head's [queries, 5, width] from the states
    arrays: dict[str, Array]  # its other arguments


def get_span_tokens(start: int, end: int, is_insertion: bool = False, step: int = 1) -> list[int]:
    """Return the five tokens that represent a span: one inside, its ends, and its neighbours."""
    return [min(start + step, end), start, end, start - 1, start if is_insertion else end + 1]


def build_replacement_inputs(
    vocabulary: Vocabulary,
    texts: Sequence[str],
    queries: Sequence[ReplacementQuery],
    use_lexicon_features: bool,
) -> ReplacementInputs:
    """Return the replacement head's inputs for `queries`, whose rows index `texts`."""
    tokens, codes, contexts = [], [], []
    max_step = get_max_replacement_length(use_lexicon_features)
    for row, start, end, is_insertion, prefix in queries:
        text, left, step = texts[row], start - 1, len(prefix)
        source = "" if is_insertion else text[left:end]
        tokens.append(get_span_tokens(start, end, is_insertion, step))
        # One code for the step and the span's length, then the characters that can be copied.
        step_code = min(step, max_step) * (MAX_COPY_LENGTH + 1) + min(len(source), MAX_COPY_LENGTH)
        copyable = (prefix[-1:] or " ") + source[:MAX_COPY_LENGTH].ljust(MAX_COPY_LENGTH)
        codes.append([step_code, *vocabulary.get_answer_indices(copyable)])
        if use_lexicon_features:
            right = left + min(step + 1, len(source))
            before = text[max(left - CONTEXT_LENGTH, 0) : left] + prefix
            after = text[right : right + CONTEXT_LENGTH]
            contexts.append(CharacterContext(before, source[step : step + 1], after))
    arrays = {"codes": np.array(codes)}
    if use_lexicon_features:
        arrays["lexicon_features"] = get_feature_extractor(vocabulary.answers)(contexts)
    rows = np.array([[query.row] for query in queries])
    return ReplacementInputs((rows, np.array(tokens)), arrays)


def predict_next_characters(
    engine: Engine, texts: Sequence[str], states: Array, queries: Sequence[ReplacementQuery]
) -> Array:
    """Return the probabilities [queries, answers], given the encoder `states` of `texts`."""
    indices, arrays = build_replacement_inputs(
        engine.vocabulary, texts, queries, engine.use_lexicon_features
    )
    return engine.run(REPLACEMENT_METHOD, states=states[indices], **arrays)["characters"]
