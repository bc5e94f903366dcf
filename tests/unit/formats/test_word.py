"""Word files: visible text, structure, tracked changes and comments."""

import random
from io import BytesIO

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from lxml import etree

from annotate.edits import Edit, M, R, S, W
from cged.errors import InputError
from cged.formats.archives import read_archive, write_archive
from cged.formats.inputs import read_document
from cged.formats.word import WordFile
from cged.outputs.tracked_changes import create_marked_word_file, mark_word_file
from cged.text.prose import apply_prose_edits, compute_replacements, get_passages
from cged.text.units import MAX_UNIT_LENGTH, TextUnit
from ensemble.runs import Alternative, Prediction, Proposal
from tests.random_edits import make_random_edits

TEACHER = 'w:author="李老师" w:date="2026-01-01T00:00:00Z"'
BODY = "word/document.xml"
EQUATION = "<m:oMath><m:r><m:t>x=1</m:t></m:r></m:oMath>"
FOOTNOTE_MARK = '<w:r><w:footnoteReference w:id="1"/></w:r>'
MOVE = Edit(2, 5, W, ("在家学习",))


def save(document):
    document.save(stream := BytesIO())
    return stream.getvalue()


def make_document(*paragraphs):
    document = docx.Document()
    for content in paragraphs:
        document.element.body.insert(-1, parse_xml(f"<w:p {nsdecls('w', 'm')}>{content}</w:p>"))
    return document


def make_file(*paragraphs):
    return save(make_document(*paragraphs))


def make_run(text, properties="", tag="t"):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:{tag}>{text}</w:{tag}></w:r>"


def make_ruby(text):
    content = f"<w:rt>{make_run('pinyin')}</w:rt><w:rubyBase>{make_run(text)}</w:rubyBase>"
    return f"<w:r><w:ruby>{content}</w:ruby></w:r>"


def make_field(instruction, result=None):
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{name}"/></w:r>' for name in ("begin", "separate", "end")
    )
    return (
        begin + make_run(instruction, tag="instrText") + (separate + result if result else "") + end
    )


def make_wps_ruby(text):
    return make_field(rf"EQ \* jc0 \o \ad(\s \up 11(de),{text})")


def make_link(content):
    return f'<w:hyperlink w:anchor="top">{content}</w:hyperlink>'


def make_control(properties, content):
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def read_texts(data):
    return [unit.text for unit in WordFile(data).units]


def parse_part(data, name=BODY):
    return etree.fromstring(read_archive(data)[name])


def is_ours(element):
    return element.get(qn("w:author")) == "cged"


def read_comments(data, ours=True):
    comments = parse_part(data, "word/comments.xml")
    return {c.get(qn("w:id")): "".join(c.itertext()) for c in comments if is_ours(c) == ours}


def describe_element(element):
    return element.tag, {name: value for name, value in element.items() if name != qn("w:id")}


def reject_changes(data):
    """All that the body holds once cged's changes are rejected, with its format and ancestors."""
    our_comments, items = read_comments(data), []
    for element in parse_part(data).iter():
        ancestors = list(element.iterancestors())
        is_inserted = any(e.tag == qn("w:ins") and is_ours(e) for e in ancestors)
        is_comment = "comment" in element.tag and element.get(qn("w:id")) in our_comments
        is_format = qn("w:rPr") in (e.tag for e in (element, *ancestors))
        if not (len(element) or is_inserted or is_comment or is_format):
            formats = [describe_element(e) for e in ancestors[0].iterfind(f"{qn('w:rPr')}//*")]
            path = [describe_element(e) for e in ancestors if not is_ours(e)]
            is_text = element.tag in (qn("w:t"), qn("w:delText"))
            content = element.text if is_text else [(element.tag, element.items(), element.text)]
            items += [(item, formats, path) for item in content]
    return items


