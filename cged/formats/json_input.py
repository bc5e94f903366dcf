"""Users' JSON Lines and JSON arrays. Their keys are read as a table's headings."""

import json
import re
from collections.abc import Iterator

from cged.formats.columns import ColumnFinder
from cged.formats.documents import Changes, Document, InputOptions, ReadMode, patch_file
from cged.formats.files import PathLike, TextFile
from cged.formats.jsonl import Record, parse_records, parse_unit_record
from cged.formats.table_units import list_authors
from cged.formats.tables import Row
from cged.text.structure import Replacement, apply_replacements
from cged.text.units import TextUnit

_CORPUS_KEYS = ("version", "id", "edits", "unread_errors")
_MAX_KEY_COUNT = 1000
_STRING = r'"(?:[^"\\]|\\.)*+"'
_TOKEN = re.compile(rf"(?P<key>{_STRING})(?:\s*:\s*(?P<value>{_STRING}))?|[{{}}]")


def _format_cell(value: object) -> str:
    value = value[0] if isinstance(value, list) and value else value
    return str(value) if type(value) in (str, int) else ""


def _locate_texts(text: str, text_key: str) -> list[re.Match[str]]:
    """Each record's own member `text_key`, which is not one of a nested object."""
    members: dict[int, re.Match[str]] = {}
    depth = record_count = 0
    for token in _TOKEN.finditer(text):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        record_count += depth == 0
        if depth == 1 and token["value"] and json.loads(token["key"]) == text_key:
            members[record_count] = token
    return list(members.values())


def parse_json(file: TextFile, source: PathLike, options: InputOptions, mode: ReadMode) -> Document:
    """Records with no id are numbered by line, or in an array by their position."""
    records = list(parse_records(file.lines, source, lambda record, line: (line, record)))
    if not records:
        return Document(source, "json", [], lambda _: patch_file(file, ()))
    keys = list(dict.fromkeys(key for _, record in records for key in record))[:_MAX_KEY_COUNT]
    rows = [Row(line, [_format_cell(record.get(key)) for key in keys]) for line, record in records]
    columns = ColumnFinder(Row(rows[0].line, keys), rows, source).find_columns(options, mode)
    text_key = (keys or ["text"])[columns.text]
    is_array = next(filter(str.strip, file.lines)).strip().startswith("[")
    positions_and_authors = enumerate(list_authors(rows, columns), 1)

    def parse_unit(record: Record, line: int) -> TextUnit:
        position, author = next(positions_and_authors)
        fields = {key: record[key] for key in _CORPUS_KEYS if key in record}
        values = (record.get(keys[column]) or [] for column in columns.references)
        references = [r for value in values for r in (value if type(value) is list else [value])]
        unit = parse_unit_record(fields | {"text": record[text_key], "corrected": references}, line)
        is_positional = unit.numbered and is_array
        return unit._replace(id=str(position) if is_positional else unit.id, author=author)

    units = list(parse_records(file.lines, source, parse_unit))

    def make_patches(changes: Changes) -> Iterator[Replacement]:
        """Only the texts' strings change, so the file keeps its own spacing and escapes."""
        members = _locate_texts("\n".join(file.lines), text_key)
        for index, replacements in changes.items():
            member, text = members[index], apply_replacements(units[index].text, replacements)
            yield *member.span("value"), json.dumps(text, ensure_ascii=member["value"].isascii())

    return Document(source, "json", units, lambda changes: patch_file(file, make_patches(changes)))
