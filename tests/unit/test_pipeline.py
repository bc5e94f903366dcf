"""`cged.load` and the Diagnoser, with fake models unless a test needs a real one."""

import json
import multiprocessing
import pickle
import re
import zipfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import pandas
import pytest

import cged
from annotate.edits import ErrorType
from cged.pipeline import Diagnoser
from cged.text.units import TextUnit
from cged.voting.selection import select_edits
from ensemble.runs import Prediction, Proposal, Run
from ensemble.settings import DEFAULT_CLASSIFIERS, RunWeights, VoteSettings
from tests.samples import PAIRS, ROOT, make_edit

BOOK, FIXED = "我昨天买了一个书。", "我昨天买了一本书。"
RIGHT, TALL = "今天天气很好。", "他比我很高。"
SETTINGS = VoteSettings(
    dict.fromkeys(ErrorType, 0.2),
    runs={"primary": RunWeights(0.5, 1), "auxiliary": RunWeights(0.5, 0)},
    gate=0.5,
    fix=DEFAULT_CLASSIFIERS["fix"],
)


@dataclass
class FakeModel:
    """Proposes an S in 一个书 with probability 0.9, and an R in 很高 with 0.25."""

    error_probability: float
    group: str = "position"
    inputs: list = field(default_factory=list)

    def propose(self, units):
        self.inputs += [unit.text for unit in units]
        return [self._predict_unit(unit) for unit in units]

    def _predict_unit(self, unit):
        strong = [
            Proposal(make_edit(match.start() + 1, match.end() - 1, "S", "一本"), 0.9, (1.0,))
            for match in re.finditer("一个书", unit.text)
        ]
        weak = [
            Proposal(make_edit(match.start() + 1, match.start() + 1, "R"), 0.25)
            for match in re.finditer("很高", unit.text)
        ]
        probability = 0.9 if strong else self.error_probability
        return Prediction(unit.id, unit.text, probability, (), (*strong, *weak))


@pytest.fixture
def models(monkeypatch):
    fakes = {"primary": FakeModel(0.1), "auxiliary": FakeModel(0.4)}
    runs = {name: replace(weights, model=name) for name, weights in SETTINGS.runs.items()}
    monkeypatch.setattr("cged.pipeline.share_encoder_states", lambda models: models)
    monkeypatch.setattr("cged.pipeline.load_settings", lambda _: replace(SETTINGS, runs=runs))
    monkeypatch.setattr("cged.pipeline.load_model", lambda name, **_: fakes[name])
    return fakes


def test_diagnose_returns_explained_edits(models):
    (diagnosis,) = cged.load().diagnose(BOOK)
    assert diagnosis.edits == [cged.Edit(6, 7, cged.ErrorType.S, ("一本",))]
    assert tuple(diagnosis.edits[0]) == (6, 7, "S", ("一本",))
    assert (diagnosis.corrected, diagnosis.edits[0].kind) == (FIXED, "measure-word")
    assert pickle.loads(pickle.dumps(diagnosis)).to_dict() == diagnosis.to_dict()
    assert "measure word" in diagnosis.edits[0].explanation
    assert "measure word" in diagnosis._repr_html_()
    assert "量词" in cged.load(language="zh").diagnose(BOOK)[0].edits[0].explanation


@pytest.mark.parametrize(
    ("keywords", "text", "expected"),
    [
        ({"spans": "char"}, BOOK, [make_edit(7, 7, "S", "本")]),
        ({"min_confidence": 0.95}, BOOK, []),
        ({"never_flag": "一个"}, BOOK, []),
        ({"never_flag": ["一個"]}, BOOK, []),
        ({"disable": "measure-word"}, BOOK, []),
        ({"suggestions": True}, TALL, [make_edit(4, 4, "R")]),
        ({"replacements": {"天气": "气候"}}, RIGHT, [make_edit(3, 4, "S", "气候")]),
    ],
)
def test_keywords_at_load_and_per_call(models, keywords, text, expected):
    diagnoser = cged.load()
    assert cged.load(**keywords).diagnose(text)[0].edits == expected
    assert diagnoser.diagnose(text, **keywords)[0].edits == expected
    assert diagnoser.diagnose(text)[0].edits != expected


def test_per_call_lists_add_to_loaded_lists(models):
    assert cged.load(never_flag=["一个"]).diagnose(BOOK, never_flag=["昨天"])[0].edits == []


@pytest.mark.parametrize("path_type", [str, lambda path: path], ids=["str", "Path"])
def test_load_reads_list_files(models, write, path_type):
    words, pairs = write("words.txt", "一个\n"), write("pairs.tsv", "昨天\t昨日\n")
    diagnoser = cged.load(never_flag=path_type(words), replacements=path_type(pairs))
    assert diagnoser.diagnose(BOOK)[0].corrected == "我昨日买了一个书。"


def test_load_missing_never_flag_file(models):
    with pytest.raises((cged.InputError, FileNotFoundError), match=r"词表\.txt"):
        cged.load(never_flag="词表.txt")


@pytest.mark.parametrize(
    "keywords",
    [
        {"spans": "words"},
        {"language": "fr"},
        {"min_confidence": 2},
        {"disable": "spelling-bee"},
        {"never_flag": [7]},
        {"replacements": ["错对"]},
        {"replacements": {"": "对"}},
        {"fast": True, "model": "a"},
        {"model": "a", "replace": {"primary": "b"}},
        {"replace": {"unknown": "b"}},
    ],
    ids=str,
)
def test_load_rejects_bad_keywords(models, keywords):
    with pytest.raises(cged.InputError):
        cged.load(**keywords)


def test_load_rejects_unknown_keyword(models):
    with pytest.raises(TypeError, match="sugestions"):
        cged.load(sugestions=True)


