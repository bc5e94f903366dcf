"""The model that a run starts with: from a base model, a configuration, or earlier models."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cged.config.recipe import Recipe
from cged.errors import InputError, log
from cged.models.layers.encoder import has_masked_lm, load_config, load_masked_lm, load_tokenizer
from cged.models.layers.hub import fetch_base_model
from cged.models.layers.subwords import is_subword_tokenizer
from cged.models.loading import load_network
from cged.models.multitask import MultiTaskModel
from cged.models.store.directory import ENCODER_PREFIX, ModelDirectory
from cged.text.vocabulary import Vocabulary
from cged.training.pruning import build_pruned_config, prune_weights

_DROPOUT_KEYS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout")
_SHARED_LAYERS = ("context", "unit")  # a new head starts with these from the primary head


def _read_base_model(name: str, revision: str | None) -> tuple[dict[str, Any], Vocabulary]:
    """Encoder metadata that names the base model so that it means the same later and elsewhere."""
    if Path(name).is_dir():
        name = str(Path(name).resolve())
    else:
        revision = fetch_base_model(name, revision, weights=False).name
    tokenizer, config = load_tokenizer(name, revision), load_config(name, revision)
    encoder = {"config": config.to_diff_dict(), "name": name, "revision": revision}
    encoder["subwords"] = is_subword_tokenizer(tokenizer)
    return encoder, Vocabulary.from_tokenizer(tokenizer)


def _build_encoder_metadata(
    recipe: Recipe, start: ModelDirectory | None
) -> tuple[dict[str, Any], Vocabulary]:
    settings = recipe.encoder
    encoder: dict[str, Any] = {"lora_rank": 0, "first_tuned_layer": 0}
    if start:
        encoder, vocabulary = dict(start.metadata["encoder"]), start.vocabulary
        if not encoder["name"] and (settings.name or settings.lora_rank):
            raise InputError(
                f"start_from={start.name} has no base model: remove encoder.name and "
                "encoder.lora_rank, or start from a model with adapters, such as large"
            )
    if settings.name:
        base, base_vocabulary = _read_base_model(settings.name, settings.revision)
        if base["name"] != encoder.get("name"):
            encoder |= base
        if not start:
            vocabulary = base_vocabulary
    config = dict(encoder["config"])
    if unknown_keys := settings.config.keys() - config.keys():
        raise InputError(f"encoder.config.{min(unknown_keys)}: the configuration has no such key")
    config |= settings.config
    if settings.prune:
        config = build_pruned_config(config, settings.prune)
    if settings.prune or settings.config:  # no base model fits it
        encoder |= {"lora_rank": 0, "first_tuned_layer": 0}
        encoder |= {} if encoder["subwords"] else {"name": None, "revision": None}
    if settings.keep_layers:
        key = "n_layer" if "n_layer" in config else "num_hidden_layers"
        config[key] = min(settings.keep_layers, config[key])
    if settings.dropout is not None:
        config |= {key: settings.dropout for key in _DROPOUT_KEYS if key in config}
    keys = {"lora_rank", "first_tuned_layer", "subwords"}
    encoder |= settings.model_dump(include=keys, exclude_none=True)
    return encoder | {"config": config}, vocabulary


def _average_weights(weights: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
    shapes = [{name: tuple(w.shape) for name, w in each.items()} for each in weights]
    if any(each != shapes[0] for each in shapes):
        raise InputError("start_from: the models have different weights, so cannot be averaged")
    return {
        name: torch.stack([torch.as_tensor(each[name]) for each in weights]).mean(0)
        for name in shapes[0]
    }


@torch.no_grad()
def _copy_weights(model: MultiTaskModel, weights: Mapping[str, Tensor], primary_name: str) -> int:
    """Copy the weights whose names and shapes fit, and count them."""
    parameters, copied_names = model.get_stored_weights(), set()
    for name, parameter in parameters.items():
        weight = weights.get(name)
        if weight is None and name.startswith("heads.") and name.split(".")[2] in _SHARED_LAYERS:
            weight = weights.get(f"heads.{primary_name}.{name.split('.', 2)[2]}")
        if weight is not None and name == "replacement_head.steps.weight":
            row_count = min(len(parameter), len(weight))  # lexicon features allow one more step
            parameter, weight = parameter[:row_count], weight[:row_count]
        if weight is not None and weight.shape == parameter.shape:
            parameter.copy_(weight)
            copied_names.add(name)
    uncopied = [name for name in weights.keys() - copied_names if name.startswith(ENCODER_PREFIX)]
    if uncopied and model.encoder:
        raise InputError(f"start_from has other encoder settings: {min(uncopied)} does not fit")
    return len(copied_names)


def _warn_of_untrained_masked_lm(encoder: Mapping[str, Any]) -> None:
    try:
        load_masked_lm(encoder["name"], encoder["revision"])
    except InputError as error:
        log.warning("%s: the replacement head starts from random weights", error)


def create_model(
    recipe: Recipe, calibration_texts: Sequence[str] = (), load_weights: bool = True
) -> MultiTaskModel:
    """Build `recipe`'s model. Pruning measures activations on `calibration_texts`.

    Without `load_weights` the parameters have shapes but no values.
    """
    starts = [ModelDirectory(reference) for reference in recipe.start_from]
    start = starts[0] if starts else None
    if any(each.vocabulary != starts[0].vocabulary for each in starts):
        raise InputError("start_from: the models have different vocabularies")
    encoder, vocabulary = _build_encoder_metadata(recipe, start)
    heads = recipe.build_head_metadata(dict(start.head["config"]) if start else {})
    metadata = {"max_length": recipe.max_length, "encoder": encoder, "heads": heads}
    start_rank = start.metadata["encoder"]["lora_rank"] if start else 0
    merges_adapters = bool(start_rank and not encoder["lora_rank"])
    has_encoder = start and (merges_adapters or start.is_self_contained)
    pretrained = not (has_encoder or recipe.encoder.config or recipe.encoder.prune)
    if encoder["lora_rank"] and not pretrained:
        raise InputError("encoder.lora_rank requires an unchanged base model: set it to 0")
    with nullcontext() if load_weights else torch.device("meta"):
        model = MultiTaskModel(metadata, vocabulary, pretrained and load_weights)
    if not load_weights:
        return model
    if not start:
        if pretrained and model.replacement_head and has_masked_lm(encoder):
            _warn_of_untrained_masked_lm(encoder)
        return model
    if pruning := recipe.encoder.prune:
        if len(starts) > 1:
            raise InputError("encoder.prune requires one model in start_from")
        weights = prune_weights(load_network(start), model, pruning.layers, calibration_texts)
    elif merges_adapters:
        weights = _average_weights([dict(load_network(s).named_parameters()) for s in starts])
    else:
        weights = _average_weights([each.weights for each in starts])
    if recipe.encoder.config:
        weights = {name: w for name, w in weights.items() if not name.startswith(ENCODER_PREFIX)}
    count = _copy_weights(model, weights, start.head_name)
    total = len(model.get_stored_weights())
    log.info("initialized %d of %d weights from %s", count, total, ", ".join(recipe.start_from))
    return model
