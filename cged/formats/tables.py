"""Splitting CSV and TSV into cells, as spreadsheets save them and as programs write them."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cged.errors import make_line_error
from cged.formats.files import PathLike
from cged.formats.output_files import escape_formula
from cged.text.structure import Replacement

# The official inputs open each line with (sid=7), (pid=7) or (NID=7).
ID_PREFIX = re.compile(r"\s*[(（][A-Za-z]{0,4}[Ii][Dd]\s*=\s*([^()（）\s]+)\s*[)）](?: *\t| ?)")
ASCII_ID = re.compile(r"(?=.*[0-9])[!-~]+")

_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
_DECORATION = re.compile(r"\s*(?:```\w*|sep=.|[-:|\s]*---[-:|\s]*)\s*")
_MAX_PADDING_LENGTH = 200
csv.field_size_limit(2**31 - 1)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def get_cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    @property
    def filled_cells(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]


def _has_quoting(lines: Sequence[str]) -> bool:
    """Whether the quotes in a tab-separated file are a spreadsheet's rather than the writer's."""
    quoted_lines = [line for line in lines if line.startswith('"') or '\t"' in line]
    cells = [cell for line in quoted_lines for cell in line.split("\t") if cell.startswith('"')]
    filled_lines = [line for line in lines if line.strip()] if cells else []
    if unclosed := [cell for cell in cells if not _QUOTED_CELL.fullmatch(cell)]:
        # A cell of several lines, if the lines after it are not rows of their own.
        tab_counts = {line.count("\t") for line in filled_lines}
        is_ragged = len(tab_counts) > 1 or tab_counts == {0}
        return is_ragged and all(cell.count('"') % 2 for cell in unclosed)
    return (
        any('""' in cell or "," in cell for cell in cells)
        or len(quoted_lines) >= max(len(filled_lines) - 1, 2)
        or any(line[0] == '"' for line in quoted_lines)
    )


def _parse_csv(lines: Sequence[str], delimiter: str, source: PathLike) -> Iterator[Row]:
    sample = [line for line in lines[:20] if delimiter in line]
    is_padded = delimiter != "\t" and bool(sample) and all(f"{delimiter} " in s for s in sample)
    terminated = (line + "\n" for line in lines)
    reader = csv.reader(terminated, delimiter=delimiter, skipinitialspace=is_padded, strict=True)
    line_number = 1
    try:
        for cells in reader:
            prefix = ID_PREFIX.fullmatch(cells[0]) if cells else None
            yield Row(line_number, [prefix[1], *cells[1:]] if prefix else cells)
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise make_line_error(source, line_number, f"unbalanced quotes ({error})") from None


def _split_unquoted(line: str, delimiter: str) -> list[str]:
    if delimiter == "|":  # as in a Markdown table
        return [cell.strip() for cell in line.split("|")]
    if prefix := ID_PREFIX.match(line):
        return [prefix[1], *line[prefix.end() :].split(delimiter)]
    return line.split(delimiter)


def split_rows(lines: Sequence[str], delimiter: str, source: PathLike) -> list[Row]:
    """The rows of `lines` that hold anything. `source` names the file in messages."""
    is_markdown = delimiter == "|" and any(line.startswith("|") for line in lines[:20])
    if is_markdown or (delimiter == "\t" and not _has_quoting(lines)):
        rows = [Row(n, _split_unquoted(line, delimiter)) for n, line in enumerate(lines, 1)]
    else:
        rows = list(_parse_csv(lines, delimiter, source))
    return [r for r in rows if r.filled_cells and not _DECORATION.fullmatch(lines[r.line - 1])]


def check_width(row: Row, width: int, source: PathLike) -> None:
    if any(cell.strip() for cell in row.cells[width:]):
        problem = f"{len(row.cells)} cells under {width} headings"
        raise make_line_error(source, row.line, f"{problem}: quote text that holds the separator")


def make_cell_patch(
    text: str, row_offset: int, cells: Sequence[str], new_cell: str, delimiter: str
) -> Replacement:
    """Replace the last of `cells`, which open the row at `row_offset` in the file's `text`."""
    start = end = row_offset
    for cell in cells:
        # A quoted cell doubles its own quotes. Whichever form comes first is this cell.
        doubled = cell.replace('"', '""')
        start = text.find(doubled, end, end + len(doubled) + _MAX_PADDING_LENGTH)
        plain = text.find(cell, end, None if start < 0 else start + len(cell) - 1)
        start, end = (plain, plain + len(cell)) if plain >= 0 else (start, start + len(doubled))
    if escape_formula(cells[-1]) == cells[-1]:  # else the user's own cell was one
        new_cell = escape_formula(new_cell)
    doubled = new_cell.replace('"', '""')
    if text[start - 1 : start] == '"':
        return start, end, doubled
    has_syntax = delimiter != "\t" and (delimiter in new_cell or new_cell.startswith('"'))
    return start, end, f'"{doubled}"' if has_syntax or "\n" in new_cell else new_cell