def describe_structure(data):
    """The text of all that no fix may change, and the order of all other elements."""
    root = parse_part(data)
    frozen = "//w:ruby | //w:instrText | //m:oMath | //w:sdt | //w:r[w:rPr/w:vanish]"
    names = "hyperlink", "fldChar", "footnoteReference", "ruby", "sdt", "tab"
    return (
        ["".join(element.itertext()) for element in root.xpath(frozen, namespaces=root.nsmap)],
        [element.tag for element in root.iter(*(qn(f"w:{name}") for name in names))],
        ["".join(link.itertext()) != "" for link in root.iter(qn("w:hyperlink"))],
    )


def make_random_paragraph(generator, ids):
    def make_text():
        return "".join(generator.choices("我们学习中文很好的了𠮷", k=generator.randint(1, 5)))

    def make_styled():
        earlier = f'<w:i/><w:rPrChange w:id="{next(ids)}" {TEACHER}><w:rPr/></w:rPrChange>'
        return make_run(make_text(), generator.choice(["", "<w:b/>", earlier]))

    makers = [
        make_styled,
        lambda: make_link(make_styled() + make_styled()),
        lambda: make_field("HYPERLINK a", make_styled()),
        lambda: f'<w:ins w:id="{next(ids)}" {TEACHER}>{make_styled()}{make_styled()}</w:ins>',
        lambda: f'<w:del w:id="{next(ids)}" {TEACHER}>{make_run("旧", tag="delText")}</w:del>',
        lambda: f'<w:r><w:t>{make_text()}</w:t><w:footnoteReference w:id="1"/><w:t>好</w:t></w:r>',
        lambda: f"<w:r><w:t>{make_text()}</w:t><w:tab/><w:t>{make_text()}</w:t></w:r>",
        lambda: make_ruby(make_text()),
        lambda: make_wps_ruby(make_text()),
        lambda: make_run(make_text(), "<w:vanish/>"),
        lambda: make_control("<w:dataBinding/>", make_styled()),
        lambda: EQUATION,
    ]
    return "".join(generator.choice(makers)() for _ in range(generator.randint(2, 6)))


@pytest.mark.parametrize("seed", range(5))
def test_mark_word_file_changes_only_prose(seed):
    generator, ids = random.Random(seed), iter(range(10, 10_000))
    document = make_document(*(make_random_paragraph(generator, ids) for _ in range(40)))
    cell = document.add_table(1, 2).cell(0, 1).paragraphs[0]
    document.add_comment([cell.add_run("他比我"), cell.add_run("很高")], "看这里", "李老师")
    units = WordFile(data := save(document)).units
    edits = [make_random_edits(generator, unit.text) for unit in units]
    predictions = [
        Prediction(unit.id, chosen=tuple(Proposal(edit, explanation="why") for edit in own))
        for unit, own in zip(units, edits, strict=True)
    ]
    pairs = list(zip(units, edits, strict=True))
    expected = [text for u, own in pairs if (text := apply_prose_edits(u.text, own, u.passages))]

    marked = mark_word_file(data, predictions)
    changes = {i: compute_replacements(u.text, own, u.passages) for i, (u, own) in enumerate(pairs)}
    corrected = WordFile(data).write_texts(changes)

    assert read_texts(marked) == read_texts(corrected) == expected != read_texts(data)
    assert reject_changes(marked) == reject_changes(data)
    assert describe_structure(corrected) == describe_structure(data)
    assert not any(map(is_ours, parse_part(corrected).iter()))
    assert read_comments(marked, ours=False) == read_comments(data, ours=False)
    body, comments = parse_part(marked), read_comments(marked)
    assert len(comments) == sum(map(len, edits))
    anchors = [(e.get(qn("w:id")), e.tag) for e in body.iter() if "comment" in e.tag]
    tags = [qn(f"w:comment{name}") for name in ("RangeStart", "RangeEnd", "Reference")]
    assert all([tag for key, tag in anchors if key == comment] == tags for comment in comments)
    revisions = [e.get(qn("w:id")) for e in body.iter(*map(qn, ("w:ins", "w:del", "w:rPrChange")))]
    assert len(set(revisions)) == len(revisions)
    assert not body.findall(f".//{qn('w:ins')}//{qn('w:ins')}")
    assert not body.findall(f".//{qn('w:del')}//{qn('w:t')}")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (make_ruby("的"), "的"),
        (make_wps_ruby("的"), "的"),
        (EQUATION, "X"),
        (make_run("秘密", "<w:vanish/>"), ""),
        (make_run("的", '<w:vanish w:val="0"/>'), "的"),
        (make_run("错字", "<w:strike/>"), ""),
        (make_run("答案", '<w:rStyle w:val="Secret"/>'), ""),
        (make_control("<w:showingPlcHdr/>", make_run("单击此处输入文字")), ""),
        (f"<w:del>{make_run('旧', tag='delText')}</w:del><w:ins>{make_run('新')}</w:ins>", "新"),
    ],
    ids=range(9),
)
def test_word_file_reads_visible_prose(content, expected):
    document = make_document(make_run("最好") + content + make_run("朋友"))
    document.styles.add_style("Secret", docx.enum.style.WD_STYLE_TYPE.CHARACTER).font.hidden = True
    [unit] = WordFile(save(document)).units
    assert [passage.text for passage in get_passages(unit)] == [f"最好{expected}朋友"]


