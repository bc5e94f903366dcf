"""train_models.sh and build_tables.sh from end to end, at tiny size, in a copy of the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cged.data import everyday
from cged.formats.files import read_lines, write_lines
from cged.formats.inputs import read_records
from cged.models.model import load_model
from cged.models.store.directory import ModelDirectory
from cged.text.units import TextUnit
from cged.training.recipes import list_recipe_names, read_recipe
from tests.rebuild_data import ORDER, write_data
from tests.samples import PAIRS, ROOT

pytestmark = pytest.mark.slow
GPU_RECIPES = [name for name in list_recipe_names() if name.startswith("gpu/")]
TABLES = "cged/pretrained/lexicon.json", "cged/pretrained/annotator.json"
TABLES += "cged/pretrained/confusions.json", "cged/explanations/weights.json"


def run_script(checkout, script):
    """The copy's packages come before the installed ones, whose libraries it uses."""
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(checkout),
        "RECIPES": str(checkout.parent / "recipes"),
        "UNIHAN": "../data/unihan",
        "HF_HUB_OFFLINE": "1",
    }
    command = [f"train_scripts/{script}", "../data"]
    result = subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def take_sample(items, count):
    return items[:: len(items) // count][:count]


def write_tiny_recipes(directory, encoder):
    """Only the sizes change. The sources, rates and starting models stay as they are."""
    for name in GPU_RECIPES:
        recipe, lines = read_recipe(name), [f'extends = "{name}"', "batch_tokens = 4096"]
        if recipe.encoder.name:
            lines += f'encoder.name = "{encoder}"', "encoder.lora_rank = 4"
        if recipe.encoder.prune:
            lines += ["encoder.prune = { layers = [1], hidden_size = 16, intermediate_size = 16 }"]
        lines += [f"stages.{index}.evaluations = 0" for index in range(len(recipe.stages))]
        write_lines(directory / f"{name.removeprefix('gpu/')}.toml", lines)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory, tiny_encoders):
    """A copy with few of its everyday sentences and no models, after train_models.sh."""
    root = tmp_path_factory.mktemp("rebuild")
    copy, ignore = root / "checkout", shutil.ignore_patterns("*.safetensors")
    for name in ("annotate", "cged", "ensemble", "train_scripts"):
        shutil.copytree(ROOT / name, copy / name, ignore=ignore)
    path = everyday.TRAINING_PATH
    write_lines(copy / path.relative_to(ROOT), take_sample(read_lines(path), 20))
    examples = take_sample(everyday.read_everyday(path), 24)
    write_data(root / "data", [(example.text, example.corrections[0]) for example in examples])
    write_tiny_recipes(root / "recipes", tiny_encoders["bert"])
    run_script(copy, "train_models.sh")
    return copy


def test_every_gpu_recipe_runs(checkout):
    outputs = [checkout / read_recipe(name).output for name in GPU_RECIPES]
    assert [path for path in outputs if not (path / "graphs.zip").exists()] == []


@pytest.mark.parametrize(("name", "width"), [("large", 32), ("base", 16), ("small", 16)])
def test_final_models_have_three_heads(checkout, name, width):
    directory = ModelDirectory(checkout / "models" / name)
    assert list(directory.metadata["heads"]) == ["position", "correction", "nmt"]
    assert directory.metadata["encoder"]["config"]["hidden_size"] == width
    assert directory.is_self_contained == (name != "large")
    tagger = ModelDirectory(checkout / "models" / f"{name}-tagger")
    assert all((directory.weights[key] == weight).all() for key, weight in tagger.weights.items())
    (prediction,) = load_model(f"{directory.path}:nmt").propose([TextUnit("1", PAIRS[0][0])])
    assert prediction.rewrites


def test_word_order_pairs_are_partial(checkout):
    partial, pairs = (
        [unit.text for unit in read_records(checkout / f"data/prepared/{name}.jsonl")]
        for name in ("partial", "pairs")
    )
    assert ORDER[0] in partial
    assert ORDER[0] not in pairs


def test_tables_come_from_data(checkout):
    run_script(checkout, "build_tables.sh")
    tables = [json.loads((checkout / name).read_bytes()) for name in TABLES]
    assert all(
        table != json.loads((ROOT / name).read_bytes())
        for name, table in zip(TABLES, tables, strict=True)
    )
    assert {"買": "买"} in tables[0]["lexicon"].values()
    assert tables[2]["tables"]["typos"]["买"] == {"卖": 1}
