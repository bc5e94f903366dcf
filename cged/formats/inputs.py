"""The one reader of learner text, in any of the formats that users keep it in."""

from collections.abc import Sequence
from dataclasses import replace

from cged.errors import log, make_line_error
from cged.formats import documents
from cged.formats.documents import DEFAULT_OPTIONS, Document, InputOptions, ReadMode
from cged.formats.files import PathLike, TextFile, get_suffix, read_text_file, warn_of_lines
from cged.formats.json_input import parse_json
from cged.formats.jsonl import validate_id
from cged.formats.layout import RUNNING_TEXT_LAYOUTS, detect_layout
from cged.formats.m2 import parse_m2
from cged.formats.markup import parse_markup
from cged.formats.running_text import parse_running_text
from cged.formats.table_units import parse_table
from cged.text.units import TextUnit, check_text


def _finish_document(document: Document) -> Document:
    """Validate the units, and name the writer's text that each belongs to."""
    is_one_text, records = document.layout in (*RUNNING_TEXT_LAYOUTS, "docx"), []
    for unit in document.records:
        try:
            validate_id(unit.id)
        except ValueError as error:
            raise make_line_error(document.source, unit.line, str(error)) from None
        for text in unit.text, *unit.references:
            check_text(text, document.source, unit.line)
        # Standard input may arrive in batches, so there each unit stands alone.
        if (is_one_text or unit.author) and document.source != "-":
            unit = unit._replace(document=f"{document.source}\t{unit.author}")
        records.append(unit)
    return replace(document, records=records)


def parse_document(
    file: TextFile,
    source: PathLike,
    options: InputOptions = DEFAULT_OPTIONS,
    mode: ReadMode = "text",
) -> Document:
    """As `read_document`, for a `file` that is already decoded. `source` is its name."""
    layout, delimiter = detect_layout(file.lines, source, options)
    is_by_line = mode != "text" and options.layout is None
    if delimiter:
        document = parse_table(file, source, options, mode, delimiter)
    elif layout == "json":
        document = parse_json(file, source, options, mode)
    elif layout == "m2":  # its edits would not fit another text, so only the texts are written back
        document = documents.make_list_document(source, parse_m2(file.lines, source), layout)
    elif layout == "markup":
        document = parse_markup(file, source)
    else:
        document = parse_running_text(file, source, "lines" if is_by_line else layout)
    return _finish_document(document)


def read_document(
    path: PathLike, options: InputOptions = DEFAULT_OPTIONS, mode: ReadMode = "text"
) -> Document:
    """Read the file `path`, or standard input for `-`, with the user's `options`.

    `mode` is what the caller expects the file to hold: see `ReadMode`.
    """
    suffix = get_suffix(path)
    if suffix in documents.WORKBOOK_SUFFIXES:
        from cged.formats.spreadsheets import read_workbook

        document = _finish_document(read_workbook(path, options, mode))
    elif suffix == ".docx":
        from cged.formats.word import read_word

        document = _finish_document(read_word(path))
    else:
        document = parse_document(read_text_file(path, options.encoding), path, options, mode)
    if not document.records:
        log.warning("%s has no units", path)
    return document


def read_units(path: PathLike, options: InputOptions = DEFAULT_OPTIONS) -> list[TextUnit]:
    return read_document(path, options).units


def read_records(path: PathLike, options: InputOptions = DEFAULT_OPTIONS) -> list[TextUnit]:
    """Every record of the corpus `path` in file order, repeated ids included."""
    return read_document(path, options, "lines").records


def select_pairs(source: PathLike, records: Sequence[TextUnit]) -> list[TextUnit]:
    """`records` without those marked 无法标注. Each of the rest must have a correction."""
    for unit in records:
        if not unit.unscorable and not (unit.corrected or "").strip() and unit.text.strip():
            problem = "no corrected sentence: expected `source<tab>corrected`, with 没有错误"
            raise make_line_error(source, unit.line, f"{problem} or the source if it is correct")
    warn_of_lines(source, (u.line for u in records if u.unscorable), "left out, as marked 无法标注")
    return [u._replace(corrected=u.corrected or u.text) for u in records if not u.unscorable]


def read_pairs(path: PathLike, options: InputOptions = DEFAULT_OPTIONS) -> list[TextUnit]:
    return select_pairs(path, read_document(path, options, "pairs").records)
