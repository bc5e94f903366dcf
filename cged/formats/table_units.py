"""The units of a table: its titles and header are found, and each later row is one unit."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from annotate.segment import HAN
from cged.errors import InputError, make_line_error
from cged.formats import documents
from cged.formats.columns import PUNCTUATION, ColumnFinder, Columns, is_correction, is_sentence
from cged.formats.corrections import attach_corrections
from cged.formats.documents import Changes, Document, InputOptions, ReadMode, patch_file
from cged.formats.files import PathLike, TextFile, get_format_suffix, warn_of_lines
from cged.formats.headings import get_heading_role, normalize_heading
from cged.formats.tables import ASCII_ID, Row, check_width, make_cell_patch, split_rows
from cged.text.checkability import has_han
from cged.text.structure import Replacement, apply_replacements
from cged.text.units import TextUnit

_MAX_TITLE_COUNT = 10
_SAMPLE_ROW_COUNT = 300
_UNIT_WITHOUT_TAB = re.compile(rf"[A-Za-z]{{0,3}}[0-9][0-9A-Za-z_-]*[ ,;|][{HAN}]")
_TOTAL = re.compile(r"([合总總共小][计計]|平均分?|totals?|average|sum)[:：]?", re.IGNORECASE)


class Table(NamedTuple):
    header: Row | None
    rows: list[Row]
    columns: Columns

    def get_leading_cells(self, row: Row) -> list[str]:
        """The cells of `row` up to its text, which is the last."""
        index = self.columns.text
        cells = row.cells[index:] if self.columns.has_tabs_in_text else [row.get_cell(index)]
        return [*row.cells[:index], "\t".join(cells).rstrip("\t" * (len(cells) > 1))]


def find_known_header(rows: Sequence[Row], options: InputOptions) -> int | None:
    """The index of the top row with the most known headings. `101⇥作文` is a unit."""
    sample = rows[:_SAMPLE_ROW_COUNT]
    min_width = 2 if 2 * sum(len(row.filled_cells) > 1 for row in sample) > len(sample) else 1
    names = (options.text_column, options.name_column)
    requested = {normalize_heading(name) for name in names if name and not name.isdecimal()}
    scores = {}
    for index, row in enumerate(rows[:_MAX_TITLE_COUNT]):
        if len(cells := row.filled_cells) < min_width:
            continue
        roles = {c: role for c, cell in enumerate(row.cells) if (role := get_heading_role(cell))}
        is_requested = not requested.isdisjoint(map(normalize_heading, cells))
        has_sentence = any(map(is_sentence, cells))
        # In `answer⇥我很好` above more such rows, `answer` is an id.
        is_id = any(map(has_han, cells)) and any(
            role == "text" and not any(has_han(other.get_cell(column)) for other in sample[index:])
            for column, role in roles.items()
        )
        is_unit = has_sentence or is_id or re.search(r"\d", cells[0])
        if is_requested or len(roles) > bool(is_unit):
            scores[index] = (is_requested or "text" in roles.values(), len(roles))
        if has_sentence:
            break
    return max(scores, key=scores.__getitem__, default=None)


def _is_unknown_header(row: Row, rest: Sequence[Row]) -> bool:
    """Whether `row` is unlike the `rest`, as `座位⇥第一题` is above `1⇥我很好。`."""
    cells = row.filled_cells
    if not rest or any(map(is_sentence, cells)) or re.search(r"\d", cells[0]):
        return False
    if all(ASCII_ID.fullmatch(other.filled_cells[0]) for other in rest):
        return True
    if not any(map(has_han, cells)):
        return all(any(map(is_sentence, other.cells)) for other in rest)
    is_pair = len(cells) > 1 and is_correction(cells[0], cells[1])
    are_punctuated = all(any(map(PUNCTUATION.search, other.cells)) for other in rest)
    return len(rest) > 1 and are_punctuated and not is_pair


def _count_titles(rows: Sequence[Row], source: PathLike) -> int:
    """Rows of one cell above wider ones. `7⇥` is an id with no text, though."""
    top_rows = rows[:_MAX_TITLE_COUNT]
    count = next((index for index, row in enumerate(top_rows) if len(row.filled_cells) > 1), 0)
    for index, row in enumerate(rows[:count]):
        [cell] = row.filled_cells
        if len(row.cells) > 1 and (ASCII_ID.fullmatch(cell) or PUNCTUATION.search(cell)):
            return index
        if PUNCTUATION.search(cell) or _UNIT_WITHOUT_TAB.match(cell):
            raise _make_ragged_error(row, source)
    return count


def _split_header(
    rows: list[Row], source: PathLike, options: InputOptions
) -> tuple[Row | None, list[Row]]:
    known = find_known_header(rows, options)
    index = _count_titles(rows, source) if known is None else known
    warn_of_lines(source, (row.line for row in rows[:index]), "skipped as a title")
    header, rest = rows[index], rows[index + 1 :]
    roles = list(filter(None, map(get_heading_role, header.cells)))
    is_certain = len(roles) > 1 or "text" in roles or options.text_column in header.cells
    if options.layout != "table" and not (known is not None and is_certain):
        is_likely = known is not None or _is_unknown_header(header, rest[:_SAMPLE_ROW_COUNT])
        if options.layout == "ids" or not is_likely:
            return None, rows[index:]
        advice = "if it is a unit, pass --layout ids"
        warn_of_lines(source, [header.line], f"taken as the header; {advice}")
    return header, [row for row in rest if row.cells != header.cells and not _is_total(row)]


def _is_total(row: Row) -> bool:
    return bool(_TOTAL.fullmatch(row.filled_cells[0])) and not any(map(is_sentence, row.cells))


def _make_ragged_error(row: Row, source: PathLike) -> InputError:
    problem = "expected `ID<tab>text` or the columns of the other lines"
    return make_line_error(source, row.line, f"{problem}. For running text, pass --layout lines")


def find_table(
    rows: list[Row], source: PathLike, options: InputOptions, mode: ReadMode, delimiter: str = ""
) -> Table:
    """Find the header and columns of `rows`. `delimiter` is empty for a worksheet."""
    header, rows = _split_header(rows, source, options) if rows else (None, rows)
    if not rows:
        return Table(header, rows, Columns(0))
    finder = ColumnFinder(header, rows, source)
    columns = finder.find_columns(options, mode)
    if delimiter == "," and not (header or options.text_column):  # the commas may be the writer's
        has_ascii_id = not columns.text or all(row.cells[0].isascii() for row in rows)
        width = columns.text + 1 + bool(columns.references)
        if not has_ascii_id or any(any(map(str.strip, row.cells[width:])) for row in rows):
            raise finder.make_error("a CSV file like this needs a header")
    if header or (columns.has_tabs_in_text and delimiter != "\t"):
        last = max(columns.text, *columns.references if delimiter != "," else (), 0)
        for row in rows:
            check_width(row, max(len(header.cells) if header else 0, last + 1), source)
    has_tabs_in_text = columns.has_tabs_in_text and delimiter == "\t"
    return Table(header, rows, columns._replace(has_tabs_in_text=has_tabs_in_text))


def list_authors(rows: Sequence[Row], columns: Columns) -> list[str]:
    """The writer of each of `rows`. Namesakes are told apart by their student ids."""
    names = [" ".join(row.get_cell(c).strip() for c in columns.names).strip() for row in rows]
    pairs = list(zip(names, (r.get_cell(columns.student_id).strip() for r in rows), strict=True))
    first_ids = {name: student_id for name, student_id in reversed(pairs) if student_id}
    shared = {name for name, student_id in pairs if student_id and student_id != first_ids[name]}
    return [(f"{n} ({i})" if n in shared and i else n) if n else i for n, i in pairs]


def iterate_table_units(table: Table, source: PathLike) -> Iterator[TextUnit]:
    """Without a column of ids, rows are numbered: from the header down, or else by line."""
    header, rows, columns = table
    for number, (row, author) in enumerate(zip(rows, list_authors(rows, columns), strict=True), 1):
        text = table.get_leading_cells(row)[-1]
        is_short = len(row.cells) <= columns.text
        lacks_text = is_short or not (header or text.strip())
        if (lacks_text and any(map(is_sentence, row.cells))) or (is_short and len(row.cells) == 1):
            raise _make_ragged_error(row, source)
        is_numbered = columns.id is None
        unit_id = str(number if header else row.line) if is_numbered else row.get_cell(columns.id)
        unit = TextUnit(unit_id.strip(), text, line=row.line, numbered=is_numbered, author=author)
        # Lang-8 gives the number of corrections before the text.
        is_correct = not header and columns.text == 2 and row.cells[1:2] == ["0"]
        corrections = [cell for column in columns.references if (cell := row.get_cell(column))]
        yield attach_corrections(unit, corrections or [text] * is_correct)


def parse_table(
    file: TextFile, source: PathLike, options: InputOptions, mode: ReadMode, delimiter: str
) -> Document:
    table = find_table(split_rows(file.lines, delimiter, source), source, options, mode, delimiter)

    def make_patches(changes: Changes) -> Iterator[Replacement]:
        text, line_offsets = "\n".join(file.lines), documents.compute_line_offsets(file.lines)
        for index, replacements in changes.items():
            cells = table.get_leading_cells(row := table.rows[index])
            new_cell = apply_replacements(cells[-1], replacements)
            yield make_cell_patch(text, line_offsets[row.line - 1], cells, new_cell, delimiter)

    is_csv = get_format_suffix(source) == ".csv"
    layout = "table" if table.header else "pairs" if table.columns.id is None else "ids"
    units = list(iterate_table_units(table, source))
    return Document(source, layout, units, lambda c: patch_file(file, make_patches(c), is_csv))
