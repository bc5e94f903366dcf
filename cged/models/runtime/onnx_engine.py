"""Running one head of a model in ONNX Runtime, from the cache of 8-bit graphs."""

from functools import partial
from pathlib import Path

from cged.errors import log
from cged.extras import require_training
from cged.models.layers.engine import REPLACEMENT_METHOD, Engine
from cged.models.layers.lexicon_features import get_feature_extractor
from cged.models.runtime.cache import get_cache_entry
from cged.models.runtime.sessions import open_sessions
from cged.models.store.directory import ModelDirectory, compute_vocabulary_digest
from cged.text.vocabulary import Array

_ENCODER_GRAPH = "encode.onnx"


def _write_encoder_graph(directory: ModelDirectory, entry: Path) -> None:
    from cged.models.runtime.bert_graph import write_bert_graph

    log.info("preparing %s for this machine; this is done once", directory.name)
    write_bert_graph(entry / _ENCODER_GRAPH, directory)


def _write_head_graphs(directory: ModelDirectory, entry: Path) -> None:
    from cged.models.runtime.head_graphs import write_head_graphs
    from cged.models.store.templates import read_templates

    if (templates := read_templates(directory)) is None:
        require_training(f"{directory.path} has no graphs, and exporting them")
        from cged.models.runtime.export import export_templates

        templates = export_templates(directory)
    write_head_graphs(entry, directory, templates)


class OnnxEngine(Engine):
    """Each thread takes whole batches, which is faster than splitting one, also on a busy machine.

    The heads of one directory share the sessions of the encoder and of the replacement head.
    """

    batch_tokens = 512

    def __init__(self, directory: ModelDirectory, threads: int | None = None) -> None:
        self.vocabulary, self.config = directory.vocabulary, directory.head["config"]
        self.threads, self.encoder_key = threads, directory.encoder_key
        graphs = []
        if directory.uses_encoder:
            entry = get_cache_entry(self.encoder_key, partial(_write_encoder_graph, directory))
            graphs.append(entry / _ENCODER_GRAPH)
        heads = {name: head["config"] for name, head in directory.metadata["heads"].items()}
        vocabulary_digest = directory.metadata.get("vocabulary_digest")
        vocabulary_digest = vocabulary_digest or compute_vocabulary_digest(self.vocabulary)
        key = repr([self.encoder_key, directory.digest, heads, vocabulary_digest])
        entry = get_cache_entry(key, partial(_write_head_graphs, directory))
        graphs += entry.glob(f"{directory.head_name}.*.onnx")
        if directory.head["architecture"] != "edit_decoder":  # it has the head inside its own graph
            graphs += entry.glob(f"{REPLACEMENT_METHOD}.onnx")
        methods = (graph.stem.rpartition(".")[2] for graph in graphs)
        self._sessions = dict(zip(methods, open_sessions(graphs, self._load_lexicon), strict=True))

    def _load_lexicon(self) -> None:
        if self.use_lexicon_features:
            get_feature_extractor(self.vocabulary.answers).compute_similarities("的")

    def run(self, method: str, **inputs: Array) -> dict[str, Array]:
        return self._sessions[method].run(inputs)
