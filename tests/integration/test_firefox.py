"""Each page's main path in Firefox. The tests of the pages and the server use Chromium."""

import pytest

from cged.pages.classroom import render_marked_page
from cged.text.units import TextUnit
from cged.voting.options import DecisionOptions
from tests.browser import PHONE
from tests.fakes import FakeDiagnoser, run_server

pytestmark = pytest.mark.browser
TEXT = "👍🏽我非常喜欢一个书，想结婚她。他每天学习在图书馆。"
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@pytest.mark.parametrize("names", [["安娜"], ["安娜", "José"]])
def test_firefox_marked_page(firefox, write, names):
    units = [TextUnit(name, TEXT, author=name) for name in names]
    predictions = FakeDiagnoser().predict(units, options=DecisionOptions(suggestions=True))
    html = render_marked_page(zip(units, predictions, strict=True))
    firefox.open(write("page.html", html), PHONE)
    assert firefox.get_texts("main .text") == [TEXT] * len(names)
    firefox.click("#suggestions")
    assert firefox.get_texts("main .number") == ["a", "1", "2", "3"] * len(names)
    assert firefox.evaluate(OVERFLOW) == 0


def test_firefox_report(firefox, cli, write, tmp_path):
    source, gold = write("input.txt", "1\t他比我很高\n"), write("gold.txt", "1, 4, 4, R\n")
    run, path = write("run.txt", "1, 4, 4, S, 更\n"), tmp_path / "report.html"
    cli("report", run, "--gold", gold, "--input", source, "-o", path)
    firefox.open(path, PHONE)
    assert firefox.get_texts(".unit .mark") == ["很", "很"]
    assert firefox.evaluate(OVERFLOW) == 0


def test_firefox_editor_reload(firefox):
    with run_server(FakeDiagnoser()) as url:
        firefox.open(url, PHONE)
        firefox.wait_for_selector("body[data-ready]")
        firefox.evaluate(f"document.execCommand('insertText', false, '{TEXT}')")
        firefox.click("#check")
        firefox.click(".accept")
        firefox.send("browsingContext.reload", context=firefox.context, wait="complete")
        firefox.wait_for_selector(".reason.accepted")
        assert firefox.get_texts(".paragraph > .text") == [TEXT.replace("个", "本")]
        assert firefox.evaluate(OVERFLOW) == 0
        firefox.click("#edit")
        firefox.wait_for_selector("#writing:not([hidden])")
        assert firefox.evaluate("document.querySelector('#text').value") == TEXT.replace("个", "本")
