"""Model references: a bundled name, a directory or a Hugging Face repository, then `:HEAD`."""

from pathlib import Path
from typing import NamedTuple

from cged import migrations
from cged.bundled import PRETRAINED_DIRECTORY
from cged.errors import InputError
from cged.formats.files import PathLike
from cged.models.layers.hub import fetch_repository, is_repository_id

METADATA_FILE = "model.json"
VOCABULARY_FILE = "vocabulary.json"
WEIGHTS_FILE = "weights.safetensors"
REQUIRED_FILES = (METADATA_FILE, VOCABULARY_FILE, WEIGHTS_FILE)
GRAPHS_FILE = "graphs.zip"  # a directory that has it runs without PyTorch


class BundledModelName(str):
    """A name that refers to the bundled model even if a local directory has the same name."""


DEFAULT_MODEL = "large"  # the directory in cged/pretrained whose heads are the default members
_TAGGER_NAMES = ("student", "position", "acceptability", *migrations.RETIRED_TAGGER_NAMES)
# Each name's directory in cged/pretrained, and the head that it selects without `:HEAD`.
BUNDLED_MODELS = {
    **{
        path.parent.name: (path.parent.name, "position")
        for path in sorted(PRETRAINED_DIRECTORY.glob(f"*/{METADATA_FILE}"))
    },
    **dict.fromkeys(_TAGGER_NAMES, (DEFAULT_MODEL, "position")),
    **{head: (DEFAULT_MODEL, head) for head in ("correction", "nmt")},
}


class ModelLocation(NamedTuple):
    path: Path
    head_name: str | None  # None selects the primary head
    name: str  # for messages and run files
    reference: str  # resolves to the same head from any working directory


def is_bundled_name(reference: PathLike) -> bool:
    """Whether `reference` is a key of BUNDLED_MODELS, with or without `:HEAD`."""
    return isinstance(reference, str) and reference.partition(":")[0] in BUNDLED_MODELS


def resolve_settings_reference(reference: str) -> str:
    """Mark a bundled name as such: vote settings write a local directory as `./nmt`."""
    return BundledModelName(reference) if is_bundled_name(reference) else reference


def _resolve_bundled_name(reference: PathLike) -> ModelLocation:
    name, _, selected_head = str(reference).partition(":")
    directory_name, default_head = BUNDLED_MODELS[name]
    path, head_name = PRETRAINED_DIRECTORY / directory_name, selected_head or default_head
    local_path = Path(name).resolve()
    is_ambiguous = local_path != path and (local_path / METADATA_FILE).exists()
    if is_ambiguous and not isinstance(reference, BundledModelName):
        raise InputError(
            f"{name} names both a bundled model and the directory {local_path}: "
            f"write ./{reference} for the directory, or {path}:{head_name} for the bundled model"
        )
    return ModelLocation(path, head_name, str(reference), BundledModelName(reference))


def split_reference(reference: PathLike) -> tuple[str, str | None]:
    """Split `LOCATION:HEAD`. The head is None if `reference` names none."""
    location, _, head_name = str(reference).rpartition(":")
    is_drive = len(location) == 1 and Path(f"{location}:").drive
    if location and head_name.isidentifier() and not is_drive and not Path(reference).exists():
        return location, head_name
    return str(reference), None


def resolve_reference(reference: PathLike) -> ModelLocation:
    """Find the directory that `reference` names, downloading it if it is a repository."""
    if is_bundled_name(reference):
        return _resolve_bundled_name(reference)
    location, head_name = split_reference(reference)
    repository, _, revision = location.partition("@")
    if isinstance(reference, str) and "/" in repository and is_repository_id(repository):
        primary_files = (f"{migrations.PRIMARY_MODEL_SUBDIRECTORY}/{n}" for n in REQUIRED_FILES)
        optional = [GRAPHS_FILE, *primary_files]
        required = [[name] for name in REQUIRED_FILES]
        path = fetch_repository(repository, revision or None, required, optional)
        name = repository.rpartition("/")[2]
    else:
        path = Path(location).resolve()
        name = path.name
        if not all((path / file_name).is_file() for file_name in REQUIRED_FILES):
            raise InputError(
                f"{reference} is neither a model directory (with {', '.join(REQUIRED_FILES)}) "
                f"nor one of {', '.join(BUNDLED_MODELS)}"
            )
    suffix = f":{head_name}" if head_name else ""
    return ModelLocation(path, head_name, name + suffix, f"{path}{suffix}")
