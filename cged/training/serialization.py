"""Writing a trained model as a model directory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from cged.config.recipe import Recipe
from cged.config.vote_settings import dump_settings
from cged.errors import log
from cged.models.layers.encoder import load_base_model, load_tokenizer
from cged.models.loading import load_network
from cged.models.multitask import MultiTaskModel
from cged.models.runtime.export import add_graphs
from cged.models.store.directory import ModelDirectory, save_model_directory
from cged.training.evaluation import Evaluation


def save_model(
    recipe: Recipe, model: MultiTaskModel, evaluations: Mapping[str, Evaluation]
) -> None:
    """Write `model` to `recipe.output`. A head that is not in `evaluations` stays untuned."""
    dtype = torch.float32 if model.stores_encoder else torch.float16
    weights = {
        n: w.detach().to("cpu", dtype).numpy() for n, w in model.get_stored_weights().items()
    }
    heads = {}
    for name, head in model.heads.items():
        evaluation = evaluations.get(name, Evaluation())
        heads[name] = model.metadata["heads"][name] | {
            "inference": head.inference | evaluation.inference,
            "vote": dump_settings(evaluation.settings),
            "development_scores": {key: round(x, 4) for key, x in evaluation.scores.items()},
        }
    record = recipe.model_dump(mode="json", exclude_unset=True)
    metadata: Any = {**model.metadata, "heads": heads, "recipe": record}
    save_model_directory(Path(recipe.output), metadata, model.vocabulary, weights)


def finalize_directory(recipe: Recipe) -> None:
    """Let the model predict without PyTorch, or write a syntax model's encoder for recipes."""
    path = Path(recipe.output)
    if recipe.group != "syntax":
        add_graphs(path)
        return
    model = load_network(ModelDirectory(path))
    encoder = model.metadata["encoder"]
    if not encoder["name"]:
        log.warning("%s has no base model to copy: name it as start_from in a recipe", path)
        return
    base_model = load_base_model(encoder, pretrained=True)
    base_model.base_model.load_state_dict(model.encoder.state_dict())
    base_model.save_pretrained(path / "encoder")
    load_tokenizer(encoder["name"], encoder["revision"]).save_pretrained(path / "encoder")
