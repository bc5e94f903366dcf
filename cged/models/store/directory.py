"""Model directories: one encoder, named heads and one replacement head. No PyTorch is needed."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cged import migrations
from cged.bundled import PRETRAINED_DIRECTORY
from cged.config.vote_settings import parse_settings
from cged.errors import InputError
from cged.formats.files import PathLike, write_file_atomically
from cged.models.architectures import ARCHITECTURES
from cged.models.layers.hub import get_cached_digest, verify_file_digest
from cged.models.store.references import (
    GRAPHS_FILE,
    METADATA_FILE,
    VOCABULARY_FILE,
    WEIGHTS_FILE,
    resolve_reference,
)
from cged.models.store.weights import TensorLocation, WeightReader, list_tensors, serialize_weights
from cged.text.vocabulary import Vocabulary
from ensemble.settings import VoteSettings

if TYPE_CHECKING:
    from cged.models.store.schema import ModelMetadata

ENCODER_PREFIX = "encoder."
WORD_EMBEDDINGS = "encoder.embeddings.word_embeddings.weight"
_REPLACEMENT_BIAS = "replacement_head.characters.bias"
_ENCODER_LAYER_PATTERN = re.compile(r"encoder\.encoder\.layer\.(\d+)\.")


@contextmanager
def _report_errors_in(path: Path) -> Iterator[None]:
    """Turn the errors that a malformed record causes into an InputError that names `path`."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}: the key {error} is missing") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _read_json_object(path: Path) -> Any:
    with _report_errors_in(path):
        if not isinstance(record := json.loads(path.read_bytes()), dict):
            raise ValueError("expected a JSON object")
    return record


def _write_json(path: Path, record: object, indent: int | None = None) -> None:
    with write_file_atomically(path) as temporary_path:
        temporary_path.write_bytes(
            f"{json.dumps(record, ensure_ascii=False, indent=indent)}\n".encode()
        )


def compute_vocabulary_digest(vocabulary: Vocabulary) -> str:
    return hashlib.sha256(ascii((vocabulary.ids, vocabulary.answers)).encode()).hexdigest()


