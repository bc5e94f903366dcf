"""Graph templates: a model's heads as ONNX graphs that name their weights and do not hold them.

Exporting them needs PyTorch, and using them does not. A template is named `HEAD.METHOD`, but that
of the shared replacement head only `METHOD`.
"""

import zipfile
from collections.abc import Mapping

import onnx
from google.protobuf.message import DecodeError

from cged import migrations
from cged.bundled import PRETRAINED_DIRECTORY
from cged.errors import InputError
from cged.formats.archives import read_archive
from cged.formats.files import write_file_atomically
from cged.models.layers.engine import get_graph_name
from cged.models.store.directory import ENCODER_PREFIX, ModelDirectory
from cged.models.store.references import GRAPHS_FILE

WEIGHT_INPUT_PREFIX = "weight:"  # begins the name of an input that stands for a stored weight


def rename_inputs(graph: onnx.GraphProto, new_names: Mapping[str, str]) -> None:
    """Rename the inputs of `graph` in place."""
    for node in graph.node:
        node.input[:] = [new_names.get(name, name) for name in node.input]
    for value in graph.input:
        value.name = new_names.get(value.name, value.name)


def _migrate_template(graph: onnx.GraphProto, head_name: str) -> None:
    weight_names = {
        value.name: WEIGHT_INPUT_PREFIX
        + migrations.migrate_weight_name(value.name.removeprefix(WEIGHT_INPUT_PREFIX), head_name)
        for value in graph.input
        if value.name.startswith(WEIGHT_INPUT_PREFIX)
    }
    rename_inputs(graph, weight_names | migrations.GRAPH_INPUT_NAMES)


def _read_own_templates(directory: ModelDirectory) -> dict[str, onnx.GraphProto]:
    path, templates = directory.path / GRAPHS_FILE, {}
    for name, content in read_archive(path).items():
        if not all(map(str.isidentifier, name.split("."))):  # it will name a cache file
            continue
        try:
            graph = onnx.load_from_string(content).graph
        except DecodeError:
            raise InputError(f"{path}: the graph {name} is damaged") from None
        if directory.is_migrated:
            _migrate_template(graph, directory.head_name)
            method = migrations.GRAPH_METHOD_NAMES.get(name, name)
            name = get_graph_name(directory.head_name, method)
        templates[name] = graph
    return templates


def _describe_heads(directory: ModelDirectory) -> set[str]:
    """Return the facts, other than the vocabulary, on which the templates depend."""
    heads = directory.metadata["heads"].items()
    shapes = (item for item in directory.shapes.items() if not item[0].startswith(ENCODER_PREFIX))
    configs = ((name, head["architecture"], sorted(head["config"].items())) for name, head in heads)
    return set(map(repr, [*configs, *shapes]))


def read_templates(directory: ModelDirectory) -> dict[str, onnx.GraphProto] | None:
    """Return the templates of `directory` by name, or else those of a matching bundled model."""
    if (directory.path / GRAPHS_FILE).is_file():
        return _read_own_templates(directory)
    for path in sorted(PRETRAINED_DIRECTORY.glob(f"*/{GRAPHS_FILE}")):
        bundled = ModelDirectory(path.parent)
        has_same_heads = _describe_heads(directory) <= _describe_heads(bundled)
        if has_same_heads and directory.vocabulary == bundled.vocabulary:
            prefixes = ("", *directory.metadata["heads"])
            templates = _read_own_templates(bundled).items()
            return {name: t for name, t in templates if name.rpartition(".")[0] in prefixes}
    return None


def write_templates(directory: ModelDirectory, templates: Mapping[str, onnx.GraphProto]) -> None:
    """Write `templates` to the graphs file of `directory`."""
    with (
        write_file_atomically(directory.path / GRAPHS_FILE) as temporary_path,
        zipfile.ZipFile(temporary_path, "w") as archive,
    ):
        for name, graph in templates.items():
            # A bare ZipInfo has no timestamp, so equal templates give equal files.
            content = onnx.ModelProto(graph=graph).SerializeToString()
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
