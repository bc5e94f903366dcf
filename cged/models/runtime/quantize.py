"""Matrix products in 8-bit integers.

ONNX Runtime's dynamic quantization takes one scale for a whole batch, so a result depends on its
neighbours, and its static quantization loses accuracy to BERT's outlier channels. Here a scale is
either fixed or per token, and part of each outlier channel's magnitude is moved into the weights
(SmoothQuant, Xiao et al. 2023).
"""

from typing import NamedTuple

import numpy as np

from cged.models.runtime.graph import Graph
from cged.models.store.weights import MAX_INT8, QuantizedMatrix
from cged.text.vocabulary import Array

_MAX_UINT8 = 255
_SYMMETRIC_ZERO_POINT, _GELU_ZERO_POINT = 128, 16
_GELU_MINIMUM = -0.171
_LAST_AXIS = np.array([-1])


class QuantizedTensor(NamedTuple):
    """Activations [..., channels] in a graph, as uint8: `(value - zero_point) * token_scale`."""

    name: str
    zero_point: int
    token_scales: str | None = None  # None if the scale is static, and so part of the weights


def _quantize_rows(
    graph: Graph, values: str, magnitudes: str, zero_point: int, min_peak: float
) -> QuantizedTensor:
    peaks = graph.add_node(
        "Max", graph.add_node("ReduceMax", magnitudes, _LAST_AXIS), np.float32(min_peak)
    )
    scales = graph.add_node("Div", peaks, np.float32(_MAX_UINT8 - zero_point))
    # With one row per token, QuantizeLinear scales and rounds in a single pass.
    rows = graph.add_node("Flatten", values, axis=-1)
    row_scales = graph.add_node("Reshape", scales, [-1])
    zero_points = graph.add_node(
        "Expand", np.uint8(zero_point), graph.add_node("Shape", row_scales)
    )
    quantized = graph.add_node("QuantizeLinear", rows, row_scales, zero_points, axis=0)
    name = graph.add_node("Reshape", quantized, graph.add_node("Shape", values))
    return QuantizedTensor(name, zero_point, scales)


def quantize_per_token(graph: Graph, values: str) -> QuantizedTensor:
    """Add nodes that quantize `values` symmetrically, with a scale for each token."""
    magnitudes = graph.add_node("Abs", values)
    return _quantize_rows(graph, values, magnitudes, _SYMMETRIC_ZERO_POINT, 1e-12)


def quantize_gelu_output(graph: Graph, values: str) -> QuantizedTensor:
    """Like `quantize_per_token`, with few levels below zero, where a GELU needs few."""
    min_peak = -_GELU_MINIMUM * (_MAX_UINT8 - _GELU_ZERO_POINT) / _GELU_ZERO_POINT
    return _quantize_rows(graph, values, values, _GELU_ZERO_POINT, min_peak)


def quantize_statically(graph: Graph, values: str) -> QuantizedTensor:
    """Add a node that rounds `values`, which must already be scaled to the range of int8."""
    name = graph.add_node("QuantizeLinear", values, np.float32(1), np.uint8(_SYMMETRIC_ZERO_POINT))
    return QuantizedTensor(name, _SYMMETRIC_ZERO_POINT)


def quantize_matrix(matrix: Array) -> QuantizedMatrix:
    """Round `matrix` [outputs, inputs] to int8, with a scale for each output.

    An x86 processor without VNNI adds the products of inputs 2n and 2n + 1 in 16 bits. That cannot
    overflow if the two weights' sum also fits int8, so all processors give the same result.
    """
    pair_sums = matrix[:, :-1:2] + matrix[:, 1::2]
    peaks = np.maximum(abs(matrix).max(1), abs(pair_sums).max(1, initial=1e-12))
    scale = peaks[:, None] / np.float32(MAX_INT8)
    return QuantizedMatrix(np.rint(matrix / scale).astype(np.int8), scale)


def add_quantized_matmul(
    graph: Graph, inputs: QuantizedTensor, matrix: QuantizedMatrix, bias: Array | None = None
) -> str:
    """Add nodes for `inputs @ matrix.T + bias`, and return the name of the float result."""
    zero_points = np.uint8(inputs.zero_point), np.int8(0)
    operands = inputs.name, matrix.values.T, np.float32(1), matrix.scale[:, 0], *zero_points
    if inputs.token_scales is None:
        return graph.add_node("MatMulIntegerToFloat", *operands, "" if bias is None else bias)
    unscaled = graph.add_node("MatMulIntegerToFloat", *operands)
    product = graph.add_node("Mul", unscaled, inputs.token_scales)
    return product if bias is None else graph.add_node("Add", product, bias)
