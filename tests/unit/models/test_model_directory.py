"""References, migration and validation: each defect of a model directory gives one clear error."""

import json
import shutil

import numpy as np
import pytest

import cged
from cged.bundled import PRETRAINED_DIRECTORY
from cged.models.model import load_model
from cged.models.store.directory import ModelDirectory, save_model_directory
from cged.models.store.references import (
    BUNDLED_MODELS,
    DEFAULT_MODEL,
    GRAPHS_FILE,
    METADATA_FILE,
    REQUIRED_FILES,
    VOCABULARY_FILE,
    WEIGHTS_FILE,
)
from cged.models.store.templates import read_templates
from cged.models.store.weights import (
    WeightReader,
    list_tensors,
    quantize_for_storage,
    serialize_weights,
)
from cged.voting.presets import list_models, load_settings
from tests.samples import EXAMPLES, ROOT

STORED = ROOT / "tests/stored"
BUNDLED_PATHS = sorted({PRETRAINED_DIRECTORY / name for name, _ in BUNDLED_MODELS.values()})
DELETED = object()


@pytest.fixture
def model(tmp_path):
    """A Transformer with its encoder, in the current format version."""
    source, path = ModelDirectory(STORED / "v1/nmt"), tmp_path / "mine"
    save_model_directory(path, source.metadata, source.vocabulary, source.weights)
    return path


def set_key(path, key, value):
    record = section = json.loads(path.read_bytes())
    *parents, last = key.split(".")
    for parent in parents:
        section = section[parent]
    if value is DELETED:
        del section[last]
    else:
        section[last] = value
    path.write_text(json.dumps(record), "utf-8")


def assert_key_is_named(cli, path, key):
    (message,) = cli("predict", path.parent, EXAMPLES / "sentences.txt", code=2).err.splitlines()
    assert key.rpartition(".")[2] in message.partition(str(path))[2]


@pytest.mark.parametrize("path", BUNDLED_PATHS, ids=lambda path: path.name)
def test_bundled_directory_is_valid(path):
    directory = ModelDirectory(path)
    directory._validate()
    assert directory.weights.keys() == directory.shapes.keys()
    assert (path / GRAPHS_FILE).is_file()


@pytest.mark.parametrize(
    ("file_name", "key", "value"),
    [
        (METADATA_FILE, "version", "3"),
        (METADATA_FILE, "colour", "blue"),
        (METADATA_FILE, "max_length", DELETED),
        (METADATA_FILE, "max_length", "long"),
        (METADATA_FILE, "heads", {}),
        (METADATA_FILE, "heads.nmt.architecture", "poetry"),
        (METADATA_FILE, "heads.nmt.inference.beams", DELETED),
        (METADATA_FILE, "heads.nmt.inference.beams", 0),
        (METADATA_FILE, "heads.nmt.inference.colour", 1),
        (METADATA_FILE, "heads.nmt.config.layers", "two"),
        (METADATA_FILE, "heads.nmt.config.fused", DELETED),
        (METADATA_FILE, "heads.nmt.vote.gate", "high"),
        (METADATA_FILE, "encoder.name", DELETED),
        (METADATA_FILE, "encoder.config.model_type", DELETED),
        (METADATA_FILE, "encoder.config.num_attention_heads", 7),
        (METADATA_FILE, "encoder.config.hidden_size", "8"),
        (VOCABULARY_FILE, "ids", DELETED),
        (VOCABULARY_FILE, "start", -1),
        (VOCABULARY_FILE, "colour", "blue"),
    ],
)
def test_invalid_key(file_name, key, value, model, cli):
    set_key(model / file_name, key, value)
    assert_key_is_named(cli, model / file_name, key)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("inference", DELETED),
        ("vote", DELETED),
        ("fused_weights", DELETED),
        ("colour", "blue"),
        ("recipe.group", "poetry"),
        ("recipe.max_length", "long"),
        ("inference.beams", 0),
    ],
)
def test_invalid_key_in_version_2(key, value, cli, tmp_path):
    path = shutil.copytree(STORED / "v2", tmp_path / "v2") / "nmt" / METADATA_FILE
    set_key(path, key, value)
    assert_key_is_named(cli, path, key)


