"""Layouts, columns and names, and writing a file back with only its texts changed."""

import csv
import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cged import InputError
from cged.formats.documents import InputOptions
from cged.formats.files import TextFile
from cged.formats.inputs import parse_document, read_document, read_pairs, read_records, read_units

BOOK, BOOK_FIXED = "我昨天买了一个书。", "我昨天买了一本书。"
TALL, TALL_FIXED = "他比我很高。", "他比我高。"
A, B = "我們明天一起去圖書館看書，好不好？", "他每天都在學校裡學習中文。"


@pytest.fixture
def read(write):
    def read_texts(text, name="a.txt", **options):
        return [(u.id, u.text) for u in read_units(write(name, text), InputOptions(**options))]

    return read_texts


def correct_book(path):
    document = read_document(path)
    return document.apply_changes(
        {u.id: [(*m.span(), "本") for m in re.finditer("个(?=书)", u.text)] for u in document.units}
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tab.txt", f"01\t{A}\n02\t{B}\n"),
        ("sid.txt", f"(sid=01)\t{A}\r\n\r\n(sid=02)\t{B}"),
        ("quoted.txt", f'"01"\t"{A}"\n"02"\t"{B}"\n'),
        ("title.txt", f"Test set\n\n01\t{A}\n02\t{B}\n01\t{A}\n"),
        ("a.csv", f'id,text\n01,"{A}"\n,\n02,{B}\n'),
        ("a.csv", f"Class 3;;\nText;Note;ID\n{A};x;01\n{B};;02\n"),
        ("a.tsv", f"編號\t句子\n01\t{A}\n02\t{B}\n"),
        ("a.jsonl", f'{{"id": "01", "text": "{A}"}}\n{{"id": "02", "text": "{B}"}}'),
        ("a.xml", f'<DOC>\n<TEXT id="01">\n{A}\n</TEXT>\n</DOC>\n<TEXT id="02">{B}</TEXT>'),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "big5", "utf-16"])
def test_read_units_in_any_encoding(write, name, text, encoding):
    units = read_units(write(name, text, encoding))
    assert [(unit.id, unit.text) for unit in units] == [("01", A), ("02", B)]


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("a.csv", f"姓名,原文,翻译\n安娜,I bought a book.,{BOOK}", "1 (姓名), 2 (原文), 3 (翻译)"),
        ("a.csv", f"姓名,作业,我的回答\n安娜,第一课,{BOOK}", "2 (作业), 3 (我的回答)"),
        ("a.csv", f"姓名,句子,句子2,句子3\n安娜,{BOOK},{BOOK},{TALL}", "3 (句子2), 4 (句子3)"),
        ("a.csv", f"姓名,病句,学生答案\n安娜,{BOOK},{BOOK_FIXED}", "2 (病句), 3 (学生答案)"),
        ("a.jsonl", f'{{"id":1,"input":"Write a sentence","output":"{BOOK}"}}', "3 (output)"),
        ("a.csv", f"姓名,病句,改错\n安娜,{BOOK},{BOOK_FIXED}", "2 (病句), 3 (改错)"),
        ("a.csv", f"姓名,初稿,二稿\n安娜,{BOOK},{BOOK_FIXED}", "2 (初稿), 3 (二稿)"),
        ("a.csv", "姓名,作业,我写的\n安娜,第一课,他比我很高", "2 (作业), 3 (我写的)"),
        ("a.csv", f"姓名,第一题,第二题\n安娜,{BOOK},他比我很高", "2 (第一题), 3 (第二题)"),
        ("a.txt", f"1\t王明\t{BOOK}", "1 (1), 2 (王明), 3 (我昨天买了一个书。)"),
        ("a.txt", "a\t2024-05-01\tOggi piove molto.", "2 (2024-05-01), 3 (Oggi piove m…)"),
        ("a.txt", f"你周末做了什么？\t{BOOK}", "1 (你周末做了什么？), 2 (我昨天买了一个书。)"),
        ("a.txt", f"编号\t第一题\t第二题\n1\t{BOOK}\t{TALL}", "2 (第一题), 3 (第二题)"),
        ("a.txt", f"句子\t作文\n{BOOK}\t{TALL}", "1 (句子), 2 (作文)"),
    ],
    ids=range(14),
)
def test_read_units_lists_ambiguous_columns(read, name, text, columns):
    with pytest.raises(InputError, match=rf"{name}:1: .*--text-column") as error:
        read(text, name)
    assert columns in str(error.value)


