"""Exporting a model for distribution: graph templates from PyTorch, and 8-bit weights."""

import io
import warnings
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import onnx
import torch

from cged.models.layers.engine import REPLACEMENT_METHOD, get_graph_name
from cged.models.loading import load_network
from cged.models.multitask import MultiTaskModel
from cged.models.runtime.bert_graph import read_calibrated_layers
from cged.models.runtime.calibration import SHORT_CALIBRATION_TEXTS, quantize_encoder
from cged.models.store.directory import (
    ENCODER_PREFIX,
    WORD_EMBEDDINGS,
    ModelDirectory,
    save_model_directory,
)
from cged.models.store.encoder_weights import EncoderWeights
from cged.models.store.templates import WEIGHT_INPUT_PREFIX, rename_inputs, write_templates
from cged.models.store.weights import QuantizedMatrix, quantize_for_storage

_OPSET = 20


class _MethodWrapper(torch.nn.Module):
    """Presents one graph method as `forward`, with positional inputs and outputs."""

    def __init__(self, network: MultiTaskModel, head_name: str, method: str) -> None:
        super().__init__()
        self.network, self.example = network, network.get_example_inputs(head_name, method)
        owner = network if method == REPLACEMENT_METHOD else network.heads[head_name]
        self.method = getattr(owner, method)

    def forward(self, *arguments: torch.Tensor) -> Any:
        return tuple(self.method(**dict(zip(self.example, arguments, strict=True))).values())


def _export_template(network: MultiTaskModel, head_name: str, method: str) -> onnx.GraphProto:
    module, file = _MethodWrapper(network, head_name, method).eval(), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # tracing warns of each Python condition
        torch.onnx.export(
            module,
            tuple(module.example.values()),
            file,  # type: ignore[arg-type]
            input_names=list(module.example),
            output_names=list(module.method(**module.example)),
            dynamic_axes={name: [0, 1] for name in module.example},
            opset_version=_OPSET,
            dynamo=False,
            # These two keep each weight a separate input, under its own name.
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
        )
    graph = onnx.load_from_string(file.getvalue()).graph
    # A tied weight has several names in the state dict, and one in the weights file.
    stored_names = {id(weight): name for name, weight in network.named_parameters()}
    weight_inputs = {
        name: WEIGHT_INPUT_PREFIX + stored_names[id(tensor)]
        for name, tensor in module.state_dict(keep_vars=True).items()
        if id(tensor) in stored_names
    }
    rename_inputs(graph, weight_inputs)
    buffers = [tensor for tensor in graph.initializer if tensor.name not in weight_inputs]
    return onnx.helper.make_graph(graph.node, method, graph.input, graph.output, buffers)


def export_templates(directory: ModelDirectory) -> dict[str, onnx.GraphProto]:
    """Return the template of each graph method of `directory`, by graph name."""
    network = load_network(directory)
    methods = [(name, m) for name, head in network.heads.items() for m in head.graph_methods]
    if network.replacement_head is not None:
        methods.append((directory.head_name, REPLACEMENT_METHOD))
    return {get_graph_name(*method): _export_template(network, *method) for method in methods}


def add_graphs(path: Path) -> None:
    """Let the model in `path` run without PyTorch, if its encoder can."""
    if (directory := ModelDirectory(path)).supports_onnx:
        write_templates(directory, export_templates(directory))


def export_model(
    source: Path, target: Path, calibration_texts: Sequence[str] = SHORT_CALIBRATION_TEXTS
) -> None:
    """Write a compact copy of a model, with 8-bit weights and graph templates.

    A self-contained BERT or ELECTRA encoder keeps only the embedding rows that its vocabulary uses.
    It is rounded once, to the very integers that ONNX Runtime multiplies.

    Args:
        source: A model directory of any format version. Weights in 8 bits are copied unchanged.
        target: The output directory, which may be `source`.
        calibration_texts: Typical inputs, from which the encoder's scales are computed.
    """
    directory = ModelDirectory(source)
    metadata, vocabulary = deepcopy(directory.metadata), directory.vocabulary
    weights = {name: directory.weights.read_stored(name) for name in directory.weights}
    if (
        directory.is_self_contained
        and directory.supports_onnx
        and not read_calibrated_layers(directory)
    ):
        config = metadata["encoder"]["config"]
        layers = quantize_encoder(EncoderWeights(directory), config, vocabulary, calibration_texts)
        for module, (matrix, bias) in layers.items():
            weights[f"{ENCODER_PREFIX}{module}.weight"] = matrix
            weights[f"{ENCODER_PREFIX}{module}.bias"] = bias
        weights[WORD_EMBEDDINGS] = directory.weights[WORD_EMBEDDINGS][vocabulary.list_token_ids()]
        vocabulary = vocabulary.compact()
        config |= {
            "vocab_size": len(vocabulary.list_token_ids()),
            "pad_token_id": vocabulary.padding,
        }
    for name, weight in weights.items():
        if not isinstance(weight, QuantizedMatrix):
            weights[name] = quantize_for_storage(weight)
    save_model_directory(target, metadata, vocabulary, weights)
    add_graphs(target)
