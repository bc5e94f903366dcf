"""The marked essay, as Chromium shows and prints it."""

import json
import random
import subprocess

import pytest

from annotate.edits import Edit, ErrorType, M, R, S, W
from cged.pages.classroom import render_marked_page
from cged.text.units import TextUnit
from cged.voting.options import DecisionOptions
from ensemble.runs import Prediction, Proposal
from tests.browser import MARKUP_TEXT, PHONE
from tests.fakes import FakeDiagnoser

pytestmark = pytest.mark.browser
ESSAY = "我昨天买了一个书。他比我很高，每天学习在图书馆，穿眼镜。我们去很漂亮公园见面朋友。"
BOXES = """selector => [...document.querySelectorAll(selector)].map(node =>
    [...node.getClientRects()].map(box => box.toJSON()))"""


@pytest.fixture
def write_essay(write):
    def write_page(*units, language="en"):
        options = DecisionOptions(suggestions=True)
        diagnosed = zip(units, FakeDiagnoser().predict(units, language, options), strict=True)
        return write("essay.html", render_marked_page(diagnosed, language))

    return write_page


@pytest.fixture
def write_edits(write):
    def write_page(*rows):
        diagnosed = [
            (TextUnit(str(n), text, numbered=True), Prediction(chosen=tuple(map(Proposal, edits))))
            for n, (text, edits) in enumerate(rows)
        ]
        return write("marked.html", render_marked_page(diagnosed))

    return write_page


def test_essay_reasons(write_essay, open_page):
    page = open_page(write_essay(TextUnit("7", ESSAY, numbered=True)))
    reasons = page.locator(".reason").all_text_contents()
    for part in ("个 → 本", "en: <b>measure-word</b>", "Error 80%", "Fix right 60%", "Or: 个 → 些"):
        assert part in reasons[0]
    assert "Perhaps: 穿 → 戴" in reasons[3]
    labels = page.locator("rt span").evaluate_all("nodes => nodes.map(n => n.dataset.label)")
    assert labels == ["本", "✕", "⇄", "戴?", "的", "?"]
    assert page.locator(".paragraph > .note").count() == 0  # no line number


def test_essay_one_mark_per_error(write_essay, open_page):
    page = open_page(write_essay(TextUnit("1", "我想结婚她。")))
    assert page.locator(".change").all_text_contents() == ["结婚她 → 跟她结婚"]
    assert page.locator("rt span").evaluate_all("n => n.map(x => x.dataset.tag)") == ["1", "1"]
    assert "Errors marked: 1." in page.inner_text(".overall")


def test_essay_suggestion_switch(write_essay, open_page):
    page = open_page(write_essay(TextUnit("1", "我非常喜欢一个书。")))
    assert page.locator(".reason .number").all_text_contents() == ["1"]
    page.check("#suggestions")
    assert page.locator(".reason .number").all_text_contents() == ["a", "1"]
    assert "Perhaps: 非常 → 很" in page.inner_text(".reason.suggestion")
    assert "Errors marked: 1." in page.inner_text(".overall")


def test_essay_unchecked_text(write_essay, open_page):
    page = open_page(write_essay(TextUnit("1", "Hello."), TextUnit("2", "你好。")))
    assert page.locator(".unchecked").all_text_contents() == [
        "Not checked: there are no Chinese characters."
    ]
    assert "Texts not checked: 1." in page.inner_text(".overall")


def test_essay_keeps_graphemes(write_edits, open_page):
    emoji = ["🇨🇳", "👍🏽", "🏃\u200d♀️"]
    texts = [f"我们去{one}跑步" for one in emoji]
    page = open_page(write_edits(*((text, [Edit(1, len(text), W, (text,))]) for text in texts)))
    assert page.locator("ruby").all_text_contents() == [f"我们去{one}" for one in emoji]


def test_essay_tap_shows_distant_reason(write_essay, open_page):
    page = open_page(write_essay(TextUnit("1", ESSAY + "我们都很好。" * 100)), PHONE)
    page.locator(".text .mark.R").click()
    box = page.locator(".popup").bounding_box()
    assert 0 <= box["y"] <= PHONE["height"] - box["height"]
    assert "Remove 很" in page.inner_text(".popup")
    page.click("h1")
    assert page.locator(".popup").count() == 0