def test_read_units_with_text_column(read):
    assert read(f"7\t王明\t{BOOK}", text_column="3") == [("7", BOOK)]
    table = f"编号,第一题,第二题\n7,{BOOK},{TALL}"
    assert read(table, "a.csv", text_column="第二题") == [("7", TALL)]
    assert read(f'{{"id": 7, "甲": "{BOOK}", "答": "{TALL}"}}', text_column="答") == [("7", TALL)]
    with pytest.raises(InputError, match="'4' does not name one column"):
        read(table, "a.csv", text_column="4")


@pytest.mark.parametrize(
    "text",
    [
        "春天来了\n我昨天买了一个书\n王明\t5月1日\n",
        f"王明\n{TALL}\nSource\n我很好。\n",
        f"作文\n{BOOK}\n",
        f"小王：\t{BOOK}\n小李：\t{TALL}\n小王：\t好。\n",
        f"练习一\n1.\t{BOOK}\n2.\t{TALL}\n",
        f"\t{BOOK}\n\t{TALL}\n",
        "我昨天买了一个书\n他比我很高\n今天天气很好。\n",
        "床前明月光\n疑是地上霜\n举头望明月\n低头思故乡\n",
        f"~~~大家好\n{BOOK}\n他说`好。\n{TALL}\n我说`不好。\n",
        f"姓名\t王明\n{BOOK}",
        f"姓名\t王明\n班级\t三班\n{BOOK}",
        f"Name\tAnna\tDate\t5/1\n学号\t07\n{BOOK}",
        *(
            "\n".join(sentence + trailer for sentence in (BOOK, BOOK_FIXED, TALL))
            for trailer in ("😀", "（10分）", "[1]", "\u200b", " ✓")
        ),
    ],
    ids=range(17),
)
def test_read_units_of_running_text(write, text):
    units = read_units(write("a.txt", text))
    assert [(u.id, u.text) for u in units] == [
        (str(number), line) for number, line in enumerate(text.splitlines(), 1)
    ]
    assert all(unit.passages for unit in units)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"学号\t答案\n07\t{BOOK}\n", [("07", BOOK)]),
        (f"座位\t练习\n07\t{BOOK}\n", [("07", BOOK)]),
        (f"学号\t答案\n07\t{BOOK}\n07\t{TALL}\n", [("1", BOOK), ("2", TALL)]),
        (f"id\tsource\ttext\n07\tHSK\t{BOOK}\n", [("07", BOOK)]),
        (f"姓名,题目,作文,评语\n安娜,你周末做了什么？,{BOOK},写得不错。\n", [("1", BOOK)]),
        (f"编号,作文,分数\n7,{BOOK},5\n合计,1,5\n", [("7", BOOK)]),
        (f"小王\t{BOOK}\n小王\t{TALL}\n", [("1", BOOK), ("2", TALL)]),
        (f"(NID=0007) {BOOK}\n", [("0007", BOOK)]),
        (f"(pid=A2-0003-1)\t{BOOK}\n(pid=x)\n", [("A2-0003-1", BOOK), ("x", "")]),
        (
            f"7\t{BOOK}\t{BOOK_FIXED}\t我昨天买了书。\n8\t{TALL}\t没有错误\n",
            [("7", BOOK), ("8", TALL)],
        ),
        (json.dumps([{"id": "07", "text": BOOK}]), [("07", BOOK)]),
        (json.dumps([{"text": BOOK}, {"text": TALL}], indent=2), [("1", BOOK), ("2", TALL)]),
        ("S 他 比 我 很 高 。\nA 3 4|||R|||-NONE-|||REQUIRED|||-NONE-|||0\n", [("1", TALL)]),
        ('1\t我\t好。\n2\t"好。"\n3\t好。\n', [("1", "我\t好。"), ("2", '"好。"'), ("3", "好。")]),
        ("Unit 1\t我很好。\n张三\t你好。", [("Unit 1", "我很好。"), ("张三", "你好。")]),
        ("我有3个书\t我有3本书", [("1", "我有3个书")]),
        ("101\t作文\n\ufeff102\t好。", [("101", "作文"), ("102", "好。")]),
        ('id\ttext\n1\t"好。\n2\t你呢？"', [("1", '"好。'), ("2", '你呢？"')]),
        (
            "right\t我买了一个书\nanswer\t他比我很高",
            [("right", "我买了一个书"), ("answer", "他比我很高")],
        ),
        ("　我\x1d好。\n\n他 好\u2028吗\n", [("1", "　我\x1d好。"), ("3", "他 好\u2028吗")]),
        ("a1\tOggi piove.\na2\tDomani no.", [("a1", "Oggi piove."), ("a2", "Domani no.")]),
    ],
    ids=range(21),
)
def test_read_units_finds_ids_and_texts(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "1\t好。\n1\t不好。\n", "a.txt:2: the id 1 has a different text on line 1"),
        ("a.txt", "1\t好。\n不好。\n3\t好。\n", "a.txt:2: expected `ID<tab>text`"),
        ("a.txt", "1 我买了书\n2\t好。\n", "a.txt:1: expected `ID<tab>text`"),
        ("a.txt", "1 好。\n2 不好。\n", "a.txt:1: every line seems to open with an id"),
        ("a.txt", "essay_1;好。\nessay_2;不好。\n", "a.txt:1: every line seems to open with an id"),
        ("a.txt", "好" * 100_001, "a.txt:1: 100,001 characters"),
        ("a.csv", "id,text\n1,好,不好\n", "a.csv:2: 3 cells under 2 headings"),
        ("a.csv", "text,corrected\n好,不好,很好\n", "a.csv:2: 3 cells under 2 headings"),
        ("a.csv", 'id,text\n1,"好\n2,不好\n', "a.csv:2: unbalanced quotes"),
        ("a.csv", "你好,我是学生。\n", "a.csv:1: a CSV file like this needs a header"),
        ("a.jsonl", '{"text": "好"}\n{"id": 2}\n', "a.jsonl:2: the key 'text' is missing"),
        ("a.jsonl", '{"text": "好", "id": "a,b"}', "a.jsonl:1: the id 'a,b'"),
        ("a.txt", f'[{{"text": "{BOOK}"}},\n{{"text": 好}}]', "a.txt:2: not JSON"),
        ("a.xml", '<DOC>\n<TEXT id="1">\n好\n</DOC>', "a.xml:2: <TEXT> is not closed"),
        ("a.txt", f'<DOC Nid="1">\n<P>{BOOK}</P></DOC>', "a.txt:2: <P> stands outside an <ESSAY>"),
        ("a.txt", f'<ESSAY>\n<TEXT>\n<PASSAGE id="1">{BOOK}</PASSAGE>', "no <TEXT>, <SENTENCE>"),
    ],
    ids=range(16),
)
def test_read_units_names_bad_line(read, name, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text, name)


