from random import Random

import numpy as np
import pytest
import torch
import transformers as hf

from annotate.edits import apply_edits
from cged import InputError
from cged.models.correction.labels import apply_tags, build_tags
from cged.models.layers.encoder import load_masked_lm
from cged.models.layers.subwords import SubwordEncoder
from cged.models.model import load_model
from cged.models.position.tags import TAGS, build_tag_ids, compute_span_probabilities
from cged.models.store.directory import ModelDirectory, save_model_directory
from cged.models.syntax.head import CHILD, NEITHER, PARENT, sample_word_pairs
from cged.text.normalized import NormalizedText
from cged.text.units import TextUnit, Word
from cged.text.vocabulary import MASK_CHARACTER, Vocabulary
from cged.training.loop import train
from cged.training.recipes import read_recipe
from ensemble.runs import Prediction, Proposal
from tests.samples import PAIRS, make_edit

UNITS = [TextUnit(str(number), source) for number, (source, _) in enumerate(PAIRS)]


def test_build_tags_paper_example():
    source, target = "突然风起来刮了。", "突然刮起风来了。"
    tags = " ".join(map(str, build_tags(source, target)[1:]))
    assert tags == "KEEP APPEND_刮 KEEP DELETE KEEP DELETE KEEP KEEP"
    after_one_round = apply_tags(source, build_tags(source, target))
    assert apply_tags(after_one_round, build_tags(after_one_round, target)) == target


def test_tags_and_span_probabilities():
    tags = build_tag_ids(4, [make_edit(1, 2, "S"), make_edit(3, 3, "R"), make_edit(5, 5, "M")])
    assert [TAGS[tag] for tag in tags] == ["B-S", "I-S", "B-R", "O", "B-M"]
    probabilities = np.eye(8)[tags]
    probabilities[1, [0, 2]] = 0.25, 0.75
    spans = compute_span_probabilities(probabilities)
    nonzero = {tuple(index): spans[tuple(index)] for index in np.argwhere(spans).tolist()}
    assert nonzero == {(0, 1, 0): 0.25, (0, 1, 1): 0.75, (2, 0, 0): 1, (4, 3, 0): 1}


def test_sample_word_pairs():
    words = [Word(0, 1, 1, "nsubj"), Word(1, 2, -1, "root"), Word(2, 3, 1, "obj")]
    pairs = {pair for seed in range(30) for pair in sample_word_pairs(words, "dsp+", Random(seed))}
    related = {(1, 0, PARENT), (0, 1, CHILD), (1, 2, PARENT), (2, 1, CHILD)}
    assert set(sample_word_pairs(words, "dsp", Random(0))) == related
    assert pairs == related | {(0, 2, NEITHER), (2, 0, NEITHER)}


def test_merge_predictions_restores_offsets():
    view = NormalizedText("我 的頭法 OK，個", 126, dict.fromkeys("我的头法个", 0))
    assert view.segments == ["我的头法OK，个"]
    proposed = [
        make_edit(3, 4, "S", "头发"),
        make_edit(1, 2, "R"),
        make_edit(5, 6, "R"),
        make_edit(6, 6, "M", "的"),
    ]
    proposed += [make_edit(8, 8, "S", "个"), make_edit(2, 2, "M", "们")]
    joined = view.merge_predictions("1", [Prediction(candidates=tuple(map(Proposal, proposed)))])
    assert [p.edit for p in joined.candidates] == [
        make_edit(2, 2, "M", "們"),
        make_edit(4, 5, "S", "頭髮"),
    ]


def test_insertion_stays_in_paragraph():
    view, insertion = NormalizedText("好。\n是学生", 126, {}), Proposal(make_edit(3, 3, "M", "他"))
    assert (
        view.merge_predictions("1", [Prediction(candidates=(insertion,))]).candidates[0].edit.start
        == 4
    )


@pytest.mark.slow
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("group", ["position", "correction", "nmt"])
def test_tiny_model_fits_samples(tiny_model, group, exact):
    changes = {"rounds": 3} if group == "correction" else {}
    predictions = load_model(tiny_model(group), exact, changes=changes).predict(UNITS)
    assert [apply_edits(p.text, p.edits) for p in predictions] == [target for _, target in PAIRS]


@pytest.mark.slow
def test_classifier_fits_samples(tiny_model):
    predictions = load_model(tiny_model("acceptability")).predict(UNITS)
    assert [p.error_probability > 0.5 for p in predictions] == [
        source != target for source, target in PAIRS
    ]


@pytest.mark.slow
def test_averaged_taggers(tiny_model, tmp_path):
    first, second = tiny_model("correction"), tmp_path / "second"
    directory, name = ModelDirectory(first), "heads.correction.operations.weight"
    weights = {**directory.weights, name: directory.weights[name] / 3}
    save_model_directory(second, directory.metadata, directory.vocabulary, weights)
    a, b, both = (
        load_model(path, True, others).propose(UNITS[:1])[0]
        for path, others in ((first, []), (second, []), (first, [second]))
    )
    probabilities = [p.candidates[0].probability for p in (a, b, both)]
    assert probabilities[0] - probabilities[1] > 0.001
    assert probabilities[2] == pytest.approx((probabilities[0] + probabilities[1]) / 2, abs=1e-5)
    assert [p.edit for p in both.candidates] == [p.edit for p in a.candidates]


def test_untrained_masked_lm_is_refused(tiny_encoders):
    with pytest.raises(InputError, match="no trained masked-LM head"):
        load_masked_lm(str(tiny_encoders["bert"]))


@pytest.fixture(scope="module")
def subword_encoder(tmp_path_factory):
    text = "".join("".join(pair) for pair in PAIRS) + "我们今天学习中国文化,"
    words = {"我们", "今天", *(source[1:3] for source, _ in PAIRS)}
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "▁", *sorted({*text, *words})]
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = hf.XLMRobertaConfig(vocab_size=len(tokens), intermediate_size=64, **sizes)
    directory = tmp_path_factory.mktemp("subwords")
    hf.XLMRobertaForMaskedLM(config).save_pretrained(directory)
    hf.XLMRobertaTokenizer(vocab=[(token, -1.0) for token in tokens]).save_pretrained(directory)
    return directory


def test_split_subwords(subword_encoder):
    tokenizer = hf.AutoTokenizer.from_pretrained(subword_encoder)
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    ids = vocabulary.encode([f"我们{MASK_CHARACTER}今天𠮷学"])[0][0].tolist()
    subwords, indices = SubwordEncoder(tokenizer, vocabulary).split_subwords(ids)
    tokens = tokenizer.convert_ids_to_tokens([subwords[index] for index in indices])
    assert tokens == ["<s>", "我们", "我们", "<mask>", "今天", "今天", "<unk>", "学", "</s>"]


@pytest.mark.slow
def test_subword_tagger_fits_samples(subword_encoder, tiny_settings, tmp_path):
    settings = tiny_settings(tmp_path, f"encoder.name={subword_encoder}")
    model = load_model(train(read_recipe("tiny/position", settings)))
    assert model.directory.metadata["encoder"]["subwords"]
    assert [apply_edits(p.text, p.edits) for p in model.predict(UNITS)] == [b for _, b in PAIRS]
