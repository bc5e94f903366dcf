"""Sentences labelled erroneous or correct: `label<tab>sentence`."""

from collections.abc import Iterator, Sequence

from cged.errors import make_line_error
from cged.formats.documents import DEFAULT_OPTIONS
from cged.formats.files import PathLike
from cged.formats.headings import normalize_heading
from cged.formats.table_units import find_table
from cged.formats.tables import split_rows
from cged.text.units import TextUnit


def has_sentence_labels(lines: Sequence[str]) -> bool:
    """Whether a column is headed `label`, or the first repeats 0 and 1 as no ids do."""
    first_cells = [line.partition("\t")[0].strip(' "') for line in lines[:50] if "\t" in line]
    has_heading = any("label" in map(normalize_heading, line.split("\t")) for line in lines[:10])
    return has_heading or 2 * sum(cell in ("0", "1") for cell in first_cells) > len(first_cells)


def parse_sentence_labels(lines: Sequence[str], source: PathLike) -> Iterator[TextUnit]:
    """The label is in the column headed `label`, or else in the first."""
    table = find_table(split_rows(lines, "\t", source), source, DEFAULT_OPTIONS, "lines", "\t")
    headings = [normalize_heading(cell) for cell in table.header.cells] if table.header else []
    column = headings.index("label") if "label" in headings else 0
    for row in table.rows:
        label, text = row.get_cell(column).strip(), table.get_leading_cells(row)[-1].strip()
        if not text or column == table.columns.text:
            raise make_line_error(source, row.line, "expected `label<tab>sentence`")
        if label not in ("0", "1"):
            raise make_line_error(source, row.line, f"unknown label {label!r}: expected 1 or 0")
        yield TextUnit(str(row.line), text, line=row.line, label=label == "1")
