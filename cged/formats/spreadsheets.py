"""Excel workbooks. Only what is visible is read, and only the corrected cells' XML changes."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import reduce
from typing import NamedTuple

from cged.errors import InputError, log
from cged.formats import archives
from cged.formats.archives import Element, Package, check_limit, get_attribute, is_enabled
from cged.formats.columns import is_sentence
from cged.formats.documents import Changes, Document, InputOptions, ReadMode
from cged.formats.files import PathLike
from cged.formats.table_units import find_table, iterate_table_units
from cged.formats.tables import Row
from cged.text.passages import find_passages
from cged.text.structure import Region, Replacement, drop_nested
from cged.text.units import TextUnit

_MAX_COLUMN_COUNT, _MAX_TEXT_LENGTH = 1000, archives.MAX_ARCHIVE_TEXT_BYTES
_MAX_CELL_COUNT = 5_000_000  # the empty ones between others included
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_NEEDS_ESCAPE = re.compile("[\0-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}_)")


class _Cell(NamedTuple):
    text: str
    element: Element
    string: Element  # the rich text that holds `text`; None for a number or a formula
    part_name: str

    @property
    def is_editable(self) -> bool:
        """A phonetic guide refers to its text by offset, so such text must not change."""
        return self.string is not None and self.string.find("{*}rPh") is None


_Sheet = dict[tuple[int, int], _Cell]  # by row number and column index


def _parse_address(address: str) -> tuple[int, int]:
    letters = address.rstrip("0123456789")
    return int(address[len(letters) :]), reduce(lambda n, c: 26 * n + ord(c) - 64, letters, 0) - 1


def _read_runs(string: Element) -> dict[Element, str]:
    """The text elements of `string`, without struck runs and phonetic guides."""
    runs = (r for r in string.iterfind("{*}r") if not is_enabled(r.find("{*}rPr/{*}strike")))
    elements = (element for parent in (string, *runs) for element in parent.iterfind("{*}t"))
    return {e: _ESCAPE.sub(lambda match: chr(int(match[1], 16)), e.text or "") for e in elements}


class _SheetReader:
    def __init__(self, package: Package) -> None:
        self._package, self._character_count = package, 0
        self._strings = [item for root in package.parse_related("sharedStrings") for item in root]
        self._number_formats: list[str] = []  # by style index; `;;;` shows nothing
        for styles in package.parse_related("styles"):
            codes = {f.get("numFmtId"): f.get("formatCode", "") for f in styles.iter("{*}numFmt")}
            fonts = enumerate(styles.iterfind("{*}fonts/{*}font"))
            struck = {str(index) for index, font in fonts if is_enabled(font.find("{*}strike"))}
            self._number_formats = [
                ";;;" if style.get("fontId") in struck else codes.get(style.get("numFmtId"), "")
                for style in styles.iterfind("{*}cellXfs/{*}xf")
            ]

    def _read_cell(self, element: Element, part_name: str) -> _Cell:
        value, cell_type = element.findtext("{*}v"), element.get("t")
        style = int(element.get("s", 0))
        string = self._strings[int(value)] if value and cell_type == "s" else element.find("{*}is")
        number_format = "".join(self._number_formats[style : style + 1])
        if string is not None:
            value = "".join(_read_runs(string).values())
        elif value and value.isdecimal() and set(number_format) == {"0"}:
            value = value.zfill(len(number_format))  # the id 7 may be shown as 007
        elif not value and element.find("{*}f") is not None and cell_type != "str":
            value = f"={element.findtext('{*}f')}"  # it was never calculated
        self._character_count += len(value := value or "")
        check_limit(self._character_count, _MAX_TEXT_LENGTH, "characters", self._package.source)
        return _Cell("" if number_format == ";;;" else value, element, string, part_name)

    def _read_sheet(self, part_name: str, source: str) -> _Sheet:
        root, cells, hidden_rows, number = self._package.parse_part(part_name), {}, set(), 0
        for row in root.iterfind("{*}sheetData/{*}row"):
            number, column = int(row.get("r", number + 1)), -1
            hidden_rows |= {number} if is_enabled(row, "hidden", "0") else set()
            for element in row.iterfind("{*}c"):
                column = _parse_address(element.get("r"))[1] if element.get("r") else column + 1
                if (cell := self._read_cell(element, part_name)).text.strip():
                    cells[number, column] = cell
        numbers, columns = sorted({key[0] for key in cells}), {key[1] for key in cells}
        check_limit(width := max(columns, default=0) + 1, _MAX_COLUMN_COUNT, "columns", source)
        check_limit(width * len(numbers), _MAX_CELL_COUNT, "cells", source)
        for merged in root.iterfind("{*}mergeCells/{*}mergeCell"):  # a name that spans its rows
            (top, left), (bottom, _) = map(_parse_address, (merged.get("ref").split(":") * 2)[:2])
            if (first := cells.get((top, left))) and not is_sentence(first.text):
                below = numbers[bisect_right(numbers, top) : bisect_right(numbers, bottom)]
                cells |= {(number, left): first for number in below}
        for group in root.iterfind("{*}cols/{*}col"):
            if is_enabled(group, "hidden", "0"):
                columns -= set(range(int(group.get("min")) - 1, min(int(group.get("max")), width)))
        visible = {k: v for k, v in cells.items() if k[0] not in hidden_rows and k[1] in columns}
        if len(visible) < len(cells):
            log.warning("%s: left out its hidden rows and columns", source)
        return visible

    def iterate_sheets(self) -> Iterator[tuple[str, _Sheet]]:
        part_names = {item.id: item.part_name for item in self._package.list_relationships()}
        for element in self._package.root.find("{*}sheets"):
            source = f"{self._package.source}[{element.get('name')}]"
            if element.get("state", "visible") != "visible":
                log.warning("%s: left out, as it is hidden", source)
            elif cells := self._read_sheet(part_names[get_attribute(element, "id")], source):
                yield source, cells


def _list_rows(sheet: _Sheet) -> list[Row]:
    """The rows as a CSV file of `sheet` would have them."""
    width = max(column for _, column in sheet) + 1
    rows = {number: Row(number, [""] * width) for number in sorted({key[0] for key in sheet})}
    for (number, column), cell in sheet.items():
        rows[number].cells[column] = cell.text
    return list(rows.values())


def _add_structure(unit: TextUnit, cell: _Cell | None) -> TextUnit:
    if cell is None or cell.is_editable:
        return unit
    has_value = cell.string is not None or cell.element.findtext("{*}v")
    regions = [Region(0, len(unit.text), "protected")]
    return unit._replace(passages=find_passages(unit.text, regions) if has_value else ())


def _edit_cell(cell: _Cell, replacements: Sequence[Replacement]) -> None:
    """Give `cell` an inline string, which keeps its runs' formats and is never a formula."""
    runs = _read_runs(string := deepcopy(cell.string))
    owners = [element for element, text in runs.items() for _ in text]
    characters = list(zip(owners, cell.text, strict=True))
    for start, end, new_text in reversed(list(drop_nested(replacements))):
        # Each new character takes the format of the one that it replaces, or else follows.
        indices = (max(min(start + i, end - 1), 0) for i in range(len(new_text)))
        characters[start:end] = zip(map(owners.__getitem__, indices), new_text, strict=True)
    for element in runs:
        text = "".join(character for owner, character in characters if owner is element)
        archives.set_text(element, _NEEDS_ESCAPE.sub(lambda m: f"_x{ord(m[0]):04X}_", text))
    string.tag, string.tail = cell.element.tag.removesuffix("c") + "is", None
    cell.element[:] = [string]
    cell.element.set("t", "inlineStr")


