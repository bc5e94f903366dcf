"""The class page, as Chromium shows and prints it."""

import subprocess

import pytest

from cged.pages.classroom import render_marked_page
from cged.text.units import TextUnit
from cged.voting.options import DecisionOptions
from tests.browser import MARKUP_TEXT, PHONE
from tests.fakes import FakeDiagnoser

pytestmark = pytest.mark.browser
ROWS = [
    ("安娜", "你好。我有一个书。我想结婚她。"),
    ("José Bartholomew", "我非常喜欢，非常喜欢一个书。"),
    ("安娜", "我爱看西游记。"),
    (MARKUP_TEXT, "<img src=x>他比我很高。"),
    ("Tom", "I bought a book."),
]


@pytest.fixture(scope="module")
def page_path(tmp_path_factory):
    units = [TextUnit(str(n), text, author=name) for n, (name, text) in enumerate(ROWS)]
    predictions = FakeDiagnoser().predict(units, options=DecisionOptions(suggestions=True))
    path = tmp_path_factory.mktemp("class") / "class.html"
    path.write_text(render_marked_page(zip(units, predictions, strict=True)), "utf-8")
    return path


def list_names(page):
    return page.locator(".sheet h2").all_text_contents()


def print_pages(page):
    printed = subprocess.run(["pdftotext", "-", "-"], input=page.pdf(), capture_output=True)
    return printed.stdout.decode().split("\f")[:-1]


def test_class_overview(open_page, page_path):
    page = open_page(page_path)
    commonest = page.locator("#kinds details").first
    assert commonest.locator("summary").text_content() == "errors: 2 · pupils: 2Measure words"
    assert commonest.locator(".text").all_text_contents() == ["我有一个书。", ROWS[1][1]]
    assert commonest.locator(".mark").all_text_contents() == ["个", "个"]
    assert list_names(page) == ["安娜", "José Bartholomew", MARKUP_TEXT, "Tom"]
    assert (page.title(), page.locator("img").count()) == ("Marked class", 0)


def test_class_counts_exclude_suggestions(open_page, page_path):
    page = open_page(page_path)
    rows = [row.locator("td").all_text_contents() for row in page.locator("tbody tr").all()]
    assert [row[1:3] for row in rows] == [["22", "2"], ["14", "1"], ["16", "1"], ["Not checked"]]
    page.check("#suggestions")
    assert "Errors marked: 4." in page.inner_text("p.overall")
    assert page.locator("main .number").all_text_contents() == ["1", "2", "a", "b", "1", "1"]


def test_class_search_and_filters(open_page, page_path):
    page = open_page(page_path)
    for query, expected in [("jose", ["José Bartholomew"]), ("西游记", ["安娜"]), (".*", [])]:
        page.fill("[name=search]", query)
        assert list_names(page) == expected
    page.click("[data-kind=measure-word]")
    assert page.locator("main .reason").count() == 2
    page.click("[data-pupil='2']")
    assert list_names(page) == ["José Bartholomew"]
    page.go_back()
    page.wait_for_selector(".sheet + .sheet")
    assert list_names(page) == ["安娜", "José Bartholomew"]


def test_class_search_after_selecting_pupil(open_page, page_path):
    page = open_page(page_path)
    page.click("[data-pupil='2']")
    page.fill("[name=search]", "安娜")
    assert list_names(page) == ["安娜"]


def test_class_phone_layout(open_page, page_path):
    page = open_page(page_path, PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    count_lines = """node => {
        const range = new Range();
        range.setStart(node.firstChild, "José ".length);
        range.setEndAfter(node.firstChild);
        return range.getClientRects().length;
    }"""
    assert page.locator("[data-pupil='2']").evaluate(count_lines) == 1


def test_class_handouts(open_page, page_path):
    page = open_page(page_path)
    _, *handouts = print_pages(page)
    assert ["wrong word" in handout for handout in handouts] == [True] * 4  # the legend
    page.select_option("[name=pupil]", "2")
    assert len(print_pages(page)) == 1
