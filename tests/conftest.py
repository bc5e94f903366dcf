import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from cged.cli.main import main
from tests.samples import PAIRS, format_conllu

pytest_plugins = ["tests.browser"]

_MARKERS_BY_FIXTURE = {"browser": "browser", "real_data": "slow", "tiny_encoders": "slow"}

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=200, database=None
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _isolate_cache(tmp_path_factory):
    root = tmp_path_factory.getbasetemp()
    shared_root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    os.environ.setdefault("CGED_CACHE", str(shared_root / "cache"))


@pytest.fixture(scope="session")
def real_data():
    return Path(os.environ["CGED_DATA"]).resolve()


def pytest_report_header():
    if os.environ.get("CGED_DATA"):
        return "CGED_DATA is set, so the checks against the shared task's own files run too"
    return "the checks against the shared task's own files are left out: CGED_DATA adds them"


def _can_run(item):
    if item.get_closest_marker("gpu") and not shutil.which("nvidia-smi"):
        return False
    return "real_data" not in item.fixturenames or bool(os.environ.get("CGED_DATA"))


@pytest.hookimpl(tryfirst=True)  # before -m selects by marker
def pytest_collection_modifyitems(config, items):
    for item in items:
        for fixture, marker in _MARKERS_BY_FIXTURE.items():
            if fixture in item.fixturenames:
                item.add_marker(marker)
    config.hook.pytest_deselected(items=[item for item in items if not _can_run(item)])
    items[:] = filter(_can_run, items)


def _fail_if_skipped(report):
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"no test may be skipped: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped((yield))


@pytest.fixture
def write(tmp_path):
    def write_file(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_file


@pytest.fixture
def cli(capsys):
    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return SimpleNamespace(out=out, err=err, lines=out.splitlines())

    return run


@pytest.fixture(scope="session")
def tiny_encoders(tmp_path_factory):
    """Untrained encoders of three architectures, as Hugging Face directories."""
    import torch
    import transformers as hf

    characters = sorted({c for pair in PAIRS for c in "".join(pair)})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters]
    tokenizer = hf.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 64, "vocab_size": len(tokens)}
    torch.manual_seed(0)
    models = {
        "bert": hf.BertForMaskedLM(hf.BertConfig(**sizes)),
        "electra": hf.ElectraModel(hf.ElectraConfig(embedding_size=16, **sizes)),
        "xlnet": hf.XLNetModel(
            hf.XLNetConfig(vocab_size=len(tokens), d_model=32, n_layer=2, n_head=2, d_inner=64)
        ),
    }
    directories = {name: tmp_path_factory.mktemp(name) for name in models}
    for name, model in models.items():
        model.save_pretrained(directories[name])
        tokenizer.save_pretrained(directories[name])
    return directories


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    """A few sentences under every name that a recipe reads."""
    directory = tmp_path_factory.mktemp("data")
    pairs = "".join(json.dumps({"text": a, "corrected": b}) + "\n" for a, b in PAIRS)
    labels = "".join(f"{int(a != b)}\t{a}\n" for a, b in PAIRS)
    corpora = ("hsk", "tocfl", "essays", "pairs", "clean", "synthetic", "dev", "everyday")
    for name in corpora:
        (directory / f"{name}.jsonl").write_text(pairs, "utf-8")
    for name in ("train", "train_part"):
        (directory / f"{name}.tsv").write_text(labels, "utf-8")
    for name in ("dev", "test"):
        (directory / f"{name}.tsv").write_text("1\t书一本买。\n0\t今天好。\n", "utf-8")
    parsed = ("parsed", "parsed-dev", "zh_gsdsimp-ud-dev", "zh_gsdsimp-ud-test", "zh_pud-ud-test")
    for name in (*parsed, "zh_cfl-ud-test"):
        rows = [("1", "我", "2", "nsubj"), ("2", "喜欢", "0", "root"), ("3", "书", "2", "obj")]
        (directory / f"{name}.conllu").write_text(format_conllu(rows), "utf-8")
    return directory


@pytest.fixture(scope="session")
def tiny_settings(tiny_encoders, tiny_data):
    def make_overrides(output, *more):
        paths = [f"encoder.name={tiny_encoders['bert']}", f"data_dir={tiny_data}"]
        return [*paths, f"output={output}", *more]

    return make_overrides


@pytest.fixture(scope="session")
def tiny_model(tiny_settings, tmp_path_factory):
    """The directory of a group's tiny model, trained on first use."""
    from cged.training.loop import train
    from cged.training.recipes import read_recipe

    root = tmp_path_factory.mktemp("models")

    def get_directory(group):
        if not (root / group).exists():
            train(read_recipe(f"tiny/{group}", tiny_settings(root / group)))
        return root / group

    return get_directory
