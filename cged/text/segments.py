"""Splitting text into sentences, and into segments that fit a model."""

import re
from itertools import pairwise

_SENTENCE_END = re.compile(r"(?:[。！？!?\n]|…{2})+[”’」』）)]*")
_QUOTATION_OR_SENTENCE_END = re.compile(
    r"[“「『《（][^“”「」『』《》（）\n]{0,100}+[”」』》）]|[。！？!?\n]+[”’」』）)]*"
)
_COMPLETE_SENTENCE = re.compile(r"[。！？!?\n][”’」』）)]*\Z")
_CONTINUATION = re.compile(r"[，、；。,;的]|[!-~]*\s*\Z")
_CLAUSE_END = re.compile(r"[，；：、,;:.\s]+")


def split_sentences(text: str) -> list[tuple[int, int]]:
    """The bounds of the sentences of `text`, which cover it. A quotation is not split."""
    ends = [
        match.end()
        for match in _QUOTATION_OR_SENTENCE_END.finditer(text)
        if _COMPLETE_SENTENCE.search(match[0]) and not _CONTINUATION.match(text, match.end())
    ]
    return [(start, end) for start, end in pairwise([0, *ends, len(text)]) if start < end]


def compute_segment_bounds(text: str, max_length: int) -> list[tuple[int, int]]:
    """Slices of at most `max_length` characters that cover `text`, cut at sentence ends."""
    bounds, start = [], 0
    while len(text) - start > max_length:
        ends = (
            [match.end() for match in pattern.finditer(text, start + 1, start + max_length)]
            for pattern in (_SENTENCE_END, _CLAUSE_END)
        )
        end = next(filter(None, ends), [start + max_length])[-1]
        bounds.append((start, end))
        start = end
    return [*bounds, (start, len(text))] if text else []
