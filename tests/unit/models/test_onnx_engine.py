"""The 8-bit graphs against PyTorch, export, the shared encoder pass, and the graph cache."""

import functools
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import cged
from cged.formats.inputs import read_units
from cged.models.model import load_engine, load_model, share_encoder_states
from cged.models.runtime import bert_graph
from cged.models.runtime.export import export_model
from cged.models.runtime.onnx_engine import OnnxEngine
from cged.models.store.directory import WORD_EMBEDDINGS, ModelDirectory
from cged.models.store.references import BUNDLED_MODELS, GRAPHS_FILE, WEIGHTS_FILE
from cged.text.units import TextUnit
from cged.text.vocabulary import SPECIAL_TOKEN_COUNT
from tests.samples import EXAMPLES, PAIRS, ROOT

TEXTS = [source for source, _ in PAIRS]
UNITS = [TextUnit(text, text) for text in TEXTS]
HEAD_NAMES = ("position", "correction", "nmt")
BUNDLED_HEADS = {
    name: list(ModelDirectory(name).metadata["heads"]) for name, _ in BUNDLED_MODELS.values()
}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CGED_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def encoded_lengths(monkeypatch):
    """The length of each text that has passed through an encoder."""
    lengths, run = [], OnnxEngine.run

    def record_and_run(engine, method, **inputs):
        if method == "encode":
            lengths.extend(inputs["mask"].sum(1) - SPECIAL_TOKEN_COUNT)
        return run(engine, method, **inputs)

    monkeypatch.setattr(OnnxEngine, "run", record_and_run)
    return lengths


def measure_state_error(path, exact_path=None):
    """The relative distance of the 8-bit states from the exact ones."""
    engine = load_engine(ModelDirectory(path), device="cpu")
    assert isinstance(engine, OnnxEngine)
    _, mask, expected = load_engine(ModelDirectory(exact_path or path), exact=True).encode(TEXTS)
    errors = (engine.encode(TEXTS).states - expected)[mask > 0]
    return np.linalg.norm(errors) / np.linalg.norm(expected[mask > 0])


def round_candidates(predictions):
    return [{c.edit: round(c.probability, 4) for c in p.candidates} for p in predictions]


@pytest.mark.parametrize("lora_rank", [0, 2])
@pytest.mark.parametrize("model_type", ["bert", "electra"])
def test_encode_matches_pytorch(
    model_type, lora_rank, save_untrained_model, tiny_encoders, tmp_path
):
    save_untrained_model(tmp_path, tiny_encoders[model_type], ["acceptability"], lora_rank)
    assert measure_state_error(tmp_path) < 0.02


@pytest.mark.parametrize("storage", ["bf16", "pickled"])
def test_encode_base_storage(storage, save_untrained_model, tiny_encoders, tmp_path):
    base = shutil.copytree(tiny_encoders["bert"], tmp_path / "base")
    weights = {name: w.clone() for name, w in load_file(base / "model.safetensors").items()}
    (base / "model.safetensors").unlink()
    if storage == "bf16":
        weights = {name: weight.bfloat16() for name, weight in weights.items()}
        save_file(weights, base / "model.safetensors", {"format": "pt"})
    else:
        torch.save(weights, base / "pytorch_model.bin")
    path = save_untrained_model(tmp_path / "model", base, ["acceptability"], lora_rank=2)
    assert measure_state_error(path) < 0.02


@functools.cache
def predict_with_bundled(name):
    """The 8-bit and the exact predictions of each head, from one encoder pass each."""
    units, results = read_units(EXAMPLES / "sentences.txt"), []
    for exact in (False, True):
        models = {head: load_model(f"{name}:{head}", exact) for head in BUNDLED_HEADS[name]}
        results.append(
            {h: model.propose(units) for h, model in share_encoder_states(models).items()}
        )
    return results


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "head"), [(name, head) for name, heads in BUNDLED_HEADS.items() for head in heads]
)
def test_propose_bundled_matches_pytorch(name, head):
    (quantized, exact), differences = (result[head] for result in predict_with_bundled(name)), []
    for prediction, expected in zip(quantized, exact, strict=True):
        proposals = {proposal.edit.span: proposal for proposal in prediction.candidates}
        for proposal in (p for p in expected.candidates if p.probability > 0.3):
            match = proposals.get(proposal.edit.span)
            differences.append(abs(proposal.probability - (match.probability if match else 0)))
            if proposal.probability > 0.7 and max(proposal.answer_probabilities, default=0) > 0.7:
                assert match.edit.answers[0] == proposal.edit.answers[0]
    assert len(differences) >= 4
    assert np.mean(differences) < 0.04


@pytest.mark.slow
@pytest.mark.parametrize("name", BUNDLED_HEADS)
def test_encode_independent_of_batch(name):
    engine, text = load_engine(ModelDirectory(name)), "我昨天在书店买了一个很有意思书。"
    alone = engine.encode([text]).states[0]
    batched = engine.encode(["好。", text, "我对中国文化很感兴趣。" * 5]).states[1]
    assert np.array_equal(alone, batched[: len(alone)])


@pytest.mark.parametrize("threads", [1, 3])
def test_map_batches_thread_count(threads, multi_head_model):
    engine = load_engine(ModelDirectory(multi_head_model), device="cpu", threads=threads)
    barrier = threading.Barrier(threads, timeout=60)

    def get_thread_ids(batch):
        barrier.wait()
        return [threading.get_ident()] * len(batch)

    texts = [character * engine.batch_tokens for character in "一二三四五六"]
    assert len(set(engine.map_batches(get_thread_ids, texts))) == threads