def test_essay_find_and_copy(write_essay, open_page):
    page = open_page(write_essay(TextUnit("1", ESSAY)))
    assert page.evaluate("text => find(text)", ESSAY)
    assert page.evaluate("getSelection().toString()") == ESSAY
    lines = "nodes => nodes.map(node => getComputedStyle(node).textDecorationLine)"
    assert set(page.locator(".text *").evaluate_all(lines)) == {"none"}


def test_essay_labels_on_phone(write_essay, open_page):
    page = open_page(write_essay(*(TextUnit(str(n), "我" * n + ESSAY) for n in range(14))), PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    labels, bases = (page.evaluate(BOXES, selector) for selector in ("rt", "ruby"))
    assert len(labels) == 14 * 6
    for [label], [base, *_] in zip(labels, bases, strict=True):
        assert base["top"] - 20 < label["top"] < base["top"]
        assert label["left"] < base["right"]
        assert base["left"] < label["right"]


def test_essay_overlapping_marks(write_edits, open_page):
    edits = [Edit(3, 7, W), Edit(5, 11, W), Edit(2, 2, S, ("的",)), Edit(2, 2, R)]
    page = open_page(write_edits(("我丈夫的血采了四百毫升。", edits)))
    depths = {}
    for index, boxes in enumerate(
        page.evaluate(BOXES, f".mark[data-mark='{n}']") for n in range(4)
    ):
        depths[index] = {box["bottom"] for [box] in boxes}
    assert depths[0].isdisjoint(depths[1])
    assert depths[2].isdisjoint(depths[3])


def test_essay_random_marks(write_edits, open_page):
    rng, rows = random.Random(0), []
    for _ in range(60):
        text = "".join(rng.choices("我了 <😀𠮷&\n", k=rng.randint(1, 14)))
        spans = [sorted(rng.choices(range(1, len(text) + 2), k=2)) for _ in range(4)]
        edits = [Edit(*span, rng.choice(list(ErrorType)), ("<i>",)) for span in spans]
        rows.append((text, sorted(edits, key=lambda e: (e.start, e.type is not M, -e.end))))
    get_marked_texts = """lines => lines.map(line => [line.textContent, [0, 1, 2, 3].map(n => {
        const parts = [...line.querySelectorAll(`.mark[data-mark='${n}']`)];
        return parts.length ? parts.map(part => part.textContent).join("") : null;
    })])"""
    drawn = open_page(write_edits(*rows)).locator(".text").evaluate_all(get_marked_texts)
    assert drawn == [[text, [edit.get_source_text(text) for edit in edits]] for text, edits in rows]


def test_essay_print(write_essay, open_page):
    page = open_page(
        write_essay(TextUnit("Bartholomew_Featherstonehaugh", ESSAY * 9), TextUnit("王明", ESSAY))
    )
    printed = subprocess.run(["pdftotext", "-", "-"], input=page.pdf(), capture_output=True)
    first, *middle, last = printed.stdout.decode().split("\f")[:-1]
    assert "Bartholomew_Featherstonehaugh" in first
    assert "昨天" in first
    assert middle
    assert last.split()[0] == "王明"
    page.emulate_media(media="print")
    border = "node => parseFloat(getComputedStyle(node).borderBottomWidth)"
    assert all(page.locator(f".text .mark.{t}").first.evaluate(border) >= 1 for t in "RSW")


def test_essay_annotation_escapes_text(cli, write, tmp_path, open_page):
    pair = {"id": "a<img/src=x>", "text": MARKUP_TEXT, "corrected": MARKUP_TEXT.replace("很", "")}
    cli("annotate", write("pairs.jsonl", json.dumps(pair)), "-o", tmp_path / "essay.html")
    page = open_page(tmp_path / "essay.html")
    assert page.locator(".text").text_content() == MARKUP_TEXT
    assert page.locator(".text .mark.R").text_content() == "很"
    assert (page.title(), page.locator("img").count()) == ("Marked text", 0)
    assert "model" not in page.locator("body").inner_text()
    assert "%" not in page.locator("body").inner_text()


def test_essay_in_chinese(write_essay, open_page):
    page = open_page(write_essay(TextUnit("1", ESSAY), language="zh"))
    page.locator(".explanation").evaluate_all("nodes => nodes.forEach(n => n.remove())")
    assert not any(c.isascii() and c.isalpha() for c in page.locator("body").inner_text())