def read_workbook(path: PathLike, options: InputOptions, mode: ReadMode) -> Document:
    """Every visible sheet of texts. With several, an id opens with its sheet's number."""
    with archives.explain_damage(path, "an Excel workbook"):
        sheets = dict(_SheetReader(package := Package(path, path)).iterate_sheets())
    essays = {s for s, cells in sheets.items() if any(is_sentence(c.text) for c in cells.values())}
    for source in [source for source in sheets if essays and source not in essays]:
        log.warning("%s: left out, as it holds no Chinese sentence", source)
        del sheets[source]
    units, cells, error_count = [], [], 0
    for number, (source, sheet) in enumerate(sheets.items(), 1):
        try:
            table = find_table(_list_rows(sheet), source, options, mode)
        except InputError as error:
            if (error_count := error_count + 1) == len(sheets) or not options.text_column:
                raise
            log.warning("left out a sheet: %s", error)
            continue
        for unit in iterate_table_units(table, source):
            cells.append(cell := sheet.get((unit.line, table.columns.text)))
            unit_id = f"{number}:{unit.id}" if unit.id and len(sheets) > 1 else unit.id
            units.append(_add_structure(unit._replace(id=unit_id), cell))

    def write_back(changes: Changes) -> bytes:
        """Call once: it edits the parsed sheets."""
        edited = {cell: changes[i] for i in changes if (cell := cells[i]) and cell.is_editable}
        for cell, replacements in edited.items():
            _edit_cell(cell, replacements)
        return package.save(*{cell.part_name for cell in edited})

    return Document(path, "xlsx", units, write_back)
