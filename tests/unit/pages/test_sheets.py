"""What the pages compute before a browser shows them."""

import tomllib

from cged.pages.classroom import render_marked_page
from cged.pages.sheets import build_sheets
from cged.text.units import TextUnit
from ensemble.runs import Prediction
from tests.samples import ROOT


def list_ids(*units):
    sheets = build_sheets([(unit, Prediction()) for unit in units])
    return [(sheet["name"], [p["id"] for p in sheet["paragraphs"]]) for sheet in sheets]


def test_build_sheets_by_author():
    units = [TextUnit(str(n), "好", author=name) for n, name in enumerate("甲乙甲")]
    assert list_ids(*units) == [("甲", ["", ""]), ("乙", [""])]


def test_build_sheets_by_id():
    essays = TextUnit("S01", "好" * 300), TextUnit("S02", "好" * 150)
    assert list_ids(*essays) == [("S01", [""]), ("S02", [""])]
    assert list_ids(TextUnit("07", "好"), TextUnit("08", "好")) == [("", ["07", "08"])]


def test_build_sheets_unnamed_table():
    def list_names(text):
        rows = [(TextUnit(n, text, numbered=True), Prediction()) for n in "12"]
        return [sheet["name"] for sheet in build_sheets(rows, is_table=True)]

    assert list_names("你好。我是学生。") == ["1", "2"]
    assert list_names("你好。") == [""]


def test_render_marked_page_without_errors():
    rows = [(TextUnit(name, "你好。", author=name), Prediction()) for name in "ab"]
    assert "<p>没有标出错误。</p>" in render_marked_page(rows, "zh")


def test_render_marked_page_without_units():
    assert "<b>Texts not checked: 1.</b>" in render_marked_page([])


def test_languages_have_same_strings():
    def list_keys(table):
        return {key: isinstance(value, dict) and list_keys(value) for key, value in table.items()}

    paths = [*ROOT.glob("cged/pages/*.toml"), *ROOT.glob("cged/server/*.toml")]
    assert len(paths) >= 4
    for strings in (tomllib.loads(path.read_text("utf-8")) for path in paths):
        assert list_keys(strings["en"]) == list_keys(strings["zh"])