@pytest.mark.parametrize(("capacity", "pass_count"), [(1000, 1), (0, 3)])
def test_share_encoder_states(capacity, pass_count, multi_head_model, encoded_lengths, monkeypatch):
    models = {name: load_model(f"{multi_head_model}:{name}") for name in HEAD_NAMES}
    expected = [round_candidates(model.propose(UNITS)) for model in models.values()]
    assert expected[0] != expected[1] != expected[2]
    monkeypatch.setattr("cged.models.layers.engine._MAX_CACHED_TOKEN_COUNT", capacity)
    encoded_lengths.clear()
    shared = share_encoder_states(models).values()
    assert [round_candidates(model.propose(UNITS)) for model in shared] == expected
    assert sorted(encoded_lengths) == sorted(map(len, TEXTS * pass_count))
    assert len({model.engine._sessions["encode"] for model in models.values()}) == 1


def test_diagnose_one_pass_per_encoder(multi_head_model, encoded_lengths, write):
    references = [*(f"{multi_head_model}:{n}" for n in HEAD_NAMES), ROOT / "tests/stored/v2/tagger"]
    runs = "".join(f"[runs.run{i}]\nmodel = '{model}'\n" for i, model in enumerate(references))
    cged.load(write("vote.toml", f"gate = 0\n{runs}")).diagnose(TEXTS)
    assert sorted(encoded_lengths) == sorted(map(len, TEXTS * 2))


def test_export_model_drops_unused_embeddings(save_untrained_model, tmp_path):
    import transformers

    tokens = [
        "[PAD]",
        "[unused]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "##ing",
        *sorted(set("".join(TEXTS))),
    ]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(tokens), intermediate_size=16, **sizes)
    transformers.BertForMaskedLM(config).save_pretrained(base := tmp_path / "base")
    transformers.BertTokenizer(vocab={t: i for i, t in enumerate(tokens)}).save_pretrained(base)
    source = save_untrained_model(tmp_path / "source", base, ["position"])
    shutil.rmtree(base)
    export_model(source, tmp_path / "target", TEXTS)
    assert ModelDirectory(tmp_path / "target").shapes[WORD_EMBEDDINGS] == (len(tokens) - 2, 16)
    assert measure_state_error(tmp_path / "target", source) < 0.02


@pytest.mark.parametrize("name", ["tagger", "nmt"])
def test_export_model_is_idempotent(name, tmp_path):
    source = ROOT / "tests/stored/v2" / name
    export_model(source, tmp_path)
    assert (tmp_path / WEIGHTS_FILE).stat().st_size < 0.6 * (source / WEIGHTS_FILE).stat().st_size
    diagnoses = cged.load(model=tmp_path).diagnose(TEXTS)
    assert [diagnosis.corrected for diagnosis in diagnoses] == [target for _, target in PAIRS]
    expected = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    export_model(tmp_path, tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == expected


def test_load_model_foreign_graphs(multi_head_model, cache, tmp_path):
    path = shutil.copytree(ROOT / "tests/stored/v2/tagger", tmp_path / "tagger")
    shutil.copy(ROOT / "tests/stored/v2/nmt" / GRAPHS_FILE, path)
    with pytest.raises(cged.InputError, match=r"graphs\.zip belongs to another model"):
        load_model(path, device="cpu")


@pytest.mark.parametrize("pattern", ["encode.onnx", "position.predict_spans.weights", "checksums"])
def test_cache_rebuilds_damaged_entry(pattern, multi_head_model, cache):
    def predict(_=None):
        return load_model(multi_head_model).propose(UNITS)

    expected = predict()
    contents = {path: path.read_bytes() for path in cache.glob(f"*/{pattern}")}
    assert contents
    for path, content in contents.items():
        path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\1"))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(predict, "ab")) == [expected] * 2


def test_cache_reuses_copied_entry(multi_head_model, cache, monkeypatch):
    expected = load_model(multi_head_model).propose(UNITS)
    copy = shutil.copytree(cache, cache.with_name("copy"), copy_function=shutil.copy)
    monkeypatch.setenv("CGED_CACHE", str(copy))
    monkeypatch.setattr(bert_graph, "write_bert_graph", None)
    assert load_model(multi_head_model).propose(UNITS) == expected


def test_cache_removes_interrupted_entry(multi_head_model, cache, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(bert_graph._EncoderBuilder, "add_feed_forward", interrupt)
    with pytest.raises(KeyboardInterrupt):
        load_model(multi_head_model)
    assert not list(cache.glob("*/encode.*"))


def test_cache_removes_only_expired_entries(multi_head_model, cache):
    expired, killed = cache / ("a" * 24) / "checksums", cache / ("b" * 24) / "lock"
    recent, foreign = cache / ("c" * 24) / "checksums", cache / "mine" / "checksums"
    markers = (expired, killed, recent, foreign)
    for marker in markers:
        marker.parent.mkdir(parents=True)
        marker.touch()
    for marker in (expired, killed, foreign):
        os.utime(marker, (0, 0))
    load_model(multi_head_model)
    assert [marker.exists() for marker in markers] == [False, False, True, True]
