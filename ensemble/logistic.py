"""Logistic regression, which calibrates votes into probabilities."""

from collections.abc import Sequence

import numpy as np

from ensemble.candidates import Array

_MAX_STEP_COUNT = 30
_TOLERANCE = 1e-5


def logit(probabilities: Array) -> Array:
    clipped = probabilities.clip(0.005, 0.995)
    logits: Array = np.log(clipped / (1 - clipped))
    return logits


def sigmoid(logits: Array) -> Array:
    probabilities: Array = (1 + np.tanh(logits / 2)) / 2
    return probabilities


def fit_logistic(
    features: Array, labels: Array, prior: Sequence[float], weights: Array | float = 1.0
) -> Array:
    """Fit coefficients for `features` [examples, features] to `labels`, by Newton's method.

    An L2 penalty of 1 pulls them towards `prior`; `weights` scales each example's loss.
    """
    coefficients = np.zeros(len(prior))
    for _ in range(_MAX_STEP_COUNT):
        fitted = sigmoid(features @ coefficients)
        gradient = features.T @ (weights * (labels - fitted)) - (coefficients - prior)
        hessian = (features.T * (weights * fitted * (1 - fitted))) @ features + np.eye(len(prior))
        step = np.linalg.solve(hessian, gradient)
        coefficients += step
        if np.abs(step).max() < _TOLERANCE:
            break
    return coefficients
