"""Quantizing a BERT or ELECTRA encoder's linear layers, calibrated by a NumPy forward pass."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cged.models.runtime.quantize import quantize_matrix
from cged.models.store.encoder_weights import EncoderWeights
from cged.models.store.weights import MAX_INT8, QuantizedMatrix
from cged.text.vocabulary import Array, Vocabulary

# For an encoder that is quantized on first use, where a longer text would delay the user.
SHORT_CALIBRATION_TEXTS = (
    "去年夏天我跟朋友一起去了北京旅行，虽然天气很热，但是我们玩得很高兴。",
    "吸烟不但对身体有害，而且影响别人的健康。我觉得政府应该采取措施的吗？",
    "2019年3月，Tom（李明）说：“我的电脑坏了、书也丢了……”😀唉",
)
# The power of a channel's relative magnitude that moves from the activations into the weights.
_STATIC_SMOOTHING, _PER_TOKEN_SMOOTHING = 0.6, 0.5


class QuantizedLinear(NamedTuple):
    matrix: QuantizedMatrix  # with input_scale and input_mean
    bias: Array


def _compute_smoothing_scales(samples: Array, strength: float) -> Array:
    peaks = abs(samples).max(0)
    scales: Array = (peaks / (np.median(peaks) + 1e-6)).clip(1) ** strength
    return scales


def _compute_static_scales(samples: Array) -> Array:
    """After a LayerNorm all tokens have a similar magnitude, so a fixed scale suffices."""
    centered = samples - samples.mean(0)
    scales = _compute_smoothing_scales(centered, _STATIC_SMOOTHING)
    scales *= max(abs(centered / scales).max(), 1e-12) / MAX_INT8
    return scales


class _Calibrator:
    """Runs the float encoder on states [texts, tokens, width], quantizing each layer on the way."""

    def __init__(self, weights: EncoderWeights, config: Mapping[str, Any], mask: Array) -> None:
        self._weights, self._config, self._is_token = weights, config, mask > 0
        self.layers: dict[str, QuantizedLinear] = {}

    def _apply_linear(self, module: str, inputs: Array, input_scale: Array) -> Array:
        weight, bias = self._weights[f"{module}.weight"], self._weights[f"{module}.bias"]
        mean = inputs[self._is_token].mean(0)
        matrix = quantize_matrix(weight * input_scale)
        # Rounding the weights shifts each output's mean; the bias compensates.
        shift = matrix.values @ (mean / input_scale) * matrix.scale[:, 0] - weight @ mean
        matrix = matrix._replace(input_scale=input_scale, input_mean=mean)
        self.layers[module] = QuantizedLinear(matrix, bias - shift)
        outputs: Array = inputs @ weight.T + bias
        return outputs

    def _apply_static_linear(self, module: str, inputs: Array) -> Array:
        return self._apply_linear(module, inputs, _compute_static_scales(inputs[self._is_token]))

    def _normalize(self, module: str, states: Array) -> Array:
        scale, bias = (self._weights[f"{module}.LayerNorm.{part}"] for part in ("weight", "bias"))
        centered = states - states.mean(-1, keepdims=True)
        variance = centered.var(-1, keepdims=True) + self._config["layer_norm_eps"]
        normalized: Array = centered / np.sqrt(variance) * scale + bias
        return normalized

    def embed(self, ids: Array) -> Array:
        words, positions, types = (
            self._weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        )
        states = self._normalize("embeddings", words[ids] + positions[: ids.shape[1]] + types[0])
        if words.shape[1] == self._config["hidden_size"]:
            return states
        return self._apply_static_linear("embeddings_project", states)

    def apply_attention(self, module: str, states: Array) -> Array:
        head_count = self._config["num_attention_heads"]
        queries, keys, values = (
            np.stack(
                np.split(self._apply_static_linear(f"{module}.self.{p}", states), head_count, -1)
            )
            for p in ("query", "key", "value")
        )
        scores = queries @ keys.mT / queries.shape[-1] ** 0.5
        scores = np.where(self._is_token[:, None], scores, -np.inf)
        attention = np.exp(scores - scores.max(-1, keepdims=True))
        context = np.concatenate(list(attention / attention.sum(-1, keepdims=True) @ values), -1)
        scales = _compute_smoothing_scales(context[self._is_token], _PER_TOKEN_SMOOTHING)
        output = self._apply_linear(f"{module}.output.dense", context, scales)
        return self._normalize(f"{module}.output", states + output)

    def apply_feed_forward(self, module: str, states: Array) -> Array:
        x = self._apply_static_linear(f"{module}.intermediate.dense", states)
        gelu = x / 2 * (1 + np.tanh(0.79788 * (x + 0.044715 * x * x * x)))
        # A GELU's outliers are in no fixed channel, so they are not smoothed.
        output = self._apply_linear(f"{module}.output.dense", gelu, np.ones_like(gelu[0, 0]))
        return self._normalize(f"{module}.output", states + output)


def quantize_encoder(
    weights: EncoderWeights,
    config: Mapping[str, Any],
    vocabulary: Vocabulary,
    texts: Sequence[str] = SHORT_CALIBRATION_TEXTS,
) -> dict[str, QuantizedLinear]:
    """Return every linear layer of the encoder by module name, calibrated on `texts`."""
    ids, mask = (
        array[:, : config["max_position_embeddings"]] for array in vocabulary.encode(texts)
    )
    calibrator = _Calibrator(weights, config, mask)
    states = calibrator.embed(ids)
    for index in range(config["num_hidden_layers"]):
        states = calibrator.apply_attention(f"encoder.layer.{index}.attention", states)
        states = calibrator.apply_feed_forward(f"encoder.layer.{index}", states)
    return calibrator.layers
