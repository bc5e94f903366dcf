"""Lexicon features of each character of a text, by which the position tagger finds typos.

BERT saw many typos in pre-training, and encodes 迫不急待 much as 迫不及待. The lexicon does not.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cged.models.layers.engine import EncodedBatch, Engine
from cged.models.layers.lexicon_features import (
    COMMON_WORD,
    CONTEXT_LENGTH,
    IDENTICAL,
    LONG_WORD,
    SAME_SYLLABLE,
    get_feature_extractor,
    to_code_points,
)
from cged.text.vocabulary import Array, Vocabulary

# The word that a similar character would form: none; a common word of two characters, whose other
# character is in a common word already, or is not (by a similar sound, or a closer similarity); a
# word of three characters; one of four.
_NO_WORD, _CONFLICTING_WORD, _DISTANT_WORD, _CLOSE_WORD, _TRIPLE, _IDIOM = range(6)
TYPO_FEATURE_COUNT = (LONG_WORD + 1) * (_IDIOM + 1)
# A span starts at its word's first character, which must therefore see the whole word.
NEIGHBOUR_OFFSETS = range(-1, CONTEXT_LENGTH + 1)


def _compute_character_features(vocabulary: Vocabulary, texts: Sequence[str]) -> Array:
    """[texts, tokens]: the kind of word that a character is in, and that a similar one forms."""
    extractor, token_count = get_feature_extractor(vocabulary.answers), max(map(len, texts)) + 2
    padded, margin = "".join(f" {text}".ljust(token_count) for text in texts), " " * CONTEXT_LENGTH
    windows = sliding_window_view(to_code_points(margin + padded + margin), 2 * CONTEXT_LENGTH + 1)
    characters, table_rows = np.unique(windows[:, CONTEXT_LENGTH], return_inverse=True)
    table = extractor.compute_similarities(list(map(chr, characters.tolist())))
    own_word, other_word = np.zeros((2, len(padded)), np.int64)
    alternatives = []
    for matches in extractor.match_words(np.delete(windows, CONTEXT_LENGTH, 1)):
        similarities = table[table_rows[matches.rows], matches.fillers]
        related = np.flatnonzero(similarities)
        rows, kinds = matches.rows[related], matches.kinds[related]
        sound, shape = np.divmod(similarities[related], 2)
        is_identical = sound == IDENTICAL
        np.maximum.at(own_word, rows[is_identical], kinds[is_identical])
        is_alternative = ~is_identical & (kinds >= COMMON_WORD)
        is_close = (sound >= SAME_SYLLABLE) | (shape > 0)
        alternatives.append((matches, rows[is_alternative], is_close[is_alternative]))
    for matches, rows, is_close in alternatives:
        if (context_length := matches.before + matches.after) > 1:
            kinds = np.full(len(rows), _IDIOM if context_length == CONTEXT_LENGTH else _TRIPLE)
        else:
            is_free = own_word[rows + matches.after - matches.before] < COMMON_WORD
            kinds = np.where(is_free, _DISTANT_WORD + is_close, _CONFLICTING_WORD * is_close)
        np.maximum.at(other_word, rows, kinds)
    return (own_word * (_IDIOM + 1) + other_word).reshape(len(texts), token_count)


def compute_typo_features(vocabulary: Vocabulary, texts: Sequence[str]) -> Array:
    """Return [texts, tokens, neighbours]: for each nearby character, a row of the embedding."""
    padding = (0, 0), (-NEIGHBOUR_OFFSETS[0], NEIGHBOUR_OFFSETS[-1])
    features = np.pad(_compute_character_features(vocabulary, texts), padding)
    windows = sliding_window_view(features, len(NEIGHBOUR_OFFSETS), 1)
    rows: Array = windows + TYPO_FEATURE_COUNT * np.arange(len(NEIGHBOUR_OFFSETS))
    return rows


def predict_spans(engine: Engine, texts: Sequence[str], encoded: EncodedBatch) -> dict[str, Array]:
    """Return a position tagger's probabilities for `texts`, whose encoder output is `encoded`."""
    inputs = {"states": encoded.states, "mask": encoded.mask}
    if engine.use_lexicon_features:
        inputs["lexicon_features"] = compute_typo_features(engine.vocabulary, texts)
    return engine.run("predict_spans", **inputs)
