"""The optimizers, the learning rate schedule and the moving average of the weights."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.optim import AdamW, Optimizer

from cged.config.recipe import Recipe, Stage


def has_prefix(parameter_name: str, prefix: str) -> bool:
    """Whether `prefix` is the parameter's name, or that of a module that holds it."""
    return f"{parameter_name}.".startswith(f"{prefix}.")


def compute_learning_rate(stage: Stage, step: int, step_count: int) -> float:
    """A linear warmup, a constant rate, and a linear decay, at `step` of `step_count`."""
    warmup_steps = stage.warmup_ratio * step_count
    if step < warmup_steps:
        return stage.learning_rate * min(1, (step + 1) / warmup_steps)
    decay_start = max(warmup_steps, stage.decay_start_ratio * step_count)
    decayed = max(0, step - decay_start) / (step_count - decay_start)
    return stage.learning_rate * (1 - decayed * (1 - stage.final_learning_rate_ratio))


def build_optimizers(recipe: Recipe, parameters: Mapping[str, Tensor]) -> list[Optimizer]:
    """AdamW, and with `optimizer = "muon"` also Muon for the encoder layers' matrices.

    Each parameter group holds its `learning_rate_ratio`.
    """
    grouped: dict[tuple[bool, float, float], list[Tensor]] = defaultdict(list)
    for name, parameter in parameters.items():
        ratio, decay = 1.0, recipe.weight_decay
        for group in recipe.parameter_groups:  # the last match wins
            if has_prefix(name, group.prefix):
                ratio = group.learning_rate_ratio
                decay = recipe.weight_decay if group.weight_decay is None else group.weight_decay
        is_matrix = parameter.ndim == 2 and has_prefix(name, "encoder") and ".layer." in name
        grouped[is_matrix and recipe.optimizer == "muon", ratio, decay].append(parameter)
    groups: dict[bool, list[dict[str, Any]]] = defaultdict(list)
    for (use_muon, ratio, decay), members in grouped.items():
        groups[use_muon].append(
            {"params": members, "learning_rate_ratio": ratio, "weight_decay": decay}
        )
    return [
        torch.optim.Muon(each, adjust_lr_fn="match_rms_adamw")
        if use_muon
        else AdamW(each, betas=(0.9, 0.98), fused=True)
        for use_muon, each in groups.items()
    ]


class WeightAverage:
    """An exponential moving average of the trained `weights`. With a `decay` of 0 it is empty.

    Unlike PyTorch's AveragedModel, it keeps no second copy of the frozen weights.
    """

    def __init__(self, weights: Mapping[str, Tensor], decay: float) -> None:
        self._decay = decay
        self._weights = {name: w for name, w in weights.items() if decay and w.requires_grad}
        self.means = {name: weight.detach().clone() for name, weight in self._weights.items()}

    def update_means(self, step_count: int) -> None:
        if self.means:
            # The decay is lower at first, so that the initial weights fade quickly.
            decay = min(self._decay, step_count / (step_count + 9))
            update = torch.optim.swa_utils.get_ema_multi_avg_fn(decay)
            update(list(self.means.values()), list(self._weights.values()), step_count)

    def _swap_weights(self) -> None:
        for name, weight in self._weights.items():
            weight.data, self.means[name] = self.means[name], weight.data
        torch.clear_autocast_cache()

    @contextmanager
    def apply_means(self) -> Iterator[None]:
        """Put the averages in the model for the duration of the block."""
        self._swap_weights()
        try:
            yield
        finally:
            self._swap_weights()
