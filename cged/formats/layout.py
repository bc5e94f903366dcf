"""Deciding how a text file is laid out, from its suffix, the options and the whole file."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

from cged.errors import InputError, make_line_error
from cged.formats.columns import is_sentence
from cged.formats.documents import DEFAULT_OPTIONS, InputOptions
from cged.formats.files import PathLike, get_format_suffix
from cged.formats.headings import get_heading_role
from cged.formats.jsonl import is_json_lines
from cged.formats.m2 import is_m2
from cged.formats.markup import is_markup
from cged.formats.table_units import find_known_header
from cged.formats.tables import ID_PREFIX, Row

RUNNING_TEXT_LAYOUTS = ("text", "lines", "wrapped", "markdown")
TABLE_LAYOUTS = ("ids", "pairs", "table")
LAYOUTS = (*RUNNING_TEXT_LAYOUTS, *TABLE_LAYOUTS, "json", "markup", "m2")

_BY_SUFFIX = {".md": "markdown", ".markdown": "markdown", ".json": "json", ".jsonl": "json"}
_BY_SYNTAX = {"json": is_json_lines, "markup": is_markup, "m2": is_m2}
_SAMPLE_LINE_COUNT = 200
_ID_WITHOUT_TAB = re.compile(r"(?a)[A-Za-z]{0,3}[_-]?[0-9][\w-]* |[A-Za-z_-]*[0-9][\w-]*[,;|]")
_ID_AND_TAB = re.compile(r'(?a)\s*"?[\w.-]*\d(?:[\w.-]*\w)?"? *\t')
# A speaker, a bullet or a list's number before a tab is part of running text.
_LIST_MARKER = re.compile(r"\s*(?:[^\t]{1,20}[:：]|[-*+•·●]|[(（]?\w{1,3}[.、．)）]) *\t")


def _split_sample(lines: Sequence[str], delimiter: str) -> list[Row]:
    reader = csv.reader(lines[:_SAMPLE_LINE_COUNT], delimiter=delimiter, skipinitialspace=True)
    return [Row(0, cells) for cells in reader if any(map(str.strip, cells))]


def _has_header(lines: Sequence[str], delimiter: str, options: InputOptions) -> bool:
    """Whether a header that names an id or a text stands above rows of several cells."""
    rows = _split_sample(lines, delimiter)
    if (index := find_known_header(rows, options)) is None or len(rows[index].cells) == 1:
        return False
    is_markdown = delimiter == "|" and any(is_sentence(r.cells[0]) for r in rows if not r.cells[1:])
    names_text = options.text_column or {"id", "text"} & {*map(get_heading_role, rows[index].cells)}
    wide_count = sum(len(row.cells) > 1 for row in rows[index + 1 :])
    return bool(names_text) and not is_markdown and 2 * wide_count >= len(rows) - index - 1


def _count_equal_widths(lines: Sequence[str], delimiter: str) -> int:
    widths = Counter(len(row.cells) for row in _split_sample(lines, delimiter))
    return max((count for width, count in widths.items() if width > 1), default=0)


def _has_tab_columns(lines: Sequence[str]) -> bool:
    """Whether most lines with a sentence have a tab, or a third of them open with an id."""
    sample = lines[:: len(lines) // 2000 + 1]
    sample = list(filter(is_sentence, sample)) or sample
    rows = [line for line in sample if "\t" in line.lstrip() and not _LIST_MARKER.match(line)]
    id_count = sum(bool(ID_PREFIX.match(line) or _ID_AND_TAB.match(line)) for line in sample)
    return 2 * len(rows) > len(sample) or 3 * id_count >= max(len(sample), 1)


def detect_layout(
    lines: Sequence[str], source: PathLike, options: InputOptions = DEFAULT_OPTIONS
) -> tuple[str, str | None]:
    """The layout of the file `source`, which holds `lines`, and a table's delimiter."""
    if options.layout not in (None, *LAYOUTS):
        raise InputError(f"unknown layout {options.layout!r}: choose from {', '.join(LAYOUTS)}")
    suffix = get_format_suffix(source)
    by_syntax = (name for name, has_syntax in _BY_SYNTAX.items() if has_syntax(lines))
    name = options.layout or _BY_SUFFIX.get(suffix) or next(by_syntax, None)
    if name and name not in TABLE_LAYOUTS:
        return name, None
    filled = [line for line in lines if line.strip()]
    if delimiter := next((d for d in "\t,;|" if _has_header(filled, d, options)), None):
        return "table", delimiter
    if suffix != ".csv" and _has_tab_columns(filled):
        return "table", "\t"
    delimiter = max(",\t;|", key=lambda d: _count_equal_widths(filled, d))
    if suffix == ".csv" or name or options.text_column:
        return "table", delimiter
    if len(filled) > 1 and all(map(_ID_WITHOUT_TAB.match, filled)):
        if suffix == ".tsv":  # saved with another delimiter
            return "table", delimiter
        problem = "every line seems to open with an id: put a tab after it, or pass --layout lines"
        raise make_line_error(source, lines.index(filled[0]) + 1, problem)
    is_one_column = filled and filled[0].isascii() and get_heading_role(filled[0]) == "text"
    return ("table", "\t") if suffix == ".tsv" or is_one_column else ("text", None)