class ModelDirectory:
    """A stored model of any format version, presented as the current one, with one head selected.

    Args:
        reference: A bundled name, a directory or a Hugging Face `user/name[@revision]`. The suffix
            `:HEAD` selects a head; the default is the one that its recipe's `group` names.
    """

    def __init__(self, reference: PathLike) -> None:
        self.path, head_name, self.name, self.reference = resolve_reference(reference)
        self.is_bundled = self.path.parent == PRETRAINED_DIRECTORY
        self._encoder_path = self.path
        self.metadata: ModelMetadata = self._read_metadata()
        if not self.is_bundled:
            self._validate()
        heads = self.metadata["heads"]
        group = str(self.metadata["recipe"].get("group"))  # a JSON tool may have sorted the heads
        self.head_name = head_name or (group if group in heads else next(iter(heads)))
        if self.head_name not in heads:
            raise InputError(f"{self.path} has no head {head_name}; it has {', '.join(heads)}")
        self.head = heads[self.head_name]
        self.architecture = ARCHITECTURES[self.head["architecture"]]
        self.group = self.architecture.group

    def _read_metadata(self) -> Any:
        record = _read_json_object(self.path / METADATA_FILE)
        with _report_errors_in(self.path / METADATA_FILE):
            version = record["version"]
            if version not in range(1, migrations.MODEL_FORMAT_VERSION + 1):
                raise ValueError(f"format version {version!r} is unknown: upgrade cged")
            self.is_migrated = version < migrations.MODEL_FORMAT_VERSION
            if not self.is_migrated:
                return record
            primary_path = migrations.find_primary_model(self.path, record, get_cached_digest)
            self._encoder_path = primary_path or self.path
            primary_record = (
                _read_json_object(primary_path / METADATA_FILE) if primary_path else None
            )
            return migrations.migrate_model_metadata(record, primary_record)

    def _validate(self) -> None:
        from cged.models.store import schema

        with _report_errors_in(self.path / METADATA_FILE):
            schema.validate_metadata(self.metadata)
            for head in self.metadata["heads"].values():
                parse_settings(head["vote"])
        with _report_errors_in(path := self.path / VOCABULARY_FILE):
            schema.validate_record(schema.VocabularyRecord, _read_json_object(path))
        vocabulary, config = self.vocabulary, self.metadata["encoder"]["config"]
        digest, answer_shape = compute_vocabulary_digest(vocabulary), (len(vocabulary.answers),)
        if (
            self.metadata.get("vocabulary_digest", digest) != digest
            or not vocabulary.ids.keys() >= set(vocabulary.answers[1:])
            or vocabulary.list_token_ids()[-1] >= config["vocab_size"]
            or self.shapes.get(_REPLACEMENT_BIAS, answer_shape) != answer_shape
        ):
            raise InputError(f"{path} belongs to another model: it does not match {WEIGHTS_FILE}")
        matches = filter(None, map(_ENCODER_LAYER_PATTERN.match, self.shapes))
        layer_count = max((int(match[1]) + 1 for match in matches), default=0)
        if layer_count and layer_count != config.get("num_hidden_layers", layer_count):
            raise InputError(f"{self.path}: the weights do not match encoder in {METADATA_FILE}")

    @cached_property
    def settings(self) -> VoteSettings:
        """The vote settings of the selected head alone."""
        return parse_settings(self.head["vote"], trusted=self.is_bundled)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(**_read_json_object(self.path / VOCABULARY_FILE))

    @cached_property
    def _tensor_locations(self) -> dict[str, TensorLocation]:
        own = list_tensors(self.path / WEIGHTS_FILE)
        if not self.is_migrated:
            return own
        (head_name,) = self.metadata["heads"]
        primary = list_tensors(self._encoder_path / WEIGHTS_FILE)
        encoder = {name: at for name, at in primary.items() if name.startswith(ENCODER_PREFIX)}
        return encoder | {migrations.migrate_weight_name(n, head_name): own[n] for n in own}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each stored weight, by name."""
        return {name: location.shape for name, location in self._tensor_locations.items()}

    @property
    def is_self_contained(self) -> bool:
        """Whether it stores the whole encoder, and so reads no weights of a base model."""
        has_encoder = any(name.startswith(ENCODER_PREFIX) for name in self._tensor_locations)
        return has_encoder and not self.metadata["encoder"]["lora_rank"]

    @property
    def uses_encoder(self) -> bool:
        """False only for a Transformer that is not fused with BERT."""
        return bool(self.head["inference"].get("fused", True))

    @property
    def supports_onnx(self) -> bool:
        """Whether the selected head can run in ONNX Runtime, which needs a plain BERT encoder."""
        config = self.metadata["encoder"]["config"]
        is_plain_bert = (
            config["model_type"] in ("bert", "electra")
            and config["hidden_act"] == "gelu"
            and config.get("position_embedding_type", "absolute") == "absolute"
            and not config.get("is_decoder")
            and not self.metadata["encoder"]["subwords"]
        )
        return bool(self.architecture.decoder_name) and (is_plain_bert or not self.uses_encoder)

    @cached_property
    def weights(self) -> WeightReader:
        """The stored weights. The first access checks the file against its digest."""
        verify_file_digest(self.path / WEIGHTS_FILE, self.digest)
        return WeightReader(self._tensor_locations)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 that the weights file had when it was saved."""
        return self.metadata.get("weights_digest") or get_cached_digest(self.path / WEIGHTS_FILE)

    @cached_property
    def encoder_key(self) -> str:
        """Equal for two directories only if their encoders compute the same states."""
        encoder, digest = self.metadata["encoder"], self.digest
        if self._encoder_path != self.path:
            digest = get_cached_digest(self._encoder_path / WEIGHTS_FILE)
        base_path = Path(encoder["name"] or "")
        base_files = sorted(base_path.glob("*")) if base_path.is_absolute() else []
        return repr([digest, encoder, [(p.name, p.stat().st_mtime_ns) for p in base_files]])


def write_metadata(path: Path, metadata: Mapping[str, Any]) -> None:
    """Replace model.json in the directory `path`, for a change that leaves the weights alone."""
    _write_json(path / METADATA_FILE, metadata, indent=1)


def save_model_directory(
    path: Path, metadata: Mapping[str, Any], vocabulary: Vocabulary, weights: Mapping[str, Any]
) -> None:
    """Write a model directory, without graphs.

    Args:
        path: The directory. A model that it already holds is replaced.
        metadata: The keys of ModelMetadata. The version and the digests are filled in.
        vocabulary: The vocabulary of the encoder.
        weights: Arrays, CPU tensors or QuantizedMatrix, by name.
    """
    content = serialize_weights(weights)
    (path / GRAPHS_FILE).unlink(missing_ok=True)  # they may belong to another architecture
    with write_file_atomically(path / WEIGHTS_FILE) as temporary_path:
        temporary_path.write_bytes(content)
    _write_json(path / VOCABULARY_FILE, asdict(vocabulary))
    digests = {
        "weights_digest": hashlib.sha256(content).hexdigest(),
        "vocabulary_digest": compute_vocabulary_digest(vocabulary),
    }
    write_metadata(path, {"version": migrations.MODEL_FORMAT_VERSION, **metadata, **digests})
