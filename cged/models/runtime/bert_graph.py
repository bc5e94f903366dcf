"""A BERT or ELECTRA encoder as an 8-bit ONNX graph, built from its weights without PyTorch.

States are [tokens, width], with the batch's texts concatenated. ONNX Runtime would fuse states of
three axes into SkipLayerNormalization, which takes eight times as long as its two operators.
"""

from pathlib import Path

import numpy as np
import onnx

from cged.models.runtime import quantize
from cged.models.runtime.calibration import QuantizedLinear, quantize_encoder
from cged.models.runtime.graph import Graph, write_graph
from cged.models.runtime.quantize import QuantizedTensor
from cged.models.store.directory import ENCODER_PREFIX, ModelDirectory
from cged.models.store.encoder_weights import EncoderWeights
from cged.models.store.weights import QuantizedMatrix


def read_calibrated_layers(directory: ModelDirectory) -> dict[str, QuantizedLinear]:
    """Return the linear layers that `export_model` stored calibrated, by module name."""
    layers, weights = {}, directory.weights
    for name in weights:
        if name.startswith(ENCODER_PREFIX) and name.endswith(".bias"):
            module = name.removesuffix(".bias")
            matrix = weights.read_stored(f"{module}.weight")
            if isinstance(matrix, QuantizedMatrix) and matrix.input_scale is not None:
                layers[module.removeprefix(ENCODER_PREFIX)] = QuantizedLinear(matrix, weights[name])
    return layers


class _EncoderBuilder:
    def __init__(self, graph: Graph, directory: ModelDirectory) -> None:
        self._graph, self._weights = graph, EncoderWeights(directory)
        self._config = directory.metadata["encoder"]["config"]
        self._layers = read_calibrated_layers(directory) or quantize_encoder(
            self._weights, self._config, directory.vocabulary
        )
        self._ids = graph.add_input("ids", np.int64, ("texts", "tokens"))
        self._batch_shape = graph.add_node(
            "Concat", graph.add_node("Shape", self._ids), [-1], axis=0
        )
        self._attention_bias = self._add_attention_bias()

    def _add_attention_bias(self) -> str:
        """[texts, 1, queries, keys]: added to the attention scores, so that padding is skipped."""
        add_node = self._graph.add_node
        mask = self._graph.add_input("mask", np.int64, ("texts", "tokens"))
        is_token = add_node("Cast", mask, to=onnx.TensorProto.BOOL)
        key_bias = add_node("Where", is_token, np.float32(0), np.finfo(np.float32).min)
        square_shape = add_node("Concat", add_node("Shape", mask, start=1), [1], axis=0)
        return add_node("Expand", add_node("Unsqueeze", key_bias, [1, 2]), square_shape)

    def split_by_text(self, states: str) -> str:
        return self._graph.add_node("Reshape", states, self._batch_shape)

    def _add_linear(self, module: str, inputs: QuantizedTensor) -> str:
        return quantize.add_quantized_matmul(self._graph, inputs, *self._layers.pop(module))

    def _add_static_linears(self, states: str, *modules: str) -> list[str]:
        """Apply each of `modules` to `states`, which are centered and quantized once for all."""
        first = self._layers[modules[0]].matrix
        assert first.input_scale is not None
        assert first.input_mean is not None
        centered = self._graph.add_node("Sub", states, first.input_mean)
        scaled = self._graph.add_node("Mul", centered, 1 / first.input_scale)
        inputs, outputs = quantize.quantize_statically(self._graph, scaled), []
        for matrix, bias in map(self._layers.pop, modules):
            offset = matrix.values @ (first.input_mean / first.input_scale) * matrix.scale[:, 0]
            outputs.append(
                quantize.add_quantized_matmul(self._graph, inputs, matrix, bias + offset)
            )
        return outputs

    def _add_layer_norm(self, module: str, states: str) -> str:
        scale, bias = (self._weights[f"{module}.LayerNorm.{part}"] for part in ("weight", "bias"))
        epsilon = float(self._config["layer_norm_eps"])
        return self._graph.add_node("LayerNormalization", states, scale, bias, epsilon=epsilon)

    def _add_output(self, module: str, inputs: QuantizedTensor, residual: str) -> str:
        output = self._add_linear(f"{module}.output.dense", inputs)
        return self._add_layer_norm(
            f"{module}.output", self._graph.add_node("Add", output, residual)
        )

    def add_embeddings(self) -> str:
        add_node = self._graph.add_node
        words, positions, types = (
            self._weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        )
        token_count = add_node("Shape", self._ids, start=1)
        used_positions = add_node("Slice", positions + types[0], [0], token_count)
        total = add_node("Add", add_node("Gather", words, self._ids), used_positions)
        states = self._add_layer_norm(
            "embeddings", add_node("Reshape", total, [-1, words.shape[1]])
        )
        if words.shape[1] == self._config["hidden_size"]:
            return states
        return self._add_static_linears(states, "embeddings_project")[0]

    def add_attention(self, module: str, states: str) -> str:
        add_node, head_count = self._graph.add_node, self._config["num_attention_heads"]
        projections = (f"{module}.self.{part}" for part in ("query", "key", "value"))
        by_text = map(self.split_by_text, self._add_static_linears(states, *projections))
        context = add_node(
            "Attention",
            *by_text,
            self._attention_bias,
            q_num_heads=head_count,
            kv_num_heads=head_count,
        )
        input_scale = self._layers[f"{module}.output.dense"].matrix.input_scale
        assert input_scale is not None
        context = add_node("Reshape", context, [-1, len(input_scale)])
        inputs = quantize.quantize_per_token(self._graph, add_node("Mul", context, 1 / input_scale))
        return self._add_output(module, inputs, states)

    def add_feed_forward(self, module: str, states: str) -> str:
        (hidden,) = self._add_static_linears(states, f"{module}.intermediate.dense")
        inputs = quantize.quantize_gelu_output(self._graph, self._graph.add_node("Gelu", hidden))
        return self._add_output(module, inputs, states)


def write_bert_graph(path: Path, directory: ModelDirectory) -> None:
    """Write to `path` the encoder of `directory`: from `ids` and `mask` to `states`."""
    with write_graph(path) as graph:
        builder = _EncoderBuilder(graph, directory)
        states = builder.add_embeddings()
        for index in range(directory.metadata["encoder"]["config"]["num_hidden_layers"]):
            states = builder.add_attention(f"encoder.layer.{index}.attention", states)
            states = builder.add_feed_forward(f"encoder.layer.{index}", states)
        graph.add_output(builder.split_by_text(states), "states")
