"""Building the PyTorch network of a model directory."""

from cged.errors import InputError
from cged.models.layers.encoder import merge_adapters
from cged.models.multitask import MultiTaskModel
from cged.models.store.directory import ModelDirectory


def load_network(directory: ModelDirectory) -> MultiTaskModel:
    """Return the network of `directory` for prediction: in float32, with its adapters merged."""
    weights, pretrained = directory.weights, not directory.is_self_contained
    network = MultiTaskModel(directory.metadata, directory.vocabulary, pretrained)
    try:
        network.load_stored_weights(weights)
    except InputError as error:
        raise InputError(f"{directory.path}: {error}") from None
    for name, head in directory.metadata["heads"].items():
        network.heads[name].inference |= head["inference"]
    merge_adapters(network)
    return network.eval().requires_grad_(False)
