"""Lexicon features of each character that the replacement head could emit next.

A feature is one byte: how similar the candidate is to the replaced character, and what kind of word
it would form with the characters before it, and with those after it.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from cged.text.lexicon import MAX_WORD_LENGTH, load_bundled_lexicon
from cged.text.vocabulary import Array

CONTEXT_LENGTH = MAX_WORD_LENGTH - 1  # characters on each side that a word may include
SIMILAR_SOUND, SAME_SYLLABLE, SAME_TONE, IDENTICAL = 1, 2, 3, 4
RARE_WORD, COMMON_WORD, LONG_WORD = 1, 2, 3
# A feature is ((sound * 2 + shape) * 4 + word before) * 4 + word after.
_FEATURE_SHAPE = (IDENTICAL + 1, 2, LONG_WORD + 1, LONG_WORD + 1)


class CharacterContext(NamedTuple):
    """A position for one character: CharacterContext("打", "蓝", "球") for the 篮 of 打篮球."""

    before: str
    replaced: str  # empty for an insertion
    after: str


def build_feature_table() -> Array:
    """Return [features, indicators], through which similar features share what is learned."""
    rows, word_kinds = [], (RARE_WORD, COMMON_WORD, LONG_WORD)
    for sound, shape, before, after in product(*map(range, _FEATURE_SHAPE)):
        is_similar, word = sound != IDENTICAL and bool(sound or shape), max(before, after)
        rows.append(
            [
                *(sound == level for level in range(SIMILAR_SOUND, IDENTICAL + 1)),
                shape,
                *(side == kind for side in (before, after) for kind in word_kinds),
                *(is_similar and word == kind for kind in word_kinds),
                *(sound == IDENTICAL and side > 0 for side in (before, after)),
            ]
        )
    return np.array(rows, np.float32)


def to_code_points(text: str) -> Array:
    """Return code points clipped to 16 bits, since no word has a character beyond them."""
    code_points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    clipped: Array = np.minimum(code_points, 0xFFFF, dtype=np.int64)
    return clipped


def _pack_keys(code_points: Array) -> Array:
    """Pack each row of up to three code points into one integer."""
    keys = code_points[:, 0].copy()
    for column in code_points.T[1:]:
        keys <<= 16
        keys |= column
    return keys


class _GapIndex(NamedTuple):
    """Words of one length with the character at one position removed, sorted by the remainder."""

    before: int  # characters before the gap
    after: int
    keys: Array
    fillers: Array  # the answer index of the removed character
    kinds: Array


class WordMatches(NamedTuple):
    """Words of one length and gap position that fit some contexts: one entry for each match."""

    before: int
    after: int
    rows: Array  # the index of the context
    fillers: Array
    kinds: Array


class LexiconFeatureExtractor:
    """Computes features for each character of `answers`, the replacement head's output classes."""

    def __init__(self, answers: str) -> None:
        self._answer_count, self._lexicon = len(answers), load_bundled_lexicon()
        self._answer_indices = np.zeros(0x10000, np.int32)
        self._answer_indices[to_code_points(answers)] = np.arange(len(answers))
        self._get_similarities = cache(self._compute_similarities)
        lexicon = self._lexicon
        word_lists_by_length = {
            2: [(lexicon.common_pairs, COMMON_WORD), (lexicon.rare_pairs, RARE_WORD)],
            3: [(lexicon.triples, LONG_WORD)],
            4: [(lexicon.quadruples, LONG_WORD)],
        }
        self._gap_indices = []
        for length, word_lists in word_lists_by_length.items():
            words = to_code_points("".join(joined for joined, _ in word_lists)).reshape(-1, length)
            kinds = np.concatenate([np.full(len(j) // length, k, np.uint8) for j, k in word_lists])
            for gap in range(length):
                keys = _pack_keys(np.delete(words, gap, 1))
                order = keys.argsort()
                fillers = self._answer_indices[words[:, gap]][order]
                index = _GapIndex(gap, length - 1 - gap, keys[order], fillers, kinds[order])
                self._gap_indices.append(index)

    def _compute_similarities(self, replaced: str) -> Array:
        sound, shape = np.zeros((2, self._answer_count), np.uint8)
        if replaced:
            levels = (*self._lexicon.find_homophones(replaced), replaced)
            for level, characters in enumerate(levels, SIMILAR_SOUND):
                sound[self._answer_indices[to_code_points(characters)]] = level
            shape[self._answer_indices[to_code_points(self._lexicon.shapes.get(replaced, ""))]] = 1
        similarities: Array = sound * 2 + shape
        similarities[0] = 0  # answer 0 is the end symbol, to which all other characters map
        return similarities

    def compute_similarities(self, characters: Sequence[str]) -> Array:
        """Return `sound * 2 + shape` as [characters, answers]."""
        return np.array([self._get_similarities(character) for character in characters])

    def match_words(self, contexts: Array) -> Iterator[WordMatches]:
        """Yield the words that fit code points [rows, 2 * CONTEXT_LENGTH], shortest first."""
        for index in self._gap_indices:
            keys = _pack_keys(
                contexts[:, CONTEXT_LENGTH - index.before : CONTEXT_LENGTH + index.after]
            )
            starts = index.keys.searchsorted(keys)
            counts = index.keys.searchsorted(keys, "right") - starts
            rows = np.repeat(np.arange(len(contexts)), counts)
            entries = np.arange(len(rows)) + np.repeat(starts - counts.cumsum() + counts, counts)
            fillers, kinds = index.fillers[entries], index.kinds[entries]
            yield WordMatches(index.before, index.after, rows, fillers, kinds)

    def __call__(self, contexts: Sequence[CharacterContext]) -> Array:
        """Return the features [contexts, answers]."""
        size = CONTEXT_LENGTH
        windows = (c.before[-size:].rjust(size) + c.after[:size].ljust(size) for c in contexts)
        code_points = to_code_points("".join(windows)).reshape(-1, 2 * size)
        word_before, word_after = np.zeros((2, len(contexts), self._answer_count), np.uint8)
        for matches in self.match_words(code_points):  # a longer word overrides a shorter one
            if matches.before:
                word_before[matches.rows, matches.fillers] = matches.kinds * 4
            if matches.after:
                word_after[matches.rows, matches.fillers] = matches.kinds
        features = self.compute_similarities([context.replaced for context in contexts])
        features *= 16
        features += word_before
        features += word_after
        features[:, 0] = 0
        return features


@cache
def get_feature_extractor(answers: str) -> LexiconFeatureExtractor:
    return LexiconFeatureExtractor(answers)
