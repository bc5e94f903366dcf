"""The encoder weights that a model predicts with: stored ones, or the base model's plus LoRA."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import ml_dtypes  # noqa: F401  (registers bfloat16, in which some base models are stored)

from cged.errors import InputError
from cged.extras import require_training
from cged.models.layers.hub import PICKLED_WEIGHTS, SAFETENSORS, fetch_base_model
from cged.models.store.directory import ENCODER_PREFIX, ModelDirectory
from cged.models.store.weights import WeightReader, list_tensors
from cged.text.vocabulary import Array


def _open_base_weights(base_path: Path) -> Mapping[str, Array]:
    if (path := base_path / SAFETENSORS).exists():
        return WeightReader(list_tensors(path))
    if not (path := base_path / PICKLED_WEIGHTS).exists():
        raise InputError(f"the encoder {base_path} has neither {SAFETENSORS} nor {PICKLED_WEIGHTS}")
    require_training(f"reading {path}")
    import torch

    weights = torch.load(path, "cpu", weights_only=True)
    return {name: weight.detach().float().numpy() for name, weight in weights.items()}


class EncoderWeights:
    """Reads one float32 weight at a time, by its name in the bare encoder (`embeddings.…`)."""

    def __init__(self, directory: ModelDirectory) -> None:
        self._directory, self._stored = directory, directory.weights

    @cached_property
    def _base(self) -> tuple[Mapping[str, Array], dict[str, str]]:
        """The base model's weights, and their stored names by their names in the bare encoder."""
        encoder = self._directory.metadata["encoder"]
        if encoder["name"] is None:
            return {}, {}
        weights = _open_base_weights(fetch_base_model(encoder["name"], encoder["revision"]))
        prefix = encoder["config"]["model_type"] + "."
        # The original BERT checkpoints call a LayerNorm's weight and bias gamma and beta.
        return weights, {
            name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): name
            for name in weights
        }

    def __getitem__(self, name: str) -> Array:
        if ENCODER_PREFIX + name in self._stored:
            return self._stored[ENCODER_PREFIX + name]
        base_weights, base_names = self._base
        if name not in base_names:
            raise InputError(f"{self._directory.path}: its encoder has no weight {name}")
        weight = base_weights[base_names[name]]
        module = ENCODER_PREFIX + name.removesuffix(".weight")
        down, up = (self._stored.get(f"{module}.lora_{half}.default.weight") for half in "AB")
        if down is None or up is None:
            return weight
        if weight.shape != (len(up), down.shape[1]):
            raise InputError(f"{self._directory.path}: its adapters do not match its base model")
        merged: Array = weight + up @ down
        return merged
