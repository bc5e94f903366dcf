"""The report on runs, as Chromium shows it."""

import json
import subprocess

import pytest

from tests.browser import MARKUP_TEXT, PHONE

pytestmark = pytest.mark.browser
BOOK, TALL = "我买了一个书", "他比我很高"
# Each unit's text, then its edits in the gold and in two runs. None leaves it out.
UNITS = {
    "right": (BOOK, ["5, 5, S, 本"], ["5, 5, S, 本"], ["5, 5, S, 张"]),
    "answer": (BOOK, ["5, 5, S, 本"], ["5, 5, S, 只"], ["5, 5, S, 本"]),
    "half": (BOOK + TALL, ["5, 5, S, 本", "10, 10, R"], ["5, 5, S, 本"], ["5, 5, S, 本"]),
    "type": (TALL, ["4, 4, R"], ["4, 4, S, 更"], ["4, 4, R"]),
    "absent": (TALL, ["correct"], None, ["correct"]),
    "flagged": (MARKUP_TEXT, ["correct"], ["1, 2, W"], ["1, 2, W"]),
} | {str(n): (TALL, ["4, 4, R"], ["4, 4, R"], ["4, 4, R"]) for n in range(60)}


@pytest.fixture
def report_path(cli, write, tmp_path):
    def format_lines(column):
        return "".join(f"{i}, {edit}\n" for i, row in UNITS.items() for edit in row[column] or ())

    source = write("input.json", json.dumps([{"id": i, "text": UNITS[i][0]} for i in UNITS]))
    runs = write("<b>first.txt", format_lines(2)), write("second.txt", format_lines(3))
    gold, page = write("gold.txt", format_lines(1)), tmp_path / "report.html"
    cli("report", *runs, "--gold", gold, "--input", source, "-o", page)
    return page


def list_units(page, **filters):
    for name, value in filters.items():
        page.select_option(f"[name={name}]", value)
    return page.locator(".unit h3").all_text_contents()


def list_signs(page, selector=".unit"):
    return page.locator(f"{selector} rt span").evaluate_all(
        "nodes => nodes.map(node => node.dataset.label + node.dataset.tag)"
    )


def test_report_outcome_filters(report_path, open_page):
    page = open_page(report_path)
    assert list_units(page, outcome="wrong_answer") == ["answer"]
    assert list_signs(page) == ["本", "只≈", "本✓"]
    assert list_units(page, outcome="missed") == ["half", "type"]
    assert list_units(page, outcome="false_alarm") == ["type", "flagged"]
    assert list_units(page, outcome="flagged") == ["absent", "flagged"]
    assert list_units(page, outcome="left_out") == ["absent"]
    assert list_units(page, outcome="right")[:2] == ["right", "0"]
    assert list_units(page, type="S") == ["right"]  # not "half", whose S alone is right
    assert list_units(page, type="", outcome="differs") == ["right", "answer", "type", "absent"]
    assert list_units(page, outcome="better") == ["right"]
    assert {"answer", "type"} <= set(list_units(page, outcome="worse"))
    assert list_units(page, run="1") == ["right"]
    page.select_option("[name=outcome]", "all")
    page.fill("[name=query]", "只")  # an answer of the run that is not chosen
    assert list_units(page) == ["answer"]
    page.fill("[name=query]", "onerror")
    assert page.locator(".unit .text").first.text_content() == MARKUP_TEXT
    assert page.locator("img, main b, h2 b, table b").count() == 0


def test_report_count_links(report_path, open_page):
    page = open_page(report_path)
    results = page.evaluate(
        """() => [...document.querySelectorAll("details td")].filter(
            cell => /^[1-9][0-9]*$/.test(cell.textContent)
        ).map(cell => {
            cell.querySelector("a").click();
            return [cell.textContent, document.querySelector("[role=status]").textContent];
        })"""
    )
    assert len(results) > 50
    for count, status in results:  # only "half" has two edits
        assert int(count) - int(status.split()[-1]) in (0, 1)
    first = page.locator("details").first
    first.locator(".matrix tr", has_text="R redundant").locator("td").nth(3).locator("a").click()
    assert list_units(page) == ["type"]
    first.locator(".commonest tr", has_text="只").locator("a").click()
    assert list_units(page) == ["answer"]
    kinds = first.locator(".breakdown", has_text="By kind")
    kinds.locator("tr", has_text="measure").locator("a").first.click()
    assert list_units(page) == ["right", "answer", "half"]
    page.click("text=Show all")
    assert len(list_units(page)) == 50


