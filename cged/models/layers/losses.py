"""One cross-entropy for gold labels and for distillation, shared by every head."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class LossTerm(NamedTuple):
    """One output of a head, with its labels. Scalars broadcast over the shape of `labels`.

    The term is binary if `logits` and `labels` have one shape. Otherwise `logits` has a last axis
    of classes, and `labels` holds class indices or IGNORED_CLASS.
    """

    logits: Tensor
    labels: Tensor
    use_distillation: Tensor  # 1 where teachers' probabilities are mixed with a label
    weights: Tensor | float = 1.0  # 0 where the output is undefined
    is_labelled: Tensor | float = 1.0  # 0 where `labels` is unknown, so that only teachers count
    confidence: Tensor | float = 1.0  # scales this model's probabilities when it is a teacher
    label_smoothing: float = 0.0

    @property
    def is_binary(self) -> bool:
        return self.logits.shape == self.labels.shape

    def compute_probabilities(self) -> Tensor:
        if self.is_binary:
            return self.logits.float().sigmoid() * self.confidence
        confidence = self.confidence
        scale = confidence[..., None] if isinstance(confidence, Tensor) else confidence
        return self.logits.float().softmax(-1) * scale


def compute_term_loss(
    term: LossTerm, teacher_terms: Sequence[LossTerm] = (), distillation_weight: float = 0.0
) -> Tensor:
    """The summed cross-entropy of `term`, with no host synchronization.

    The mean probabilities of `teacher_terms` are the target where there is no label. Elsewhere they
    have `distillation_weight` in it, if `term.use_distillation` is set.
    """
    logits, gold_weights = term.logits.float(), term.is_labelled
    soft_targets = teacher_weights = logits.new_zeros(())
    if teacher_terms:
        gold_weights = gold_weights * (1 - distillation_weight * term.use_distillation)
        teacher_weights = (1 - gold_weights) / len(teacher_terms)
        soft_targets = sum((each.compute_probabilities() for each in teacher_terms), soft_targets)
    if term.is_binary:
        # The cross-entropy of logit x and target t is softplus(x) - t x, which is linear in t.
        total_weights = gold_weights + teacher_weights * len(teacher_terms)
        targets = gold_weights * term.labels + teacher_weights * soft_targets
        losses = total_weights * functional.softplus(logits) - targets * logits
        return (losses * term.weights).sum()
    scores, labels = logits.log_softmax(-1), term.labels.long()
    gold_scores = scores.gather(-1, labels.clamp(min=0)[..., None])[..., 0]
    if term.label_smoothing:
        gold_scores = torch.lerp(gold_scores, scores.mean(-1), term.label_smoothing)
    losses = -gold_scores * (labels >= 0) * gold_weights
    if teacher_terms:
        losses = losses - (scores * soft_targets).sum(-1) * teacher_weights
    return (losses * term.weights).sum()