@pytest.mark.parametrize("first_row", ["学生\t你好", "张三\t你好"])
def test_read_units_reports_doubtful_header(read, caplog, first_row):
    text = f"{first_row}\n李四\t{BOOK}\n王五\t{TALL}\n"
    assert len(read(text)) == 2
    assert "a.txt:1: taken as the header; if it is a unit, pass --layout ids" in caplog.text
    assert read(text, layout="ids")[0] == tuple(first_row.split())


def test_read_units_reports_titles_and_wraps(read, caplog):
    caplog.set_level("INFO")
    assert read(f"三班作业\n\n1\t{BOOK}\n2\t{TALL}\n") == [("1", BOOK), ("2", TALL)]
    assert "a.txt:1: skipped as a title" in caplog.text
    wrapped = "我非常喜欢中国的文\n化很有意思。虽然很累，但\n是我觉得很开心。"
    assert read(wrapped) == [("1", wrapped)]
    assert "a.txt:1: read as wrapped paragraphs; --layout lines" in caplog.text
    assert len(read(wrapped, layout="lines")) == 3
    assert len(read("我昨天买了书\n他比我高。", layout="wrapped")) == 1


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        *(
            ("a.csv", f"{h},作文\nAnna,{BOOK}", ["Anna"])
            for h in ("Your name", "First name", "中文名", "1、您的姓名", "What is your name?")
        ),
        ("a.csv", f"First name,Last name,text\nAnna,Rossi,{BOOK}", ["Anna Rossi"]),
        ("a.csv", f"File name,text\nx.txt,{BOOK}", [""]),
        ("a.csv", f"姓名,题号,句子\n安娜,1,{BOOK}\n大卫,1,{BOOK}", ["安娜", "大卫"]),
        ("a.jsonl", f'{{"student": "Anna", "text": "{BOOK}"}}', ["Anna"]),
        (
            "a.csv",
            f"学号,姓名,作文\n07,王明,{BOOK}\n08,王明,{TALL}\n09,李华,{BOOK}\n09,李华,{TALL}",
            ["王明 (07)", "王明 (08)", "李华", "李华"],
        ),
    ],
    ids=range(10),
)
def test_read_units_finds_authors(write, name, text, expected):
    assert [unit.author for unit in read_units(write(name, text))] == expected


