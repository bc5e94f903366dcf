"""Files as other systems' scripts write them."""

import json

import pytest

import cged
from cged.formats.inputs import read_document
from cged.voting.external_runs import read_external_run
from tests.samples import make_edit

BOOK, FIXED, TALL, SHORTER = (
    "我昨天买了一个书。",
    "我昨天买了一本书。",
    "他比我很高。",
    "他比我高。",
)

WRAPPED = "我非常喜欢中国的文\n化。我昨天买了一个书，但\n是他比我很高。\n\n今天天气很好。\n"

PARAGRAPH = "我非常喜欢中国的文化。我昨天买了一本书，但是他比我高。"


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "tsv"])
@pytest.mark.parametrize(
    "names",
    [
        ("source", "target", "prediction"),
        ("input", None, "output"),
        ("text", None, "response"),
        ("原句", "参考答案", "模型输出"),
        (None, None, "reply"),
        (None, None, "corrected"),
    ],
)
def test_system_output_column(cli, write, suffix, names):
    rows = [("1", BOOK, FIXED, FIXED), ("2", TALL, SHORTER, TALL)]
    records = [{k: v for k, v in zip(("id", *names), row, strict=True) if k} for row in rows]
    lines = list(map(json.dumps, records))
    if suffix != "jsonl":
        table = [records[0].keys(), *(record.values() for record in records)]
        lines = list(map({"csv": ",", "tsv": "\t"}[suffix].join, table))
    output = write(f"output.{suffix}", "\n".join(lines))
    gold = write("gold.txt", "".join("\t".join(row[:3]) + "\n" for row in rows))
    assert cli("annotate", gold, output).lines == ["1, 7, 7, S, 本", "2, correct"]
    scores = json.loads(cli("score", output, gold, "--metric", "f05", "--json").out)
    assert (scores["tp"], scores["fp"], scores["fn"]) == (1, 0, 1)


@pytest.mark.parametrize(
    "content",
    [
        "没有错误\n修改后：化。我昨天买了一本书，但\n是他比我高。\n\n今天天气很好。\n",
        f"{PARAGRAPH}\n\n今天天气很好。\n",
        f"{PARAGRAPH}\n今天天气很好。\n",
        "1, correct\n2, 9, 9, S, 本\n3, 5, 5, R\n5, correct\n",
        "1, 19, 19, S, 本\n1, 28, 28, R\n5, correct\n",
    ],
)
def test_external_run_of_wrapped_text(write, content):
    document = read_document(write("in.txt", WRAPPED))
    first, last = read_external_run(write("external.txt", content), document).predictions.values()
    assert first.edits == [make_edit(19, 19, "S", "本"), make_edit(28, 28, "R")]
    assert (first.text, last.id, last.edits) == (document.units[0].text, "5", [])


@pytest.mark.parametrize(
    ("source", "corrected", "edits"),
    [
        ("請把門关上。", "请把门关上。", [(1, 1, "S", "请"), (3, 3, "S", "门")]),
        ("我們和他們都去学校。", "我们和他们都去学校。", [(2, 2, "S", "们"), (5, 5, "S", "们")]),
    ],
)
def test_annotate_variant_characters(source, corrected, edits):
    assert cged.annotate(source, corrected) == [make_edit(*fields) for fields in edits]