def test_word_file_joins_at_deleted_paragraph_mark():
    deleted_mark = f'<w:pPr><w:rPr><w:del w:id="1" {TEACHER}/></w:rPr></w:pPr>'
    units = WordFile(
        make_file(deleted_mark + make_run("他比我"), make_run("高。"), make_run("好"))
    ).units
    assert [(unit.id, unit.text) for unit in units] == [("1", "他比我高。"), ("3", "好")]


@pytest.mark.parametrize(
    "content",
    [
        make_ruby("在家"),
        make_wps_ruby("在") + make_run("家"),
        make_link(make_run("在家")),
        make_field("HYPERLINK a", make_run("在家")),
        FOOTNOTE_MARK + make_run("在家"),
        make_control("<w:dataBinding/>", make_run("在家")),
    ],
    ids=range(6),
)
def test_mark_word_file_comments_across_structure(content):
    data = make_file(make_run("我学习") + content)
    marked = mark_word_file(data, [Prediction("1", chosen=(Proposal(MOVE),))])
    assert read_texts(marked) == ["我学习在家"]
    assert len(read_comments(marked)) == 1


@pytest.mark.parametrize(
    "link", [make_link(make_run("漂亮")), make_field("HYPERLINK a", make_run("漂亮"))], ids=range(2)
)
def test_write_texts_inserts_outside_link(link):
    corrected = WordFile(make_file(link + make_run("公园"))).write_texts({0: [(2, 2, "的")]})
    *_, inserted, last = parse_part(corrected).find(f".//{qn('w:p')}")
    assert ["".join(run.itertext()) for run in (inserted, last)] == ["的", "公园"]


def test_word_file_checks_text_boxes_and_headers():
    box = f"<w:txbxContent><w:p>{make_run('我学习在家')}</w:p></w:txbxContent>"
    document = make_document(f"<w:r><w:pict>{box}</w:pict></w:r>")
    document.sections[0].header.paragraphs[0].text = "他比我很高。"
    document.sections[0].footer.paragraphs[0].text = "1"
    units = WordFile(data := save(document)).units
    assert [(u.id, u.text) for u in units] == [
        ("textbox-1", "我学习在家"),
        ("header-1", "他比我很高。"),
    ]
    marked = mark_word_file(data, [Prediction("textbox-1", chosen=(Proposal(MOVE),))])
    assert read_texts(marked) == read_texts(data)
    assert [comment[:11] for comment in read_comments(marked).values()] == ["[textbox-1]"]


