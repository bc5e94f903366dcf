import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from annotate.edits import apply_edits
from cged import InputError
from cged.config.recipe import Stage
from cged.formats.jsonl import format_corpus_line, format_json_line
from cged.models.model import load_model
from cged.models.runtime.export import export_model
from cged.models.store.directory import ModelDirectory, save_model_directory
from cged.text.units import TextUnit
from cged.training import loop
from cged.training.optimization import build_optimizers, compute_learning_rate
from cged.training.recipes import read_recipe
from tests.samples import PAIRS

pytestmark = pytest.mark.slow
MEMORY_MAPS = list(Path("/proc/self").glob("maps"))  # Linux lists them
TARGETS = [target for _, target in PAIRS]
AUXILIARY_HEADS = "auxiliary_heads=['correction', 'nmt']"
BRIEF = "stages.0.epochs=1", "stages.0.learning_rate=1e-6"


class Interrupted(BaseException):
    pass


@pytest.fixture
def train(tiny_settings, tmp_path):
    def train_tiny_model(name, *changes, recipe="position"):
        return loop.train(read_recipe(f"tiny/{recipe}", tiny_settings(tmp_path / name, *changes)))

    return train_tiny_model


@pytest.fixture(scope="module")
def multitask_model(tiny_settings, tmp_path_factory):
    changes = "ema_decay=0.9", "heads.use_lexicon_features=true", "heads.word_mask_probability=0.05"
    settings = tiny_settings(tmp_path_factory.mktemp("multitask"), AUXILIARY_HEADS, *changes)
    return loop.train(read_recipe("tiny/position", settings))


@pytest.fixture
def unlabelled_data(write):
    """The erroneous sentences labelled as correct, so that only a teacher knows the edits."""
    lines = (format_corpus_line(TextUnit("1", text, ())) for text, _ in PAIRS)
    return f"stages.0.data=[{{path='{write('unlabelled.jsonl', '\n'.join(lines))}'}}]"


def correct_samples(reference):
    units = [TextUnit(str(index), text) for index, (text, _) in enumerate(PAIRS)]
    return [apply_edits(p.text, p.edits) for p in load_model(reference, exact=True).predict(units)]


def read_weights(path):
    return {name: torch.as_tensor(w) for name, w in ModelDirectory(path).weights.items()}


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        ("correction", ["encoder.dropout=0.1", "encoder.lora_rank=2", "save_strategy=latest"]),
        ("nmt", ["stages.1.epochs=2"]),
        ("position", [AUXILIARY_HEADS, "optimizer=muon", "ema_decay=0.9", "workers=0"]),
    ],
)
def test_resume_is_exact(train, recipe, changes, tmp_path, monkeypatch):
    changes = ["stages.0.epochs=2", "batch_tokens=40", "checkpoint_steps=1", *changes]
    expected = train("whole", *changes, recipe=recipe) / "weights.safetensors"
    save_checkpoint, calls = loop.save_checkpoint, []

    def save_or_interrupt(*arguments):
        # Windows cannot replace a file that is mapped into memory.
        assert str(tmp_path / "resumed") not in "".join(maps.read_text() for maps in MEMORY_MAPS)
        calls.append(1)
        if len(calls) in (3, 5):
            raise Interrupted
        save_checkpoint(*arguments)

    monkeypatch.setattr(loop, "save_checkpoint", save_or_interrupt)
    for _ in range(2):
        with pytest.raises(Interrupted):
            train("resumed", *changes, recipe=recipe)
    resumed = train("resumed", *changes, recipe=recipe) / "weights.safetensors"
    assert resumed.read_bytes() == expected.read_bytes()
    with pytest.raises(InputError, match=r"differs in stages\.0\.learning_rate"):
        train("resumed", *changes, "stages.0.learning_rate=0.1", recipe=recipe)


def test_resume_refuses_changed_teacher(train, tiny_model, tmp_path):
    teacher = shutil.copytree(tiny_model("position"), tmp_path / "teacher")
    student = train("student", f"teachers=['{teacher}']", *BRIEF)
    shutil.copytree(student, teacher, dirs_exist_ok=True)
    with pytest.raises(InputError, match="the weights of the teacher"):
        train("student", f"teachers=['{teacher}']", *BRIEF)


