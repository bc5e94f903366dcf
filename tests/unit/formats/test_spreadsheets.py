import io
import random

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from cged import InputError
from cged.formats.archives import read_archive, write_archive
from cged.formats.inputs import read_document, read_units
from cged.text.prose import compute_replacements
from cged.text.structure import apply_replacements
from tests.random_edits import make_random_edits
from tests.samples import make_edit

BOOK, BOOK_FIXED, TALL = "我昨天买了一个书。", "我昨天买了一本书。", "他比我很高。"
NOTE = "这个学生的家里有困难。"
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def workbook():
    workbook = openpyxl.Workbook()
    for row in [["学号", "姓名", "作文"], [7, "安娜", BOOK], [8, "Tom", TALL]]:
        workbook.active.append(row)
    return workbook


@pytest.fixture
def save(workbook, tmp_path):
    def save_workbook(*substitutions):
        workbook.save(path := tmp_path / "a.xlsx")
        contents = read_archive(path)
        for old, new in substitutions:
            assert any(old.encode() in content for content in contents.values())
            contents = {n: c.replace(old.encode(), new.encode()) for n, c in contents.items()}
        path.write_bytes(write_archive(contents))
        return path

    return save_workbook


def read_texts(path):
    return [unit.text for unit in read_units(path)]


def test_read_workbook_changes_only_corrected_cells(workbook, save):
    sheet = workbook.active
    sheet["A2"].number_format = "000"
    sheet["C2"], sheet["D1"], sheet["D2"] = f"={BOOK}", "分数", "=1+1"
    sheet["C2"].data_type = "s"
    document = read_document(path := save())
    assert next((u.id, u.author, u.text) for u in document.units) == ("007", "安娜", f"={BOOK}")
    data = document.apply_changes({"007": [(7, 8, "本")]})
    row = openpyxl.load_workbook(io.BytesIO(data)).active[2]
    assert [(c.value, c.data_type) for c in row[2:]] == [(f"={BOOK_FIXED}", "s"), ("=1+1", "f")]
    old, new = read_archive(path), read_archive(data)
    assert [name for name in old if old[name] != new[name]] == [SHEET]


@pytest.mark.parametrize("hidden", ["sheet", "row", "column", "struck"])
def test_read_workbook_skips_hidden_content(workbook, save, caplog, hidden):
    sheet = workbook.active
    if hidden == "sheet":
        workbook.create_sheet("备注").append([NOTE])
        workbook["备注"].sheet_state = "hidden"
    elif hidden == "column":
        sheet["D2"], sheet.column_dimensions["D"].hidden = NOTE, True
    else:
        sheet["C4"], sheet.row_dimensions[4].hidden = NOTE, hidden == "row"
        sheet["C4"].font = Font(strike=hidden == "struck")
    assert read_texts(save()) == [BOOK, TALL]
    assert ("hidden" in caplog.text) == (hidden != "struck")


def test_read_workbook_skips_roster_totals_and_empty_cells(workbook, save, caplog):
    roster = workbook.create_sheet("名单", 0)
    for row in [["学号", "姓名", "性别"], [7, "安娜", "女"]]:
        roster.append(row)
    workbook["Sheet"].append(["合计", 2])
    workbook["Sheet"]["XFD2"].font = Font(bold=True)
    assert read_texts(save()) == [BOOK, TALL]
    assert "名单" in caplog.text


@pytest.mark.parametrize(
    "substitutions",
    [
        [("</fills>", "<fill/></fills>")],
        [
            ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
            (
                "schemas.openxmlformats.org/officeDocument/2006",
                "purl.oclc.org/ooxml/officeDocument",
            ),
        ],
    ],
    ids=["empty fill", "strict"],
)
def test_read_workbook_from_other_programs(save, substitutions):
    assert read_texts(save(*substitutions)) == [BOOK, TALL]


def test_read_workbook_fills_merged_names(workbook, save):
    workbook.active.merge_cells("A2:A3")
    workbook.active.merge_cells("B2:B3")
    assert [(unit.id, unit.author) for unit in read_units(save())] == [("1", "安娜"), ("2", "安娜")]


def test_read_workbook_protects_formulas(workbook, save):
    workbook.active["C2"], workbook.active["C3"] = "=D2", "=D3"
    path = save(("<f>D2</f><v></v>", f"<f>D2</f><v>{BOOK}</v>"))
    calculated, uncalculated = read_units(path)
    assert calculated.text == BOOK
    assert compute_replacements(BOOK, [make_edit(7, 7, "S", "本")], calculated.passages) == []
    assert (uncalculated.text, uncalculated.passages) == ("=D3", ())


def test_read_workbook_refuses_other_archive(tmp_path):
    (path := tmp_path / "a.xlsx").write_bytes(write_archive({"a.xml": b"<a/>"}))
    with pytest.raises(InputError, match="not an Excel workbook"):
        read_units(path)


@pytest.mark.parametrize("seed", range(3))
def test_apply_changes_keeps_all_but_prose(workbook, save, seed):
    generator = random.Random(seed)
    fonts = [InlineFont(family=2, b=True), InlineFont(i=True), InlineFont(strike=True)]
    for number in range(10, 40):
        runs = [TextBlock(generator.choice(fonts), generator.choice([BOOK, TALL])) for _ in "ab"]
        workbook.active.append([number, "李华", CellRichText(TALL, *runs), "=1+1"])
    workbook.active["D1"] = "分数"
    document = read_document(path := save())
    changes = {
        unit.id: compute_replacements(unit.text, make_random_edits(generator, unit.text))
        for unit in document.units
    }
    expected = [apply_replacements(unit.text, changes[unit.id]) for unit in document.units]

    def describe_structure():
        rows = list(openpyxl.load_workbook(path, rich_text=True).active.values)[3:]
        runs = [
            [(r.font, r.font.strike and r.text) for r in row[2] if hasattr(r, "font")]
            for row in rows
        ]
        return [(*row[:2], row[3]) for row in rows], runs

    structure = describe_structure()
    path.write_bytes(document.apply_changes(changes))
    assert read_texts(path) == expected
    assert describe_structure() == structure
