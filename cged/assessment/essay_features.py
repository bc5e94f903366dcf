"""The features of an essay: n-grams, length, lexical diversity and error rates."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

import rjieba

from annotate.edits import ErrorType
from annotate.segment import HAN

_WINDOW_SIZE = 50


def _is_chinese(text: str) -> bool:
    return 3 * len(re.findall(f"[{HAN}]", text)) > len(text)


def _tokenize(text: str) -> tuple[list[str], list[str]]:
    """Return the words of `text` and their parts of speech; outside Chinese, their suffixes."""
    if _is_chinese(text):
        tagged = [pair for pair in rjieba.tag(text) if pair[0].strip()]
        return [word for word, _ in tagged], [f"/{tag}" for _, tag in tagged]
    words = re.findall(r"\w+|[^\w\s]", text.lower())
    return words, [f"-{word[-2:]}" if len(word) > 3 else f"={word}" for word in words]


def generate_ngrams(text: str) -> Iterator[str]:
    """Yield the 1- to 3-grams of the words of `text`, and of their parts of speech."""
    for tokens in _tokenize(text):
        for n in (1, 2, 3):
            yield from (" ".join(tokens[i : i + n]) for i in range(len(tokens) - n + 1))


def compute_measures(text: str) -> dict[str, float]:
    """Return the measures of length and lexical diversity of `text`, by name."""
    words = [token for token in _tokenize(text)[0] if token.isalnum()] or [""]
    counts, word_count = Counter(words), len(words)
    sentence_count = max(1, len(re.findall(r"[.!?。！？]+", text)))
    window_starts = range(0, max(1, word_count - _WINDOW_SIZE + 1), 5)
    windows = (words[start : start + _WINDOW_SIZE] for start in window_starts)
    return {
        "log words": math.log(word_count),
        "log distinct words": math.log(len(counts)),
        "log sentences": math.log(sentence_count),
        "log paragraphs": math.log(len(re.findall(r"\n\s*", text)) + 1),
        "log words a sentence": math.log(word_count / sentence_count),
        "word length": fmean(map(len, words)),
        "long words": fmean(len(word) > (2 if word[:1] > "⺀" else 7) for word in words),
        "type-token ratio": len(counts) / word_count,
        "root type-token ratio": len(counts) / math.sqrt(word_count),
        "moving type-token ratio": fmean(len(set(window)) / len(window) for window in windows),
        "words used once": sum(count == 1 for count in counts.values()) / word_count,
        "commas a word": len(re.findall("[,，、]", text)) / word_count,
        "other punctuation a word": len(re.findall(r'[;:()"“”«»；：（）]', text)) / word_count,
    }


def compute_error_rates(texts: Sequence[str]) -> list[dict[str, float]]:
    """Return, for each of `texts`, the diagnosed errors of each type per 100 characters."""
    from cged.pipeline import load

    rates = []
    for diagnosis in load(fast=True).diagnose(texts):
        counts, length = Counter(e.type for e in diagnosis.edits), max(len(diagnosis.text), 1)
        rates.append({f"{name} errors": 100 * counts[name] / length for name in ErrorType})
    return rates
