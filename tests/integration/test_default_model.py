"""The bundled models and presets, on real text."""

import json

import pytest

import cged
from cged.bundled import PRETRAINED_DIRECTORY
from cged.text.standard_forms import EDITABLE_PUNCTUATION
from cged.voting.presets import PRESET_DIRECTORY, load_settings
from tests.samples import CORRECT_EDGE_CASES, EXAMPLES, make_edit

pytestmark = pytest.mark.slow

ERRONEOUS = "我的弟弟比我很高。"


@pytest.fixture(scope="module")
def model():
    return cged.load()


@pytest.mark.parametrize(
    ("text", "corrected"),
    [
        ("我昨天买了一个书。", "我昨天买了一本书。"),
        ("她高兴的说：“我们走吧！”", "她高兴地说：“我们走吧！”"),
        ("他每天学习在图书馆。", "他每天在图书馆学习。"),
        ("我們昨天一起去了一個很漂亮公園。", "我們昨天一起去了一個很漂亮的公園。"),
        ("我对中国文化很感兴趣。", "我对中国文化很感兴趣。"),
        ("他养了一个**狗**。", "他养了一只**狗**。"),
        ("我不有哥哥。", "我没有哥哥。"),
        ("这是我第两次来中国。", "这是我第二次来中国。"),
        ("因为下雨，但是我们没去。", "因为下雨，所以我们没去。"),
        ("我喜欢打蓝球。", "我喜欢打篮球。"),
        ("我觉得觉得这个办法不错。", "我觉得这个办法不错。"),
        ("我妈妈是老师，他教数学。", "我妈妈是老师，她教数学。"),
        ("通过不断地努力，他考上了大学。", "通过不断的努力，他考上了大学。"),
        ("我们们都是学生。", "我们都是学生。"),
        ("你叫什么名字。", "你叫什么名字？"),
        ("请把門关上,好吗?", "请把门关上，好吗？"),
    ],
)
def test_diagnose_plain_errors(model, text, corrected):
    assert model.diagnose([text])[0].corrected == corrected


def test_diagnose_applies_whole_fixes(model):
    references = {
        "他喜欢躺看书。": {"他喜欢躺着看书。", "他喜欢看书。"},
        "我还不去过上海。": {"我还没去过上海。"},
        "明天我要见面我的朋友。": {
            "明天我要跟我的朋友见面。",
            "明天我要和我的朋友见面。",
            "明天我要见我的朋友。",
        },
        "昨天我没去了学校。": {"昨天我没去学校。"},
    }
    changed = [d for d in model.diagnose(list(references)) if d.corrected != d.text]
    assert len(changed) >= 3
    assert [d.corrected for d in changed if d.corrected not in references[d.text]] == []


def test_diagnose_correct_edge_cases(model):
    assert [(d.corrected, d.edits) for d in model.diagnose(CORRECT_EDGE_CASES)] == [
        (t, []) for t in CORRECT_EDGE_CASES
    ]


@pytest.mark.parametrize("member", ["student", "correction", "nmt", "acceptability"])
def test_predict_edits_only_chinese(cli, write, member):
    texts = [*CORRECT_EDGE_CASES, "我用iPad买了3个书。"]
    source = write("input.txt", "".join(f"{i}\t{text}\n" for i, text in enumerate(texts)))
    records = [json.loads(line) for line in cli("predict", member, source).lines]
    assert [(r["id"], r["text"]) for r in records] == [(str(i), t) for i, t in enumerate(texts)]
    covered = [
        record["text"][edit["start"] - 1 : edit["end"]]
        for record in records
        for edit in record["edits"] + record.get("candidates", [])
        if edit["type"] in "RS"
    ]
    assert all("一" <= c <= "鿿" or c in EDITABLE_PUNCTUATION for c in "".join(covered))
    assert "个" in "".join(covered) or member == "acceptability"


def test_predict_acceptability_matches_tagger(cli, write):
    source = write("input.txt", "我昨天买了一个书。\n")
    record, expected = (
        json.loads(cli("predict", name, source).out) for name in ("acceptability", "student")
    )
    assert record["faulty"] == expected["faulty"] > 0.5
    assert (record["group"], record["edits"]) == ("acceptability", [])


def test_diagnose_offsets_after_emoji(model):
    (diagnosis,) = model.diagnose(["😀　我昨天 买了一个书。"])
    assert [e._replace(answers=e.answers[:1]) for e in diagnosis.edits] == [
        make_edit(10, 10, "S", "本")
    ]


def test_diagnose_long_unit(model):
    text = "我对中国文化很感兴趣。" * 30 + "我昨天买了一个书。"
    assert model.diagnose([text])[0].corrected.endswith("我昨天买了一本书。")


def test_diagnose_is_batch_independent(model):
    alone, batched = (
        model.diagnose([ERRONEOUS])[0],
        model.diagnose(["好。", "我对中国文化很感兴趣。" * 3, ERRONEOUS])[2],
    )
    assert batched.edits == alone.edits
    assert batched.faulty == pytest.approx(alone.faulty, abs=0.02)


def test_corrected_format_keeps_paragraphs(cli, write):
    def corrected(name, text):
        return cli("diagnose", write(name, text), "--fast", "--format", "corrected").lines

    wrong, right = "我昨天买了一个书。", "我昨天买了一本书。"
    assert corrected("essay.txt", f"\n{wrong}\n\n\n{right}\n") == ["", right, "", "", right]
    assert corrected("table.csv", f"text\n{wrong}\n{right}\n") == ["text", right, right]


def test_load_never_flag():
    assert cged.load(fast=True, never_flag=["一个书"]).diagnose("我昨天买了一个书。")[0].edits == []


@pytest.mark.parametrize("preset", sorted(path.stem for path in PRESET_DIRECTORY.glob("*.toml")))
def test_presets_find_plain_error(cli, preset):
    assert "1, 7, 7, S, 本" in cli("diagnose", EXAMPLES / "sentences.txt", "--ensemble", preset).out


def test_default_corrects_with_three_groups(model):
    voting = [weights.group for weights in model.settings.runs.values() if weights.weight_in_fixes]
    assert voting == ["position", "correction", "nmt"]


def test_best_submits_with_three_groups():
    voting = {weights.group for weights in load_settings("best").runs.values() if weights.weight}
    assert voting == {"position", "correction", "nmt"}


def test_bundled_weights_size():
    assert (
        sum(path.stat().st_size for path in PRETRAINED_DIRECTORY.rglob("*.safetensors"))
        <= 80_000_000
    )
