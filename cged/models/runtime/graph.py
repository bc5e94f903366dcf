"""Writing an ONNX graph node by node. Weights go straight to a file beside it, to save memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import helper, numpy_helper

_OPSET = 23  # the first with Attention
_IR_VERSION = 10
_MICROSOFT = "com.microsoft"
_MICROSOFT_OPERATORS = {"MatMulIntegerToFloat"}
_ALIGNMENT = 1 << 16  # bytes; every system can map a file from a multiple of this


class Graph:
    """A graph under construction. Methods take and return the names of values."""

    def __init__(self, weights: BinaryIO) -> None:
        self._weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def add_input(self, name: str, dtype: type, axes: Sequence[str]) -> str:
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element_type, axes))
        return name

    def add_output(self, value: str, name: str) -> None:
        self.outputs.append(onnx.ValueInfoProto(name=self.add_node("Identity", value, output=name)))

    def add_constant(self, value: Any, name: str = "") -> str:
        array, name = np.asarray(value), name or f"constant_{len(self.constants)}"
        if array.nbytes < _ALIGNMENT:
            self.constants.append(numpy_helper.from_array(array, name))
            return name
        offset = self._weights.seek(-self._weights.tell() % _ALIGNMENT, 1)
        self._weights.write(np.ascontiguousarray(array).data)
        location = {"location": Path(self._weights.name).name, "offset": offset}
        self.constants.append(
            onnx.TensorProto(
                name=name,
                dims=array.shape,
                data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
                data_location=onnx.TensorProto.EXTERNAL,
                external_data=[
                    onnx.StringStringEntryProto(key=key, value=str(value))
                    for key, value in (location | {"length": array.nbytes}).items()
                ],
            )
        )
        return name

    def add_node(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """An input is a value's name, a constant, or "" for an omitted one."""
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        output = output or f"value_{len(self.nodes)}"
        domain = _MICROSOFT if operator in _MICROSOFT_OPERATORS else ""
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output


@contextmanager
def write_graph(path: Path) -> Iterator[Graph]:
    """Yield an empty graph, and write it to `path`, with its large weights in a file beside it."""
    with path.with_suffix(".weights").open("wb") as weights:
        graph = Graph(weights)
        yield graph
    model = helper.make_model(
        helper.make_graph(graph.nodes, path.stem, graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(_MICROSOFT, 1)],
        ir_version=_IR_VERSION,
    )
    path.write_bytes(model.SerializeToString())
