"""Tables as text, CSV, Markdown and LaTeX."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cged import __version__
from cged.formats.output_files import escape_formula
from cged.scoring.bootstrap import SEED
from cged.scoring.evaluation import AnyEvaluation

Table = Sequence[Sequence[object]]
"""A header, then rows. None is an empty cell."""

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def build_table(records: Sequence[Mapping[str, object]]) -> Table:
    """A row for each of `records`, under the keys of the first."""
    return [list(records[0]), *([record.get(key) for key in records[0]] for record in records)]


def _format_cell(value: object) -> str:
    return "" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)


def _measure_width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def format_text_table(rows: Table) -> Iterator[str]:
    """Aligned columns: the first to the left, the others to the right."""
    cells = [list(map(_format_cell, row)) for row in rows]
    widths = [max(map(_measure_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        pads = [" " * (w - _measure_width(cell)) for cell, w in zip(row, widths, strict=True)]
        rest = (pad + cell for pad, cell in zip(pads[1:], row[1:], strict=True))
        yield "  ".join([row[0] + pads[0], *rest]).rstrip()


def format_table(rows: Table, table_format: str) -> Iterable[str]:
    """The lines of `rows` in `table_format`: text, csv, markdown or latex."""
    if table_format == "text":
        return format_text_table(rows)
    if table_format == "csv":
        buffer = io.StringIO()
        escaped = ([escape_formula(x) if isinstance(x, str) else x for x in row] for row in rows)
        csv.writer(buffer, lineterminator="\n").writerows(escaped)
        return [buffer.getvalue().removesuffix("\n")]
    from tabulate import tabulate

    cells = [[" ".join(_format_cell(value).split()) for value in row] for row in rows]
    if table_format == "markdown":
        cells = [[_MARKDOWN_SYNTAX.sub(r"\\\g<0>", cell) for cell in row] for row in cells]
    style = "pipe" if table_format == "markdown" else "latex_booktabs"
    alignments = ["left", *["right"] * (len(cells[0]) - 1)]
    return [tabulate(cells, "firstrow", style, disable_numparse=True, colalign=alignments)]


def format_signature(evaluation: AnyEvaluation, resample_count: int | None = None) -> str:
    """The settings that a score depends on."""
    parts = {"cged": __version__, "metric": evaluation.metric, **evaluation.settings}
    if evaluation.metric == "cged":
        del parts["metric"]
    parts["units"] = str(len(evaluation.gold))
    if resample_count:
        parts |= {"bootstrap": str(resample_count), "seed": str(SEED)}
    return "|".join(f"{key}:{value}" for key, value in parts.items())
