"""Checking a recipe's data and models, and estimating its size, without training."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cged.config.recipe import Recipe
from cged.models.store.directory import ModelDirectory
from cged.training.dataset import CorpusStore
from cged.training.initialization import create_model
from cged.training.loop import open_datasets
from cged.training.optimization import has_prefix

_FLOAT_BYTES = 4
# Values that a Transformer layer keeps for the backward pass, for each token and channel
# (Korthikanti et al. 2022).
_ACTIVATIONS_PER_CHANNEL = 17


class SourceEstimate(NamedTuple):
    stage: str
    path: str
    unit_count: int  # in the file
    token_count: int  # drawn in the stage


class TrainingEstimate(NamedTuple):
    sources: list[SourceEstimate]
    step_count: int
    development_unit_count: int
    parameter_count: int
    trained_parameter_count: int
    memory_bytes: int  # in fp32, for weights, optimizer state and activations


def estimate_training(recipe: Recipe, threads: int | None = None) -> TrainingEstimate:
    """Read every file that `recipe` names with `threads` cores, and check it as training would."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        store = CorpusStore(recipe, Path(temporary_directory), threads)
        datasets = open_datasets(recipe, store, process_count=1)
        development_unit_count = len(store.read_development_units())
    sources = [
        SourceEstimate(dataset.stage.name, s.source.path, s.corpus.unit_count, s.token_count)
        for dataset in datasets
        for s in dataset.streams
    ]
    model = create_model(recipe, load_weights=False)
    sizes = {name: parameter.numel() for name, parameter in model.named_parameters()}
    trained = {
        name: sizes[name]
        for name, parameter in model.named_parameters()
        if parameter.requires_grad and not any(has_prefix(name, each) for each in recipe.frozen)
    }
    # A trained weight also has a gradient, two moments, and perhaps a moving average.
    value_count = sum(sizes.values()) + sum(trained.values()) * (3 + bool(recipe.ema_decay))
    for reference in recipe.teachers:
        config = ModelDirectory(reference).metadata["encoder"]["config"]
        width, layer_count = config.get("hidden_size", 0), config.get("num_hidden_layers", 0)
        value_count += width * (12 * width * layer_count + config["vocab_size"])
    if model.encoder:
        config = model.encoder.config
        is_trained = any(has_prefix(name, "encoder") for name in trained)
        layer_count = config.num_hidden_layers + 1 if is_trained else 2  # one for the heads
        token_values = _ACTIVATIONS_PER_CHANNEL * config.hidden_size * layer_count
        value_count += recipe.batch_tokens * token_values
    if recipe.architecture == "transformer":
        layer_values = 3 * _ACTIVATIONS_PER_CHANNEL * recipe.transformer.width
        output_values = 3 * len(model.vocabulary.answers)
        value_count += recipe.batch_tokens * (
            layer_values * recipe.transformer.layers + output_values
        )
    return TrainingEstimate(
        sources,
        sum(dataset.step_count for dataset in datasets),
        development_unit_count,
        sum(sizes.values()),
        sum(trained.values()),
        value_count * _FLOAT_BYTES,
    )
