import re

import pytest

from cged import InputError
from cged.models.store.directory import ModelDirectory
from cged.models.store.references import BUNDLED_MODELS
from cged.training import loop
from cged.training.recipes import RECIPE_DIRECTORY, list_recipe_names, read_recipe
from tests.samples import ROOT

# The `gpu` recipes run as a chain, in tests/integration/test_rebuild.py.
STANDALONE = [name for name in list_recipe_names() if name.startswith(("cpu/", "paper/"))]
SMALL_TRANSFORMER = {"width": 16, "feed_forward": 16, "layers": 1, "heads": 2}


@pytest.fixture
def shrink_recipe(tiny_encoders, tiny_data, tiny_model, tmp_path):
    """Replaces only the encoder or the starting model, the data directory and the sizes."""

    def shrink(name):
        original = read_recipe(name)
        changes = {"output": str(tmp_path / "model"), "data_dir": str(tiny_data)}
        if original.start_from:
            changes["start_from"] = str(tiny_model("position"))
        else:
            encoder = tiny_encoders.get(name.rpartition("-")[2], tiny_encoders["bert"])
            first_tuned_layer = min(original.encoder.first_tuned_layer or 0, 1)
            changes["encoder"] = {"name": str(encoder), "first_tuned_layer": first_tuned_layer}
        if original.architecture == "transformer":
            changes["transformer"] = SMALL_TRANSFORMER
        return read_recipe(name, [changes, "batch_tokens=100"])

    return shrink


@pytest.mark.slow
@pytest.mark.parametrize("name", STANDALONE)
def test_each_stage_lowers_loss(name, shrink_recipe, tmp_path):
    trainer = loop.Trainer(shrink_recipe(name), tmp_path, "cpu", None)
    for dataset in trainer.datasets:
        trainer.progress.step = 0
        step, losses = next(trainer.load_stage(dataset)), []
        for _ in range(3):
            trainer.progress.step = dataset.step_count // 2  # the same dropout and learning rate
            losses.append(trainer.run_step(step, dataset))
        assert losses[-1] < losses[0]


@pytest.mark.parametrize("name", [n for n in list_recipe_names() if n != "finetune"])
def test_named_models_exist(name):
    """Each is bundled, or the output of a recipe or of the script that runs them."""
    outputs = {read_recipe(each).output for each in list_recipe_names() if each != "finetune"}
    outputs |= set(
        re.findall(r"output=(\S+)", (ROOT / "train_scripts/train_models.sh").read_text())
    )
    recipe = read_recipe(name)
    assert {*recipe.start_from, *recipe.teachers} <= outputs | BUNDLED_MODELS.keys()


@pytest.mark.slow
def test_syntax_encoder_is_reusable(shrink_recipe, tiny_settings, tmp_path):
    syntax = loop.train(shrink_recipe("paper/syntax"))
    assert ModelDirectory(syntax).head["development_scores"].keys() == {"dsp+", "drp"}
    changes = f"encoder.name={syntax / 'encoder'}", "stages.0.epochs=60"
    path = loop.train(read_recipe("tiny/acceptability", tiny_settings(tmp_path / "next", *changes)))
    assert ModelDirectory(path).head["development_scores"]["auc"] > 0.9


def test_read_recipe_by_name_or_path():
    names = "paper/nmt", RECIPE_DIRECTORY / "paper/nmt.toml"
    assert [read_recipe(name).output for name in names] == ["models/paper/nmt"] * 2
    with pytest.raises(InputError, match=r"one of the recipes .*cpu/position"):
        read_recipe("cpu/positron")


def test_extends_merges_tables(write):
    write("base.toml", 'extends = ["paper/correction-bert", "parts/bert-lora"]\nseed = 4')
    mine = write("mine.toml", 'extends = "base.toml"\nencoder.lora_rank = 8\nstages.2.epochs = 7')
    recipe = read_recipe(mine, ["stages.0.epochs=0"])
    assert (recipe.seed, recipe.encoder.lora_rank, recipe.encoder.first_tuned_layer) == (4, 8, 2)
    assert [(stage.name, stage.epochs) for stage in recipe.stages] == [
        ("stage 1", 4),
        ("stage 2", 7),
    ]
    assert recipe.encoder.revision
    assert read_recipe(mine, ["encoder.name=another/encoder"]).encoder.revision is None
    with pytest.raises(InputError, match="extends itself"):
        read_recipe(write("base.toml", 'extends = "mine.toml"'))


def test_version_2_keys_are_migrated(write):
    text = """extends = "cpu/position"
averaging = 0.9
eight_bits = true
riders = [{ group = "nmt", output = "models/nmt" }]
heads.hidden_words = 0.2
stages.0.data.0.mend = 0.5
"""
    recipe = read_recipe(write("old.toml", text), ["stages.0.warmup=0.3"])
    stage = recipe.stages[0]
    assert (recipe.ema_decay, recipe.auxiliary_heads) == (0.9, ["nmt"])
    assert (recipe.heads.word_mask_probability, stage.warmup_ratio) == (0.2, 0.3)
    assert stage.data[0].precorrection_probability == 0.5
    recipe = read_recipe("tiny/nmt-edits", ["encoder.tuned_by=student"])
    assert (recipe.start_from, recipe.frozen) == (["student"], ["encoder"])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("position", "encoder.rank=3", "encoder.rank: there is no such key"),
        ("position", "transformer.beams=2", "transformer has no effect on a position_tagger"),
        ("position", "stages.0.fused=true", "fused has no effect"),
        ("position", "decoder=edits", "decoder has no effect"),
        ("correction", "heads.span_pointer=true", "heads.span_pointer has no effect"),
        ("acceptability", "heads.use_lexicon_features=true", "use_lexicon_features has no effect"),
        ("nmt-edits", "transformer.beams=2", "transformer has no effect"),
        ("nmt", "auxiliary_heads=['nmt']", "auxiliary_heads has no effect"),
        ("position", "auxiliary_heads=['syntax']", "'correction' or 'nmt'"),
        ("position", "group=tagger", "group: Input should be 'position'"),
        ("position", "stages.4.epochs=1", "has no stages.4"),
        ("position", "stages.0.data.0.window=[0.5, 0.5]", "must start before it ends"),
        ("position", "stages.0.hidden_state_weights=[1, 1]", "requires teachers"),
        ("position", "batch_tokens.most=1", "batch_tokens is not a table"),
        ("position", "seed", "key=value"),
        ("position", "stages.0.epochs=0", "no stage to run"),
    ],
)
def test_invalid_recipe_is_refused(cli, name, change, message):
    assert message in cli("train", f"tiny/{name}", "--set", change, code=2).err