def test_load_replaces_member(tmp_path, models, monkeypatch):
    references = []
    monkeypatch.setattr("cged.pipeline.load_model", lambda name, **_: references.append(name))
    directory = ROOT / "tests/stored/v2/tagger"
    cged.load(replace={"auxiliary": directory})
    assert references == ["primary", str(directory)]


@pytest.mark.parametrize(
    "texts", [pandas.DataFrame({"text": [BOOK]}), {"a": BOOK}, BOOK.encode(), None, [float("nan")]]
)
def test_diagnose_rejects_non_strings(models, texts):
    with pytest.raises(cged.InputError, match="string"):
        cged.load().diagnose(texts)


def test_diagnose_series_to_records(models):
    diagnoses = cged.load().diagnose(pandas.Series([RIGHT, BOOK], index=[7, 3]))
    (row,) = pandas.DataFrame(cged.to_records(diagnoses)).itertuples()
    assert (row.id, row.text[row.start : row.end], row.replacement) == (1, "一个", "一本")


@pytest.mark.parametrize(
    ("use", "inputs"), [("submission", [BOOK]), ("fix", [BOOK, TALL]), ("marks", [BOOK, TALL])]
)
@pytest.mark.parametrize("gate_weight", [0, 1])
def test_predict_gate_skipping_is_lossless(models, use, inputs, gate_weight):
    settings = replace(SETTINGS, runs=SETTINGS.runs | {"auxiliary": RunWeights(0.5, gate_weight)})
    units = [TextUnit(str(n), text) for n, text in enumerate([BOOK, RIGHT, TALL])]
    predictions = list(Diagnoser(settings, models).predict(units, use))
    assert models["auxiliary"].inputs == ([BOOK, RIGHT, TALL] if gate_weight else inputs)
    runs = [Run(name, {p.id: p for p in model.propose(units)}) for name, model in models.items()]
    assert [(p.edits, p.fix, p.error_probability) for p in predictions] == [
        (p.edits, p.fix, p.error_probability) for p in select_edits(runs, settings, use)
    ]


def test_diagnose_in_threads(models):
    diagnoser, texts = cged.load(), ["好" * n + BOOK for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(diagnoser.diagnose, texts))
    assert [diagnosis.corrected for (diagnosis,) in results] == [
        "好" * n + FIXED for n in range(40)
    ]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start_method", ["spawn", "fork"])
def test_diagnose_in_process_pool(start_method):
    diagnoser = cged.load(ROOT / "tests/stored/v2/vote.toml", language="zh", threads=2)
    texts = [source for source, _ in PAIRS]
    expected = [diagnosis.to_dict() for diagnosis in diagnoser.diagnose(texts)]
    with ProcessPoolExecutor(2, multiprocessing.get_context(start_method)) as pool:
        results = list(pool.map(diagnoser.diagnose, texts, timeout=120))
    assert [diagnosis.corrected for (diagnosis,) in results] == [target for _, target in PAIRS]
    assert results[0][0].edits[0].explanation == expected[0]["edits"][0]["explanation"]


def test_upload_has_character_spans(models, cli, tmp_path):
    def read_upload(*options):
        cli("diagnose", "--text", BOOK, "-o", tmp_path / "upload.zip", *options)
        return zipfile.ZipFile(tmp_path / "upload.zip").read("cged.pred.txt").decode()

    assert read_upload() == "1, 7, 7, S, 本\n"
    assert read_upload("--spans", "word") == "1, 6, 7, S, 一本\n"


def test_diagnose_with_external_replies(models, caplog):
    texts = [BOOK, "我每天**都**看报纸了。", RIGHT, TALL]
    first = [BOOK, "修改后：我每天**都**看报纸。", "今天天气非常好。", "他比我高。"]
    second = ["没有错误", "我每天**都**看报纸。", RIGHT, "此人身材高大"]
    diagnoses = cged.load().diagnose(texts, others=[first, second])
    # The models' own fix stays, an edit of both systems is added, and an edit of one is not.
    assert [diagnosis.corrected for diagnosis in diagnoses] == [FIXED, second[1], RIGHT, TALL]
    assert "others[1] casts no votes" in caplog.text
    with pytest.raises(cged.InputError, match=r"4 texts, but others\[0\] has 1"):
        cged.load().diagnose(texts, others=[[BOOK]])


def test_diagnose_with_external_files(models, cli, write):
    source = write("in.txt", f"{BOOK}\n我看看报纸了了\n{RIGHT}\n")
    replies = write("a.txt", f'"{FIXED}"\n修改后：我看看报纸了\nWhat a lovely day, is it not?\n')
    edits = [{"start": 5, "end": 6, "type": "S", "answers": ["纸"]}]
    run = write("b.jsonl", json.dumps({"id": "2", "edits": edits}))
    submission = write("c.txt", "1, 7, 7, S, 本\n2, 6, 6, R\n3, correct\n")
    for other in (run, submission):
        options = "--with", replies, "--with", other
        result = cli("diagnose", source, *options, "--format", "corrected")
        assert result.lines == [FIXED, "我看看报纸了", RIGHT]
        assert "a.txt casts no votes where its reply is a total rewrite, or empty: 3" in result.err
        lines = cli("diagnose", source, *options).lines
        assert [line[0] for line in lines if "correct" not in line] == ["1", "2"]
    short = write("short.txt", f"{FIXED}\n")
    for invalid, message in ((short, "has 1 sentences, but"), (write("empty.txt", ""), "no units")):
        assert message in cli("diagnose", source, "--with", invalid, code=2).err
    assert "also an input" in cli("diagnose", source, "--with", run, "-o", run, code=2).err