def test_word_file_checks_footnotes():
    contents = read_archive(make_file(make_run("好。") + FOOTNOTE_MARK))
    notes = "".join(
        f'<w:footnote w:id="{n}"><w:p>{make_run(t)}</w:p></w:footnote>' for n, t in ("1注", "2删")
    )
    contents["word/footnotes.xml"] = f"<w:footnotes {nsdecls('w')}>{notes}</w:footnotes>".encode()
    relationship = (
        b'<Relationship Id="n" Type="x/footnotes" Target="footnotes.xml"/></Relationships>'
    )
    name = "word/_rels/document.xml.rels"
    contents[name] = contents[name].replace(b"</Relationships>", relationship)
    assert read_texts(write_archive(contents)) == ["好。", "注"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'Target="settings.xml"', b'Target="../NULL"'),
        (
            b"schemas.openxmlformats.org/wordprocessingml/2006",
            b"purl.oclc.org/ooxml/wordprocessingml",
        ),
    ],
    ids=["dangling relationship", "strict"],
)
def test_mark_word_file_from_other_programs(old, new):
    contents = read_archive(make_file(make_run("我学习在家")))
    data = write_archive({name: content.replace(old, new) for name, content in contents.items()})
    assert read_archive(data) != contents
    marked = mark_word_file(data, [Prediction("1", chosen=(Proposal(MOVE),))])
    assert read_texts(marked) == ["我在家学习"]


def test_mark_word_file_moves_formats():
    data = make_file(make_run("我学习") + make_run("在家", "<w:b/>") + make_run("很多"))
    proposals = (Proposal(MOVE), Proposal(Edit(6, 7, S), applied=False))
    marked = mark_word_file(data, [Prediction("1", chosen=proposals)], "zh")
    runs = parse_part(marked).findall(f".//{qn('w:ins')}/{qn('w:r')}")
    bold = [("".join(run.itertext()), run.find(f".//{qn('w:b')}") is not None) for run in runs]
    assert bold == [("在家", True), ("学习", False)]
    assert len(docx.Document(BytesIO(marked)).comments) == 2


def test_mark_word_file_comments_once_per_error():
    shared = {"fix_id": 0, "explanation": "见面 takes no object."}
    shared["alternatives"] = (Alternative((Edit(3, 3, R),), 0.2),)
    parts = (Proposal(Edit(2, 2, M, ("跟朋友",)), **shared), Proposal(Edit(4, 5, R), **shared))
    marked = mark_word_file(make_file(make_run("我见面朋友。")), [Prediction("1", chosen=parts)])
    assert read_texts(marked) == ["我跟朋友见面。"]
    [comment] = read_comments(marked).values()
    assert comment.count("takes no object") == 1


def test_create_marked_word_file_with_authors():
    units = [
        TextUnit("a", "<b>他比我很高\x1b", author="安娜"),
        TextUnit("b", "Hello", author="Tom"),
    ]
    predictions = [
        Prediction(chosen=(Proposal(Edit(7, 7, R)),)),
        Prediction(unchecked_reason="no-chinese"),
    ]
    marked = create_marked_word_file(zip(units, predictions, strict=True))
    assert read_texts(marked) == ["安娜", "<b>他比我高\ufffd", "Tom", "Hello"]
    assert list(read_comments(marked).values())[1].startswith("Not checked")


def test_word_file_names_bad_file():
    contents = read_archive(data := make_file(make_run("你好")))
    for bad_data, problem in [
        (b"", "damaged"),
        (data[: len(data) // 2], "damaged"),
        (write_archive({"notes.txt": b"hello"}), "not a Word document"),
        (write_archive(contents | {BODY: b"<a/>"}), "not a Word document"),
        (write_archive(contents | {BODY: b"<a>"}), "damaged XML"),
        (make_file(make_run("好" * (MAX_UNIT_LENGTH + 1))), "the limit is"),
    ]:
        with pytest.raises(InputError, match=f"essay.docx.*{problem}"):
            WordFile(bad_data, "essay.docx")


def test_mark_word_file_refuses_other_text():
    with pytest.raises(InputError, match="paragraph 1 is not the text"):
        mark_word_file(make_file(make_run("你好")), [Prediction("1", "再见")])


def test_apply_changes_keeps_formats(tmp_path):
    make_document(make_run("他比我") + make_run("很高", "<w:b/>")).save(path := tmp_path / "a.docx")
    corrected = read_document(path).apply_changes({"1": [(3, 4, "")]})
    runs = docx.Document(BytesIO(corrected)).paragraphs[0].runs
    assert [(run.text, run.bold) for run in runs] == [("他比我", None), ("高", True)]
