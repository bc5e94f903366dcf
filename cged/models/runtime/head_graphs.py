"""Filling a model's graph templates with its weights, and quantizing the large products."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from cged.errors import InputError
from cged.models.runtime.graph import Graph, write_graph
from cged.models.runtime.quantize import add_quantized_matmul, quantize_matrix, quantize_per_token
from cged.models.store.directory import ENCODER_PREFIX, ModelDirectory
from cged.models.store.encoder_weights import EncoderWeights
from cged.models.store.references import GRAPHS_FILE
from cged.models.store.templates import WEIGHT_INPUT_PREFIX
from cged.text.vocabulary import Array

_MIN_QUANTIZED_SIZE = 70_000  # weights; a smaller product is not worth the rounding error

# Operators that heads apply to weights. Folding them exposes the constant matrix of a product.
_FOLDED_OPERATORS: dict[str, Callable[..., Array]] = {
    "Identity": lambda array: array,
    "Transpose": lambda array, perm=None: np.transpose(array, perm),
    "Gather": lambda array, indices, axis=0: np.take(array, indices, axis),
}


class _TemplateCompiler:
    """Copies a template's nodes into `graph`, folding those that read only `constants`."""

    def __init__(self, graph: Graph, constants: dict[str, Array]) -> None:
        self._graph, self._constants = graph, constants
        self._quantize_input = cache(partial(quantize_per_token, graph))
        self._lookups: dict[str, tuple[Array, str]] = {}  # values that are `table[indices]`

    def _add_lookup(self, table: Array, indices: str, output: str) -> None:
        if indices in self._lookups:  # so the graph holds only the embeddings of the answers
            rows, indices = self._lookups[indices]
            table = table[rows]
        self._lookups[output] = table, indices
        self._graph.add_node("Gather", table, indices, output=output)

    def _add_product(self, node: onnx.NodeProto, matrix: Array) -> None:
        inputs, bias = self._quantize_input(node.input[0]), node.input[2:]
        product = add_quantized_matmul(self._graph, inputs, quantize_matrix(matrix))
        self._graph.add_node("Add" if bias else "Identity", product, *bias, output=node.output[0])

    def add_node(self, node: onnx.NodeProto) -> None:
        operator, output = node.op_type, node.output[0]
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        arrays: list[Any] = [self._constants.get(name) for name in node.input]
        if operator == "Constant":
            self._constants[output] = onnx.numpy_helper.to_array(attributes["value"])
        elif operator in _FOLDED_OPERATORS and all(array is not None for array in arrays):
            self._constants[output] = _FOLDED_OPERATORS[operator](*arrays, **attributes)
        elif operator == "Gather" and arrays[0] is not None and not attributes.get("axis"):
            self._add_lookup(arrays[0], node.input[1], output)
        elif operator in ("MatMul", "Gemm") and np.size(arrays[1]) >= _MIN_QUANTIZED_SIZE:
            self._add_product(node, arrays[1] if attributes.get("transB") else arrays[1].T)
        else:
            self._graph.nodes.append(node)


def _read_weight(directory: ModelDirectory, value: onnx.ValueInfoProto) -> Array:
    """Return the weight that the template input `value` stands for."""
    name = value.name.removeprefix(WEIGHT_INPUT_PREFIX)
    if name.startswith(ENCODER_PREFIX):
        return EncoderWeights(directory)[name.removeprefix(ENCODER_PREFIX)]
    if directory.shapes.get(name) != tuple(d.dim_value for d in value.type.tensor_type.shape.dim):
        path = directory.path / GRAPHS_FILE
        raise InputError(f"{path} belongs to another model: it does not match {name}; delete it")
    return directory.weights[name]


def _fill_template(graph: Graph, template: onnx.GraphProto, directory: ModelDirectory) -> None:
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in template.initializer}
    for value in template.input:
        if value.name.startswith(WEIGHT_INPUT_PREFIX):
            constants[value.name] = _read_weight(directory, value)
        elif value.name not in constants:
            graph.inputs.append(value)
    graph.outputs.extend(template.output)
    compiler = _TemplateCompiler(graph, constants)
    for node in template.node:
        compiler.add_node(node)
    for name in sorted(constants.keys() & {name for node in graph.nodes for name in node.input}):
        graph.add_constant(constants[name], name)


def write_head_graphs(
    output_directory: Path, directory: ModelDirectory, templates: Mapping[str, onnx.GraphProto]
) -> None:
    """Write NAME.onnx to `output_directory` for each template, with the weights of `directory`."""
    for name, template in templates.items():
        with write_graph(output_directory / f"{name}.onnx") as graph:
            _fill_template(graph, template, directory)