def test_workers_give_equal_weights(train):
    changes = "stages.0.epochs=3", "batch_tokens=40", "heads.word_mask_probability=0.2"
    first, second = (train(f"m{n}", f"workers={n}", *changes) for n in (0, 1))
    assert ModelDirectory(first).digest == ModelDirectory(second).digest


@pytest.mark.parametrize("head", ["position", "correction", "nmt"])
def test_auxiliary_heads_fit_samples(multitask_model, head):
    assert correct_samples(f"{multitask_model}:{head}") == TARGETS


def test_start_from_restores_heads(train, multitask_model):
    model = train("m", f"start_from={multitask_model}", AUXILIARY_HEADS, *BRIEF)
    assert correct_samples(f"{model}:nmt") == TARGETS
    events = EventAccumulator(str(model / "logs")).Reload()
    first, last = events.Scalars("position/position")
    assert (first.step, first.value) == (0, 1)
    assert events.Scalars("loss")[-1].step == last.step


def test_frozen_weights_stay_equal(train, tiny_model):
    start, frozen = tiny_model("position"), "frozen=['encoder','replacement_head','heads.position']"
    model = train("m", f"start_from={start}", "auxiliary_heads=['correction']", frozen)
    weights = read_weights(model)
    assert all(torch.equal(weights[name], weight) for name, weight in read_weights(start).items())
    assert correct_samples(f"{model}:correction") == TARGETS


def test_distillation_trains_every_head(train, multitask_model, unlabelled_data):
    teachers = f"teachers=['{multitask_model}']", "distillation_weight=1", "stages.0.epochs=250"
    changes = "auxiliary_heads=['correction']", "heads.use_lexicon_features=true", unlabelled_data
    model = train("m", *teachers, *changes)
    assert ModelDirectory(model).head["development_scores"]["position"] == 1
    assert ModelDirectory(f"{model}:correction").head["development_scores"]["position"] == 1


def test_teacher_needs_shared_head(train, tiny_model):
    with pytest.raises(InputError, match="cannot teach a position_tagger"):
        train("m", f"teachers=['{tiny_model('acceptability')}']")


def test_pruned_student_fits_samples(train, multitask_model):
    prune = "encoder.prune={layers=[1], hidden_size=16, intermediate_size=24}"
    teacher = f"start_from={multitask_model}", f"teachers=['{multitask_model}']"
    changes = "stages.0.hidden_state_weights=[1, 0.1]", "optimizer=muon", "stages.0.epochs=200"
    model = train("m", prune, *teacher, *changes)
    encoder = ModelDirectory(model).metadata["encoder"]
    assert (encoder["name"], encoder["config"]["hidden_size"]) == (None, 16)
    assert correct_samples(model) == TARGETS


def test_exported_student_is_start_and_teacher(train, multitask_model, tiny_data, tmp_path):
    prune = "encoder.prune={layers=[0, 1], hidden_size=32, intermediate_size=64}"
    student = train("student", f"start_from={multitask_model}", AUXILIARY_HEADS, prune, *BRIEF)
    export_model(student, student)
    changes = [f"start_from={student}:nmt", f"data_dir={tiny_data}", f"output={tmp_path / 'nmt'}"]
    assert correct_samples(loop.train(read_recipe("cpu/nmt", changes))) == TARGETS
    assert correct_samples(train("m", f"teachers=['{student}']")) == TARGETS
    with pytest.raises(InputError, match="has no base model: remove encoder"):
        train("refused", f"start_from={student}")


def test_pruning_nothing_keeps_weights(train, multitask_model):
    prune = "encoder.prune={layers=[0, 1], hidden_size=32, intermediate_size=64}"
    weights = read_weights(train("m", f"start_from={multitask_model}", prune, *BRIEF))
    expected = read_weights(multitask_model)
    assert all(torch.allclose(w, expected[name], atol=1e-4) for name, w in weights.items())


def test_encoder_from_config(train):
    changes = "encoder.config={hidden_size=8, num_hidden_layers=1}", "heads.class_weights=true"
    directory = ModelDirectory(train("m", *changes, "heads.width=12", *BRIEF))
    assert directory.is_self_contained
    assert directory.shapes["heads.position.context.weight"] == (12, 16)