def test_report_history_restores_filters(report_path, open_page):
    page = open_page(report_path)
    page.locator("text=Next").last.click()
    assert page.locator("[role=status]").all_text_contents() == ["51–66 of 66"] * 2
    missed = list_units(page, outcome="missed")
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("[name=outcome]"), list_units(page)) == ("missed", missed)
    page.go_back()
    assert (page.input_value("[name=outcome]"), len(list_units(page))) == ("all", 16)


def test_report_phone_layout(report_path, open_page):
    page = open_page(report_path, PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    best = "rows => rows.map(row => row.querySelector('.best')?.cellIndex ?? null)"
    # The second run has the lower false-positive rate, and the two tie in detection.
    assert page.locator("#overview tr").evaluate_all(best)[1:4] == [2, None, 2]
    legends = "".join(page.locator(".legend").all_text_contents())
    assert all(sign in legends for sign in ("✓", "≈", "✗", "○", "(R)", "(M)", "(S)", "(W)"))


def test_report_edits_without_offsets(cli, write, tmp_path, open_page):
    gold, run = write("gold.txt", "A1, Redundant\n"), write("run.txt", "A1, 2, 2, M\n")
    source = write("input.txt", f"(sid=A1)\t{TALL}\n")
    cli("report", run, "--gold", gold, "--input", source, "-o", tmp_path / "report.html")
    shown = open_page(tmp_path / "report.html").locator(".unplaced").all_text_contents()
    assert shown == ["R redundant ○", "M missing ✗"]


def test_report_threshold_curve(cli, write, tmp_path, open_page):
    edit = {"start": 4, "end": 4, "type": "R"}
    lines = (json.dumps({"id": n, "edits": [edit | {"probability": n / 3}]}) for n in (1, 2))
    run, gold = write("run.jsonl", "\n".join(lines)), write("gold.txt", "1, correct\n2, 4, 4, R\n")
    source = write("input.txt", f"1\t{TALL}\n2\t{TALL}\n")
    cli("report", run, "--gold", gold, "--input", source, "-o", tmp_path / "report.html")
    assert open_page(tmp_path / "report.html").locator("polyline").count() == 2


def test_report_f05_references(cli, write, tmp_path, open_page):
    gold = write("gold.tsv", f"1\t{TALL}\t他比我高\t他比我更高\n2\t{BOOK}\t我买了一本书\n")
    runs = write("a.txt", f"他比我高\n{BOOK}\n"), write("b.txt", "他比我更高\n我买了一本书\n")
    options = "--metric", "f05", "--language", "zh", "-o", tmp_path / "report.html"
    cli("report", *runs, "--gold", gold, *options)
    page = open_page(tmp_path / "report.html")
    assert page.title() == "F0.5 评测报告"
    assert page.locator("#overview tr").last.inner_text().split() == ["F0.5", "0.8333", "1.0000"]
    assert list_signs(page, ".unit:first-child") == ["R", "R✓", "更", "更✓"]
    assert list_units(page, outcome="worse") == ["2"]


def test_report_better_filter_by_type(cli, write, tmp_path, open_page):
    source = write("input.txt", f"1\t{BOOK}{TALL}{TALL}\n")
    gold = write("gold.txt", "1, 5, 5, S, 本\n1, 10, 10, R\n1, 15, 15, R\n")
    runs = write("a.txt", "1, 10, 10, R\n1, 15, 15, R\n"), write("b.txt", "1, 5, 5, S, 本\n")
    cli("report", *runs, "--gold", gold, "--input", source, "-o", tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert list_units(page, outcome="better", type="R") == ["1"]
    assert list_units(page, type="S") == []
    assert list_units(page, outcome="worse") == ["1"]


def test_report_f1_column_on_phone(report_path, open_page):
    page = open_page(report_path, PHONE)
    overflow = "nodes => nodes.map(node => node.scrollWidth - node.clientWidth)"
    assert set(page.locator("details[open] .breakdown .scrolls").evaluate_all(overflow)) == {0}


def test_report_states_limits(report_path, open_page):
    page = open_page(report_path)
    assert "spans overlap" in page.locator(".matrix").first.inner_text()
    printed = subprocess.run(["pdftotext", "-", "-"], input=page.pdf(), capture_output=True)
    assert "holds units 1–50 of the 66" in printed.stdout.decode()
