"""Compare the encoder's 8-bit graph with those of torch.onnx.export and onnxruntime.quantization.

For each it prints the CPU seconds of the encoder, the relative error of its states, how far a
text's states move with its batch, and the F1 of the model's edits against those of float32.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnxruntime import quantization

from cged.formats.inputs import read_units
from cged.models.layers.engine import Engine
from cged.models.loading import load_network
from cged.models.model import Model, load_model
from cged.models.runtime.sessions import Session
from cged.text.vocabulary import Array

CALIBRATION_TEXT_COUNT = 16


class EncoderOverride(Engine):
    """`engine` with another encoder graph, if `graph` is given. It records the encoder's output."""

    batch_tokens = 512

    def __init__(self, engine: Engine, graph: Path | None) -> None:
        self.vocabulary, self.config = engine.vocabulary, engine.config
        self._engine, self._session = engine, Session(graph) if graph else None
        self.seconds = 0.0
        self.states: list[Array] = []

    def run(self, method: str, **inputs: Array) -> dict[str, Array]:
        if method != "encode":
            return self._engine.run(method, **inputs)
        started = time.process_time()
        outputs = self._session.run(inputs) if self._session else self._engine.run(method, **inputs)
        self.seconds += time.process_time() - started
        self.states.append(outputs["states"][inputs["mask"] > 0])
        return outputs


def export_graphs(model: Model, texts: Sequence[str], directory: Path) -> Mapping[str, Path]:
    """Write the float graph and the library's two quantizations, calibrated on `texts`."""
    paths = {name: directory / f"{name}.onnx" for name in ("float32", "dynamic", "static")}
    batches = [
        dict(zip(("ids", "mask"), model.engine.vocabulary.encode([text]), strict=True))
        for text in texts
    ]
    network = load_network(model.directory)
    network.forward = lambda ids, mask: network.encode(ids, mask)["states"]
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            tuple(map(torch.as_tensor, model.engine.vocabulary.encode(texts[:2]))),
            paths["float32"],
            input_names=["ids", "mask"],
            output_names=["states"],
            dynamic_axes={"ids": [0, 1], "mask": [0, 1]},
            opset_version=20,
            dynamo=False,
        )
    graph = onnx.load(paths["float32"]).graph
    weight_names = {tensor.name for tensor in graph.initializer}
    options = {
        "nodes_to_quantize": [
            node.name
            for node in graph.node
            if node.op_type == "MatMul" and node.input[1] in weight_names
        ],
        "per_channel": True,
        "reduce_range": True,  # the library's guard against overflow without VNNI
    }
    quantization.quantize_dynamic(paths["float32"], paths["dynamic"], **options)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Array] | None:
            return batches.pop() if batches else None

    quantization.quantize_static(
        paths["float32"],
        paths["static"],
        Reader(),
        activation_type=quantization.QuantType.QUInt8,
        extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"]},
        **options,
    )
    return paths


def main(reference: str, source: str, limit: int) -> None:
    logging.disable(logging.WARNING)
    model, units = load_model(reference, device="cpu"), read_units(source)
    texts = [unit.text[:60] for unit in units[-CALIBRATION_TEXT_COUNT:]]
    expected_edits, expected_states = None, None
    print("graph     CPU s  state error  batch effect  F1 against float32")
    with TemporaryDirectory() as directory:
        for name, graph in {**export_graphs(model, texts, Path(directory)), "cged": None}.items():
            engine = EncoderOverride(model.engine, graph)
            predictions = replace(model, engine=engine).predict(units[:limit])
            edits = {(p.id, edit.span) for p in predictions for edit in p.edits}
            states, seconds = np.concatenate(engine.states), engine.seconds
            if expected_edits is None or expected_states is None:
                expected_edits, expected_states = edits, states
            error = np.linalg.norm(states - expected_states) / np.linalg.norm(expected_states)
            alone = engine.encode(texts[:1]).states[0]
            batched = engine.encode(texts[:4]).states[0, : len(alone)]
            batch_effect = np.linalg.norm(batched - alone) / np.linalg.norm(alone)
            f1 = 2 * len(edits & expected_edits) / (len(edits) + len(expected_edits))
            print(f"{name:8}{seconds:7.1f}{error:13.3f}{batch_effect:14.3f}{f1:20.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", help="a model")
    parser.add_argument("source", help="the sentences to encode; the last ones calibrate")
    parser.add_argument("--limit", type=int, default=200, help="how many of them to encode")
    main(**vars(parser.parse_args()))