@pytest.mark.parametrize("file_name", REQUIRED_FILES)
@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xfe", b"[" * 500_000], ids=range(4))
def test_damaged_file(file_name, content, model):
    (model / file_name).write_bytes(content)
    with pytest.raises(cged.InputError, match=file_name):
        ModelDirectory(model)


@pytest.mark.parametrize("exact", [False, True])
def test_zeroed_weights_are_refused_and_not_cached(exact, model, tmp_path, monkeypatch):
    monkeypatch.setenv("CGED_CACHE", str(tmp_path / "cache"))
    content = (model / WEIGHTS_FILE).read_bytes()
    (model / WEIGHTS_FILE).write_bytes(content[:-20_000] + bytes(20_000))
    with pytest.raises(cged.InputError, match=r"weights\.safetensors is damaged: its SHA-256"):
        load_model(model, exact)
    (model / WEIGHTS_FILE).write_bytes(content)
    (diagnosis,) = cged.load(model=model, exact=exact).diagnose("他比我很高。")
    assert diagnosis.corrected == "他比我高。"


def test_metadata_with_bom_and_crlf(model):
    expected = ModelDirectory(model).metadata
    for path in (model / METADATA_FILE, model / VOCABULARY_FILE):
        path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert ModelDirectory(model).metadata == expected


def test_vocabulary_of_another_size(tmp_path):
    path = shutil.copytree(STORED / "v1/judge", tmp_path / "judge")
    shutil.copy(BUNDLED_PATHS[0] / VOCABULARY_FILE, path)
    with pytest.raises(cged.InputError, match=r"vocabulary\.json belongs to another model"):
        ModelDirectory(path)


def test_vocabulary_with_other_ids(model):
    ids = ModelDirectory(model).vocabulary.ids
    set_key(model / VOCABULARY_FILE, "ids", dict(zip(ids, reversed(ids.values()), strict=True)))
    with pytest.raises(cged.InputError, match="belongs to another model"):
        ModelDirectory(model)


def test_later_format_version(model):
    set_key(model / METADATA_FILE, "version", 4)
    with pytest.raises(cged.InputError, match="format version 4 is unknown: upgrade"):
        load_model(model)


def test_reference_selects_head(multi_head_model):
    assert ModelDirectory(multi_head_model).group == "position"
    directory = ModelDirectory(f"{multi_head_model}:nmt")
    assert ModelDirectory(directory.reference).group == directory.group == "nmt"
    with pytest.raises(cged.InputError, match="no head other; it has position, correction, nmt"):
        ModelDirectory(f"{multi_head_model}:other")


def test_primary_head_with_sorted_keys(multi_head_model, tmp_path):
    path = shutil.copytree(multi_head_model, tmp_path / "copy") / METADATA_FILE
    set_key(path, "recipe.group", "position")
    path.write_text(json.dumps(json.loads(path.read_bytes()), sort_keys=True), "utf-8")
    assert ModelDirectory(path.parent).head_name == "position"


def test_reference_with_colon_in_path(model):
    assert ModelDirectory(str(model.rename(model.with_name("run:best")))).head_name == "nmt"


def test_reference_ambiguous_with_bundled_name(cli, tmp_path, monkeypatch):
    shutil.copytree(STORED / "v1/judge", tmp_path / "student")
    monkeypatch.chdir(tmp_path)
    message = cli("predict", "student", EXAMPLES / "sentences.txt", code=2).err
    assert "./student" in message
    assert str(PRETRAINED_DIRECTORY) in message
    assert ModelDirectory("./student").group == "acceptability"


@pytest.mark.parametrize("primary_path", ["head/tagger", "tagger", "renamed"])
def test_auxiliary_head_finds_primary_model(primary_path, tmp_path):
    path = shutil.copytree(STORED / "v2/correction", tmp_path / "head")
    set_key(path / METADATA_FILE, "recipe.encoder.tuned_by", "student")
    shutil.copytree(STORED / "v2/tagger-int8", tmp_path / "student")
    with pytest.raises(cged.InputError, match="encoder of student, which has other weights"):
        ModelDirectory(path)
    shutil.copytree(STORED / "v2/tagger", tmp_path / primary_path)
    assert cged.load(model=path).diagnose("他比我很高。")[0].corrected == "他比我高。"


def test_read_templates_borrows_bundled(tmp_path):
    bundled = ModelDirectory("student")
    path = shutil.copytree(bundled.path, tmp_path / "mine", ignore=lambda *_: [GRAPHS_FILE])
    assert read_templates(ModelDirectory(path)).keys() == read_templates(bundled).keys()
    assert read_templates(ModelDirectory(STORED / "v1/judge")) is None


@pytest.mark.parametrize("changes", [{"beams": 0}, {"beams": 1.5}, {"fused": 1}, {"colour": 1}])
def test_load_model_invalid_inference(changes, model):
    with pytest.raises(cged.InputError, match=next(iter(changes))):
        load_model(model, changes=changes)


def test_quantize_for_storage_round_trip(tmp_path):
    rng = np.random.default_rng(0)
    weights = {"matrix": rng.normal(size=(64, 256)), "bias": rng.normal(size=64)}
    weights = {name: weight.astype(np.float16) for name, weight in weights.items()}
    weights["matrix"][0] = 0
    content = serialize_weights({name: quantize_for_storage(w) for name, w in weights.items()})
    assert len(content) < 0.55 * len(serialize_weights(weights))
    (tmp_path / "file").write_bytes(content)
    restored = WeightReader(list_tensors(tmp_path / "file"))
    assert restored.keys() == weights.keys()
    assert np.array_equal(restored["bias"], weights["bias"])
    assert np.allclose(restored["matrix"], weights["matrix"], atol=0.02)


@pytest.mark.parametrize("path", BUNDLED_PATHS, ids=lambda path: path.name)
def test_bundled_directory_name_selects_each_head(path):
    assert ModelDirectory(path.name).head_name == "position"
    for head_name in ModelDirectory(path).metadata["heads"]:
        directory = ModelDirectory(f"{path.name}:{head_name}")
        assert (directory.path, directory.head_name) == (path, head_name)
    with pytest.raises(cged.InputError, match="has no head other"):
        ModelDirectory(f"{path.name}:other")


@pytest.mark.parametrize(
    ("name", "group"),
    [
        ("student", "position"),
        ("position3", "position"),
        ("correction", "correction"),
        ("nmt", "nmt"),
    ],
)
def test_member_name_selects_default_model(name, group):
    directory = ModelDirectory(name)
    assert (directory.path.name, directory.group) == (DEFAULT_MODEL, group)


@pytest.mark.parametrize(("version", "is_bundled"), [(2, False), (3, True)])
def test_settings_model_named_like_bundled_directory(version, is_bundled, write, tmp_path):
    shutil.copytree(STORED / "v2/tagger", tmp_path / "large")
    settings = load_settings(write("vote.toml", f"version = {version}\nruns.a.model = 'large'"))
    assert ModelDirectory(list_models(settings)["a"]).is_bundled == is_bundled
