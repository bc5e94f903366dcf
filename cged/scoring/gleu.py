"""GLEU (Napoles et al., 2015 and 2016) over character n-grams."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cged.parallel_text.corpus import Corpus
from cged.scoring.counts import divide_or_zero
from cged.scoring.evaluation import Evaluation
from cged.scoring.hypotheses import pair_texts

MAX_ORDER = 4


@dataclass(frozen=True)
class GleuScores:
    hypothesis_length: float
    reference_length: float
    matches: tuple[float, ...]  # for each n-gram order, less the penalty
    totals: tuple[float, ...]

    @classmethod
    def from_rows(cls, rows: Any) -> Self:
        return cls(rows[0], rows[1], tuple(rows[2 : 2 + MAX_ORDER]), tuple(rows[2 + MAX_ORDER :]))

    @property
    def gleu(self) -> float:
        """The geometric mean of the n-gram precisions, times the brevity penalty."""
        precisions = list(map(divide_or_zero, self.matches, self.totals, strict=True))
        length_ratio = divide_or_zero(self.reference_length, self.hypothesis_length)
        brevity_penalty = np.exp(np.minimum(0, 1 - length_ratio))
        value = np.prod(precisions, axis=0) ** (1 / MAX_ORDER) * brevity_penalty
        gleu: float = value if value.ndim else float(value)
        return gleu

    @property
    def error_count(self) -> float:
        missing_length: float = np.maximum(0, self.reference_length - self.hypothesis_length)
        return sum(self.totals) - sum(self.matches) + MAX_ORDER * missing_length

    def get_measures(self) -> dict[str, float]:
        return {"gleu": self.gleu}

    get_columns = to_dict = get_measures


def _count_ngrams(text: str, order: int) -> Counter[str]:
    return Counter([text[start : start + order] for start in range(len(text) - order + 1)])


def _count_statistics(source: str, hypothesis: str, references: list[str]) -> list[float]:
    """One unit's statistics, averaged over `references`.

    The average is the expected value of the paper's random choice of one reference a sentence.
    """
    matches, totals = [], []
    for order in range(1, MAX_ORDER + 1):
        source_counts, counts = _count_ngrams(source, order), _count_ngrams(hypothesis, order)
        match_count = 0
        for reference in references:
            expected = _count_ngrams(reference, order)
            # An n-gram of the source that the reference lacks is a penalty.
            uncorrected = (counts.keys() - expected.keys()) & source_counts.keys()
            penalty = sum(min(counts[ngram], source_counts[ngram]) for ngram in uncorrected)
            match_count += max(0, (counts & expected).total() - penalty)
        matches.append(match_count / len(references))
        totals.append(counts.total())
    return [len(hypothesis), sum(map(len, references)) / len(references), *matches, *totals]


def evaluate_gleu(run: Corpus, references: Corpus) -> Evaluation[GleuScores]:
    """Score `run`, which is aligned to `references`."""
    counts = {row[0]: _count_statistics(*row[1:]) for row in pair_texts(run, references)}
    return Evaluation.from_counts("gleu", GleuScores, counts)
