import lxml.html

from cged.voting.notebook import render_diagnosis


def render_tree(text, *edits, unchecked_reason=None):
    keys = ("start", "end", "type", "fix_id", "explanation", "suggestion")
    records = [dict(zip(keys, edit, strict=True)) for edit in edits]
    diagnosis = {"text": text, "edits": records, "unchecked_reason": unchecked_reason}
    return lxml.html.fromstring(render_diagnosis(diagnosis))


def test_render_diagnosis_marks_spans():
    tree = render_tree(
        "😀我见面他",
        (3, 3, "M", 0, "order", False),
        (3, 5, "W", 0, "order", False),
        (6, 6, "M", 1, "stop", True),
    )
    assert tree.xpath("//mark/text()") == ["‸见面他"]
    assert tree.xpath("//span/text()") == ["‸"]
    assert tree.xpath("//li/text()") == ["order", "stop"]


def test_render_diagnosis_escapes_text():
    tree = render_tree("<b>{}</b>", (1, 2, "R", 0, "<i>why</i>", False))
    assert tree.xpath("string(//p)") == "<b>{}</b>"
    assert tree.xpath("//b | //i") == []


def test_render_diagnosis_unchecked():
    assert render_tree("Hi", unchecked_reason="no-chinese").xpath("//li/text()") == [
        "Not checked: no-chinese"
    ]
