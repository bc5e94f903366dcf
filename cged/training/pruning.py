"""Structured pruning of a BERT model: whole layers, channels, attention heads and neurons."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from cged.config.recipe import PruningSettings
from cged.errors import InputError
from cged.models.layers.head import Tensors
from cged.models.multitask import MultiTaskModel
from cged.models.store.directory import ENCODER_PREFIX

_LAYER_PREFIX = "encoder.encoder.layer."


def build_pruned_config(config: dict[str, Any], settings: PruningSettings) -> dict[str, Any]:
    """The configuration of the encoder that `settings` leaves of the one with `config`."""
    if config["model_type"] != "bert":
        raise InputError(f"encoder.prune: model_type={config['model_type']!r}; expected 'bert'")
    head_size = config["hidden_size"] // config["num_attention_heads"]
    if settings.hidden_size % head_size:
        raise InputError(f"encoder.prune.hidden_size must be a multiple of {head_size}")
    sizes = settings.model_dump(exclude={"layers"})
    for key, size in (sizes | {"num_hidden_layers": max(settings.layers) + 1}).items():
        if size > config[key]:
            raise InputError(f"encoder.prune needs {key}={size}; start_from has {config[key]}")
    sizes["num_attention_heads"] = settings.hidden_size // head_size
    return config | sizes | {"num_hidden_layers": len(settings.layers)}


def _find_top_indices(scores: Tensor, count: int) -> Tensor:
    return scores.topk(count).indices.sort().values


def _measure_activations(source: MultiTaskModel, texts: Sequence[str]) -> tuple[Tensor, Tensors]:
    """Each channel's mean square, and the output norm that each input of a projection causes."""
    ids, mask = (torch.as_tensor(a, device=source.device) for a in source.vocabulary.encode(texts))
    importances, handles = {}, []
    for name, module in source.named_modules():
        if name.endswith("output.dense"):

            def record_input(linear: Any, inputs: tuple[Tensor], name: str = name) -> None:
                importances[name] = inputs[0][mask > 0].std(0) * linear.weight.norm(dim=0)

            handles.append(module.register_forward_pre_hook(record_input))
    layers = source.encoder(input_ids=ids, attention_mask=mask, output_hidden_states=True)
    for handle in handles:
        handle.remove()
    squares = [states[mask > 0].square().mean(0) for states in layers.hidden_states[1:]]
    return torch.stack(squares).sum(0), importances


@torch.no_grad()
def prune_weights(
    source: MultiTaskModel, student: MultiTaskModel, layers: Sequence[int], texts: Sequence[str]
) -> Tensors:
    """Weights in `student`'s shapes, from the parts of `source` that are most active on `texts`.

    `layers` are the source's layers that the student keeps.
    """
    config, source_width = student.encoder.config, source.encoder.config.hidden_size
    channel_scores, importances = _measure_activations(source, texts)
    channels = _find_top_indices(channel_scores, config.hidden_size)
    head_size = config.hidden_size // config.num_attention_heads
    originals, weights = dict(source.named_parameters()), {}
    for index, layer in enumerate(layers):
        prefix = f"{_LAYER_PREFIX}{layer}."
        head_scores = importances[f"{prefix}attention.output.dense"].view(-1, head_size).norm(dim=1)
        heads = _find_top_indices(head_scores, config.num_attention_heads)
        columns = (
            torch.arange(source_width, device=heads.device).view(-1, head_size)[heads].flatten()
        )
        neurons = _find_top_indices(importances[f"{prefix}output.dense"], config.intermediate_size)
        selections = {  # by module: its output indices, and its input indices
            **{f"attention.self.{name}": (columns, channels) for name in ("query", "key", "value")},
            "attention.output.dense": (channels, columns),
            "attention.output.LayerNorm": (channels, None),
            "intermediate.dense": (neurons, channels),
            "output.dense": (channels, neurons),
            "output.LayerNorm": (channels, None),
        }
        for module, (outputs, inputs) in selections.items():
            weight, bias = (originals[f"{prefix}{module}.{p}"][outputs] for p in ("weight", "bias"))
            name = f"{_LAYER_PREFIX}{index}.{module}"
            weights[f"{name}.weight"] = weight if inputs is None else weight[:, inputs]
            weights[f"{name}.bias"] = bias
    # Elsewhere, an axis that shrinks holds one or more whole states.
    targets = dict(student.named_parameters())
    for name, weight in originals.items():
        if name in targets and not name.startswith(_LAYER_PREFIX):
            for axis, size in enumerate(targets[name].shape):
                is_state_axis = size * source_width == weight.shape[axis] * config.hidden_size
                if is_state_axis and size != weight.shape[axis]:
                    states = weight.unflatten(axis, (-1, source_width))
                    weight = states.index_select(axis + 1, channels).flatten(axis, axis + 1)
            weights[name] = weight
        elif not name.startswith(ENCODER_PREFIX):
            weights[name] = weight
    return weights
