"""Finding duplicates and near duplicates of held-out text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from rapidfuzz import fuzz, process

_NGRAM_LENGTH = 12
_MIN_PARTIAL_RATIO = 85
_MAX_RATIO = 70
_BLOCK_SIZE = 4096


def remove_punctuation(text: str) -> str:
    """Text without punctuation or whitespace, in which duplicates most often differ."""
    return re.sub(r"\W", "", text)


def _extract_ngrams(text: str) -> set[str]:
    return {text[i : i + _NGRAM_LENGTH] for i in range(len(text) - _NGRAM_LENGTH + 1)}


class NearDuplicateIndex:
    """A near duplicate shares 12 consecutive characters with one of `texts`, and 85% in all."""

    def __init__(self, texts: Iterable[str]) -> None:
        texts = set(texts)
        self._exact = {remove_punctuation(text) for text in texts}
        self._by_ngram: dict[str, list[str]] = defaultdict(list)
        for text in texts:
            for ngram in _extract_ngrams(text):
                self._by_ngram[ngram].append(text)

    def __contains__(self, text: str) -> bool:
        if remove_punctuation(text) in self._exact:
            return True
        candidates = {
            known for ngram in _extract_ngrams(text) for known in self._by_ngram.get(ngram, ())
        }
        return any(
            fuzz.partial_ratio(text, known, score_cutoff=_MIN_PARTIAL_RATIO) for known in candidates
        )


def filter_near_duplicates(texts: Sequence[str], held_out: Sequence[str]) -> list[bool]:
    """For each text, whether its Levenshtein ratio to every held-out text is at most 0.7."""
    flags: list[bool] = []
    for start in range(0, len(texts), _BLOCK_SIZE):
        block = texts[start : start + _BLOCK_SIZE]
        ratios = process.cdist(block, held_out, score_cutoff=_MAX_RATIO)
        flags += (ratios.max(1, initial=0) <= _MAX_RATIO + 1e-4).tolist()
    return flags