def test_read_units_with_name_column(write):
    path = write("a.csv", f"谁,姓名,作文\nAnna,李老师,{BOOK}")
    assert read_units(path, InputOptions(name_column="谁"))[0].author == "Anna"
    with pytest.raises(InputError, match=r"'他' does not name one column.*--name-column"):
        read_units(path, InputOptions(name_column="他"))


def test_read_units_groups_by_writer(write):
    essay = read_units(write("a.txt", f"{BOOK}\n{TALL}"))
    table = read_units(write("a.csv", f"name,text\nAnna,{BOOK}\nAnna,{TALL}\nTom,{TALL}"))
    assert essay[0].document == essay[1].document != ""
    assert table[0].document == table[1].document != table[2].document
    assert read_units(write("b.txt", f"1\t{BOOK}"))[0].document == ""


@pytest.mark.parametrize(
    "header",
    [
        "",
        "src\ttgt\n",
        "原句\t修改后\n",
        "Learner\tTeacher\n",
        "学生写的\t老师改的\n",
        "句子\t答案\n",
    ],
)
def test_read_pairs_skips_header(write, header):
    units = read_pairs(write("a.txt", f"{header}{BOOK}\t{BOOK_FIXED}\n{TALL}\t{TALL_FIXED}\n"))
    assert [(u.id, u.text, u.corrected) for u in units] == [
        ("1", BOOK, BOOK_FIXED),
        ("2", TALL, TALL_FIXED),
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"1\t{BOOK}\t{BOOK_FIXED}\n1\t{TALL}\t{TALL_FIXED}\n0\t很好。\t很好。\n",
        f"1\t1\t{BOOK}\t{BOOK_FIXED}\n1\t2\t{TALL}\t{TALL_FIXED}\t他比我更高。\n2\t0\t很好。\n",
        json.dumps(
            [
                {"original_text": source, "wrong_ids": [1], "correct_text": target}
                for source, target in ((BOOK, BOOK_FIXED), (TALL, TALL_FIXED), ("很好。", "很好。"))
            ]
        ),
    ],
    ids=["spelling", "lang8", "json"],
)
def test_read_pairs_of_public_corpora(write, text):
    units = read_document(write("a.txt", text), mode="pairs").units
    assert [(unit.text, unit.corrected) for unit in units] == [
        (BOOK, BOOK_FIXED),
        (TALL, TALL_FIXED),
        ("很好。", "很好。"),
    ]


def test_read_pairs_keeps_references(write, caplog):
    rows = f"1\t{BOOK}\t{BOOK_FIXED}\t我昨天买了书。\n2\t{TALL_FIXED}\t没有错误\n"
    rows += "3\t书的了。\t无法标注\n"
    units = read_pairs(write("a.txt", rows))
    assert [unit.references for unit in units] == [(BOOK_FIXED, "我昨天买了书。"), (TALL_FIXED,)]
    assert "a.txt:3: left out" in caplog.text
    [unit] = read_units(write("a.txt", f"1\t{TALL}\t{TALL_FIXED}\n1\t{TALL}\t他比我更高。"))
    assert unit.references == (TALL_FIXED, "他比我更高。")


