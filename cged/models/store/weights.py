"""Reading and writing safetensors files, in which a matrix may be stored as 8-bit integers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from cged.errors import InputError
from cged.text.vocabulary import Array

MAX_INT8 = 127
_MIN_QUANTIZED_SIZE = 10_000  # elements; a smaller matrix saves too little


class QuantizedMatrix(NamedTuple):
    """A matrix [outputs, inputs] that equals `values * scale / input_scale`.

    `values` is stored under the matrix's name, and each other field under `NAME:FIELD`.
    """

    values: Array  # int8
    scale: Array  # [outputs, 1]
    input_scale: Array | None = None  # [inputs]: the calibrated divisor of each input channel
    input_mean: Array | None = None  # [inputs]: the mean input on the calibration text

    def dequantize(self) -> Array:
        matrix: Array = self.values * self.scale
        return matrix if self.input_scale is None else matrix / self.input_scale


class TensorLocation(NamedTuple):
    path: Path
    stored_name: str
    shape: tuple[int, ...]


@contextmanager
def _open_safetensors(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "numpy") as file:
            yield file
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {error}") from None


def list_tensors(path: Path) -> dict[str, TensorLocation]:
    """Return the location of each weight in a safetensors file, by its stored name."""
    with _open_safetensors(path) as file:
        names = sorted(name for name in file.offset_keys() if ":" not in name)
        return {n: TensorLocation(path, n, tuple(file.get_slice(n).get_shape())) for n in names}


class WeightReader(Mapping[str, Array]):
    """Maps names to float32 arrays. Each is read on access, so that no file fills the memory."""

    def __init__(self, locations: Mapping[str, TensorLocation]) -> None:
        self.locations = locations

    def read_stored(self, name: str) -> Array | QuantizedMatrix:
        """Return the weight `name` without dequantizing it."""
        path, stored_name, _ = self.locations[name]
        with _open_safetensors(path) as file:
            tensor: Array = file.get_tensor(stored_name)
            if tensor.dtype != np.int8:
                return tensor
            keys = {field: f"{stored_name}:{field}" for field in QuantizedMatrix._fields[1:]}
            stored_keys = file.offset_keys()
            fields = {f: file.get_tensor(key) for f, key in keys.items() if key in stored_keys}
        if "scale" not in fields:
            raise InputError(f"{path} is damaged: it has no {keys['scale']}")
        return QuantizedMatrix(tensor, **fields)

    def __getitem__(self, name: str) -> Array:
        weight = self.read_stored(name)
        array = weight.dequantize() if isinstance(weight, QuantizedMatrix) else weight
        return array.astype(np.float32, copy=False)

    def __contains__(self, name: object) -> bool:
        return name in self.locations

    def __iter__(self) -> Iterator[str]:
        return iter(self.locations)

    def __len__(self) -> int:
        return len(self.locations)


def quantize_for_storage(weight: Array) -> Array | QuantizedMatrix:
    """Round a large matrix to int8 with a scale for each row. Other weights are returned as is."""
    if weight.ndim != 2 or weight.size < _MIN_QUANTIZED_SIZE:
        return weight
    scale = abs(weight.astype(np.float32)).max(1, keepdims=True).clip(1e-12) / MAX_INT8
    return QuantizedMatrix(np.rint(weight / scale).astype(np.int8), scale)


def serialize_weights(weights: Mapping[str, Any]) -> bytes:
    """Return the safetensors content of `weights`: arrays, CPU tensors or QuantizedMatrix."""
    from safetensors.numpy import save

    tensors = {}
    for name, weight in weights.items():
        if isinstance(weight, QuantizedMatrix):
            fields = weight._asdict()
            tensors[name] = fields.pop("values")
            tensors |= {f"{name}:{key}": part for key, part in fields.items() if part is not None}
        else:
            tensors[name] = weight
    return save({name: np.asarray(tensor, order="C") for name, tensor in tensors.items()})
