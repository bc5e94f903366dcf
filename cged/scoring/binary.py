"""Measures of binary classification."""

from collections.abc import Sequence

import numpy as np

from cged.scoring.counts import Counts, divide_or_zero
from cged.scoring.statistics import Array


def _compute_auc(positives: Array, negatives: Array) -> float:
    """The probability that a positive outscores a negative. A tie counts half."""
    ranked = np.sort(negatives)
    below, not_above = ranked.searchsorted(positives), ranked.searchsorted(positives, "right")
    return float(divide_or_zero((below + not_above).sum() / 2, len(positives) * len(negatives)))


def compute_binary_scores(
    probabilities: Sequence[float], labels: Sequence[bool], threshold: float = 0.5
) -> dict[str, float]:
    """Precision, recall, F1 and accuracy of `probabilities` >= `threshold`, and ROC AUC."""
    scores, expected = np.array(probabilities), np.array(labels, dtype=bool)
    predicted = scores >= threshold
    counts = Counts(int((predicted & expected).sum()), int(predicted.sum()), int(expected.sum()))
    return {
        "precision": counts.precision,
        "recall": counts.recall,
        "f1": counts.f1,
        "accuracy": float(divide_or_zero((predicted == expected).sum(), len(scores))),
        "auc": _compute_auc(scores[expected], scores[~expected]),
    }
