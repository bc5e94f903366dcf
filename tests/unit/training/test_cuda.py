import pytest
import torch

from annotate.edits import apply_edits
from cged.models.model import load_model
from cged.text.units import TextUnit
from cged.training import loop
from cged.training.recipes import read_recipe
from tests.samples import PAIRS

pytestmark = pytest.mark.gpu
UNITS = [TextUnit(str(index), text) for index, (text, _) in enumerate(PAIRS)]
ALL_HEADS = "auxiliary_heads=['correction', 'nmt']", "heads.use_lexicon_features=true", "workers=0"


@pytest.fixture(scope="module")
def cuda_model(tiny_settings, tmp_path_factory):
    settings = tiny_settings(tmp_path_factory.mktemp("cuda"), *ALL_HEADS, "stages.0.epochs=250")
    return loop.train(read_recipe("tiny/position", settings), device="cuda")


@pytest.mark.parametrize("head", ["position", "correction", "nmt"])
def test_cuda_model_fits_samples(cuda_model, head):
    predictions = load_model(f"{cuda_model}:{head}", device="cuda").predict(UNITS)
    assert [apply_edits(p.text, p.edits) for p in predictions] == [target for _, target in PAIRS]


@pytest.mark.parametrize("group", ["correction", "nmt"])
def test_cuda_paper_architecture_fits_samples(group, tiny_settings, tmp_path):
    recipe = read_recipe(f"tiny/{group}", tiny_settings(tmp_path, "workers=0"))
    predictions = load_model(loop.train(recipe, device="cuda"), device="cuda").predict(UNITS)
    assert [apply_edits(p.text, p.edits) for p in predictions] == [target for _, target in PAIRS]


def test_step_has_no_host_synchronization(cuda_model, tiny_settings, tmp_path):
    changes = [f"start_from={cuda_model}", f"teachers=['{cuda_model}']", "ema_decay=0.9"]
    changes += ["encoder.prune={layers=[1], hidden_size=16, intermediate_size=24}"]
    changes += ["optimizer=muon", "stages.0.hidden_state_weights=[1, 1]"]
    changes += ["heads.cloze_classifier=true", "heads.word_mask_probability=0.2", *ALL_HEADS]
    recipe = read_recipe("tiny/position", tiny_settings(tmp_path / "student", *changes))
    trainer = loop.Trainer(recipe, tmp_path, "cuda", None)
    dataset = trainer.datasets[0]
    steps = trainer.load_stage(dataset)
    trainer.run_step(next(steps), dataset)
    step = next(steps)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = trainer.run_step(step, dataset)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
