from random import Random

import pytest
import torch
from accelerate.utils import send_to_device
from torch.nn import functional

from annotate.edits import Edit, S
from cged.data.corpora import annotate_unit
from cged.models.layers.losses import LossTerm, compute_term_loss
from cged.text.units import TextUnit
from cged.training.augmentation import mask_words
from cged.training.collator import REPLACEMENT_HEAD, Collator
from cged.training.dataset import make_example
from cged.training.initialization import create_model
from cged.training.objective import TrainingObjective
from cged.training.recipes import read_recipe
from tests.samples import PAIRS

EXAMPLES = [make_example(annotate_unit(TextUnit("1", a, corrected=b))) for a, b in PAIRS]
ALL_HEADS = "auxiliary_heads=['correction', 'nmt']", "heads.use_lexicon_features=true"


@pytest.fixture
def build_loss(tiny_settings):
    def build(name, *changes):
        recipe = read_recipe(f"tiny/{name}", tiny_settings("unused", *changes))
        torch.manual_seed(0)
        model = create_model(recipe).eval()
        for parameter in model.parameters():  # so that no layer starts as zero
            parameter.data += 0.05 * torch.randn_like(parameter)
        collator = Collator(recipe, [model], [*model.heads, REPLACEMENT_HEAD])
        objective = TrainingObjective(recipe, model, [])

        def compute_loss(examples):
            return sum(map(objective, send_to_device(collator(examples, Random(0)), model.device)))

        return model, compute_loss

    return build


def test_packing_keeps_loss(build_loss):
    _, compute_loss = build_loss("position", *ALL_HEADS, "heads.cloze_classifier=true")
    examples = [mask_words(example, 0.3, Random(1)) for example in EXAMPLES]
    examples[0] = examples[0]._replace(is_partial=True)
    alone = sum(compute_loss([example]) for example in examples)
    torch.testing.assert_close(compute_loss(examples), alone)


@pytest.mark.parametrize(("name", "changes"), [("position", ALL_HEADS), ("correction", ())])
def test_loss_reads_no_tensor_value(build_loss, name, changes):
    """The meta device has no values, so it refuses what would make a GPU synchronize."""
    model, compute_loss = build_loss(name, *changes)
    model.to("meta")
    compute_loss(EXAMPLES).backward()
    assert model.heads[name].context.weight.grad.is_meta


def test_heads_learn_from_unanswered_edits(build_loss):
    model, compute_loss = build_loss("position", *ALL_HEADS, "encoder.lora_rank=2")
    compute_loss([EXAMPLES[0]._replace(edits=(Edit(2, 3, S),), is_partial=True)]).backward()
    assert model.heads["correction"].actions.weight.grad.any()
    assert model.heads["nmt"].starts.direct.weight.grad.any()


def test_term_loss_mixes_targets():
    torch.manual_seed(0)
    logits, teacher_logits = torch.randn(2, 4, 4)
    labels, use_distillation, is_labelled = torch.tensor([[1, 2, 3, 0], [1, 1, 0, 0], [1, 0, 1, 0]])
    term = LossTerm(logits, labels, use_distillation, is_labelled=is_labelled)
    gold, teacher = functional.one_hot(labels, 4).float(), teacher_logits.softmax(-1)
    targets = torch.stack([0.3 * gold[0] + 0.7 * teacher[0], teacher[1], gold[2], teacher[3]])
    loss = compute_term_loss(term, [term._replace(logits=teacher_logits)] * 2, 0.7)
    torch.testing.assert_close(loss, functional.cross_entropy(logits, targets, reduction="sum"))


def test_binary_term_loss_mixes_targets():
    logits, teacher_logits, labels = torch.tensor([[1.0, -2.0], [0.5, 3.0], [1.0, 0.0]])
    term = LossTerm(logits, labels, torch.ones(2))
    targets = 0.3 * labels + 0.7 * teacher_logits.sigmoid()
    expected = functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
    loss = compute_term_loss(term, [term._replace(logits=teacher_logits)], 0.7)
    torch.testing.assert_close(loss, expected)