def test_start_from_averages_models(train, tiny_model, tmp_path):
    first, weights = ModelDirectory(tiny_model("position")), read_weights(tiny_model("position"))
    tripled = {name: 3 * weight for name, weight in weights.items()}
    save_model_directory(tmp_path / "second", first.metadata, first.vocabulary, tripled)
    mean = train("m", f"start_from=['{first.path}', '{tmp_path / 'second'}']", "stages=[]")
    assert all(torch.allclose(w, 2 * weights[name]) for name, w in read_weights(mean).items())


def test_accumulation_equals_large_batch(tiny_settings, tmp_path, monkeypatch):
    def compute_gradient(batch_tokens, accumulation_steps):
        changes = (
            f"batch_tokens={batch_tokens}",
            f"gradient_accumulation_steps={accumulation_steps}",
        )
        recipe = read_recipe("tiny/position", tiny_settings(tmp_path / "m", *changes))
        trainer, gradients = loop.Trainer(recipe, tmp_path, "cpu", None), []
        weight = trainer.model.heads["position"].context.weight
        monkeypatch.setattr(
            trainer.accelerator, "clip_grad_norm_", lambda *_: gradients.append(weight.grad.clone())
        )
        dataset = trainer.datasets[0]
        trainer.run_step(next(trainer.load_stage(dataset)), dataset)
        return gradients[0]

    torch.testing.assert_close(compute_gradient(64, 2), compute_gradient(128, 1))


def test_compute_learning_rate():
    ratios = {"warmup_ratio": 0.2, "decay_start_ratio": 0.5, "final_learning_rate_ratio": 0.5}
    stage = Stage(name="", data=[{"path": ""}], learning_rate=2, **ratios)
    rates = [compute_learning_rate(stage, step, 10) for step in range(10)]
    assert rates == pytest.approx([1, 2, 2, 2, 2, 2, 1.8, 1.6, 1.4, 1.2])


def test_build_optimizers_groups_parameters():
    groups = "parameter_groups=[{prefix='heads.nmt', learning_rate_ratio=3, weight_decay=0}]"
    names = "encoder.encoder.layer.0.weight", "heads.nmt.weight", "heads.nmt2.weight"
    muon, adamw = build_optimizers(
        read_recipe("tiny/position", [groups, "optimizer=muon"]),
        {name: torch.nn.Parameter(torch.ones(2, 2)) for name in names},
    )
    assert isinstance(muon, torch.optim.Muon)
    settings = [(g["learning_rate_ratio"], g["weight_decay"]) for g in adamw.param_groups]
    assert settings == [(3, 0), (1, 0.01)]


def test_dry_run_writes_nothing(cli, tiny_settings, tmp_path):
    options = [f"--set={change}" for change in tiny_settings(tmp_path / "m", "stages.0.epochs=2")]
    lines = cli("train", "tiny/position", "--dry-run", *options).lines
    token_count = 2 * sum(len(text) + 2 for text, _ in PAIRS)
    assert lines[1].split() == ["fit", "hsk.jsonl", "6", str(token_count)]
    assert not (tmp_path / "m").exists()
    missing = "--set=stages.0.data.0.path=none.jsonl"
    assert "none.jsonl" in cli("train", "tiny/position", "--dry-run", *options, missing, code=2).err


def test_two_processes_train_and_predict(tiny_settings, tmp_path, write):
    def launch_command(*arguments):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        command = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"]
        command += ["--num_processes=2", "--main_process_ip=127.0.0.1"]
        command += [f"--main_process_port={port}", "-m", "cged", *map(str, arguments)]
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
        subprocess.run(command, check=True, env=environment, timeout=300)

    changes = "stages.0.epochs=3", "batch_tokens=20", "gradient_accumulation_steps=2"
    settings = tiny_settings(tmp_path / "model", *changes)
    launch_command("train", "tiny/position", *(f"--set={change}" for change in settings))
    records = [{"id": str(9 - index), "text": text} for index, (text, _) in enumerate(PAIRS[:5])]
    source = write("input.jsonl", "\n".join(map(format_json_line, records)))
    launch_command("predict", tmp_path / "model", source, "--exact", "-o", tmp_path / "run.jsonl")
    lines = (tmp_path / "run.jsonl").read_text("utf-8").splitlines()
    assert [{key: json.loads(line)[key] for key in ("id", "text")} for line in lines] == records