@pytest.mark.parametrize("last_row", [f"{TALL}\t", f"{TALL}\t ", TALL])
def test_read_pairs_refuses_empty_correction(write, last_row):
    with pytest.raises(InputError, match=r"a\.txt:3: no corrected sentence"):
        read_pairs(write("a.txt", f"{BOOK}\t{BOOK_FIXED}\n" * 2 + last_row))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (("source", "target", "prediction"), (TALL, ("他比我更高。",))),
        (("原句", "参考答案", "模型输出"), (TALL, ("他比我更高。",))),
        (("text", "score", "response"), (TALL, ("他比我更高。",))),
        (("note", "score", "reply"), ("他比我更高。", ())),
        (("note", "score", "corrected"), ("他比我更高。", ())),
    ],
)
def test_read_document_finds_system_output(write, keys, expected):
    path = write("a.csv", f"id,{','.join(keys)}\n7,{TALL},{TALL_FIXED},他比我更高。")
    [unit] = read_document(path, mode="output").units
    assert (unit.id, (unit.text, unit.references)) == ("7", expected)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", f"\ufeff春天\r\n\r\n　　{BOOK}  \r\n\n王明\t5月1日"),
        ("a.txt", f"Test\n(sid=01)\t{BOOK}\n(sid=02) {TALL}\n(sid=01)\t{BOOK}\n"),
        ("a.txt", f"1\t{BOOK}\t我昨天买了两本书。\n"),
        (
            "a.csv",
            f'三班,,\r\nid,name,text\r\n"01",王明,"他说""好"",\n{BOOK}"\r\n,,\r\n2,李,{BOOK}',
        ),
        ("a.csv", f'text; id\n"{BOOK}"; 1\n'),
        ("a.jsonl", f'{{"id":1,  "note": "\\"text\\": 1.50", "text":"{BOOK}\\n"}}\n'),
        ("a.json", f'[\n {{"text": "{TALL}"}}, {{"n": 1.0, "text": "{BOOK}"}}\n]'),
        ("a.xml", f'<DOC>\n<TEXT id="1">\nA&amp;B&lt;{BOOK}\n</TEXT>\n</DOC>\n'),
        ("a.md", f"# 题\n\n> - {BOOK}\n\n| 甲 | 乙 |\n|--|--|\n| {BOOK} | 好 |\n"),
    ],
    ids=range(9),
)
def test_apply_changes_keeps_other_bytes(write, name, text):
    assert correct_book(write(name, text)) == text.replace("一个书", "一本书").encode()


def test_apply_changes_skips_nested_json_key(write):
    record = {"meta": {"text": BOOK}, "text": BOOK}
    corrected = correct_book(write("a.jsonl", json.dumps(record)))
    assert corrected.decode() == json.dumps(record | {"text": BOOK_FIXED})


def test_apply_changes_adds_bom_for_excel(write):
    table = "编号,句子\r\n1,{}\r\n"
    corrected = correct_book(write("a.csv", table.format(BOOK), "gbk"))
    assert corrected == table.format(BOOK_FIXED).encode("utf-8-sig")


def test_apply_changes_leaves_no_formula(write):
    document = read_document(write("a.csv", "id,text\n1,了=1+1\n"))
    assert document.apply_changes({"1": [(0, 1, "")]}) == b"id,text\n1,'=1+1\n"


CELLS = st.text('好书，,;" \n', max_size=5)


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=3), st.booleans())
def test_apply_changes_keeps_other_cells(rows, quote_all):
    stream = io.StringIO()
    table = [("id", "note", "text"), *((n, a, f"好{b}。") for n, (a, b, _) in enumerate(rows))]
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    csv.writer(stream, lineterminator="\n", quoting=quoting).writerows(table)
    document = parse_document(TextFile.from_lines(stream.getvalue().splitlines()), "a.csv")
    assert [unit.text for unit in document.units] == [row[2] for row in table[1:]]
    changes = {u.id: [(0, len(u.text), rows[int(u.id)][2])] for u in document.units}
    patched = list(csv.reader(io.StringIO(document.apply_changes(changes).decode())))
    assert patched[1:] == [[str(n), note, new] for n, (note, _, new) in enumerate(rows)]


def test_read_records_skips_broken_markup(write, caplog):
    markup = (
        f'<DOC>\n<TEXT id="1">{BOOK}</TEXT>\n<CORRECTION>{BOOK_FIXED}\n</DOC>\n'
        f'<DOC>\nXT id="2">{BOOK}</TEXT>\n<CORRECTION>{BOOK_FIXED}</CORRECTION>\n</DOC>\n'
        f'<DOC>\n<TEXT id="3">{TALL}</TEXT>\n</DOC>'
    )
    assert [unit.id for unit in read_records(write("a.xml", markup))] == ["3"]
    assert "a.xml:3: left out the record 1" in caplog.text
    assert "a.xml:7: left out a record with no <TEXT>" in caplog.text


def test_read_records_of_original_2017_set(real_data, caplog):
    assert len(read_records(real_data / "cged_originals/cged2017/train.release.xml.xz")) == 10_446
    assert len(re.findall("left out (a|the) record", caplog.text)) == 3
