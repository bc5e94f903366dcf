"""JSON Lines and JSON arrays, and the schemas of an edit and of a corpus line."""

import json
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from annotate.edits import Edit, parse_error_type
from cged.errors import make_line_error
from cged.formats.corrections import attach_corrections
from cged.formats.files import PathLike
from cged.text.units import TextUnit

Record = dict[str, Any]

CORPUS_VERSION = 2  # 2 adds unread_errors; a line without it is written as version 1

_JSON_START = re.compile(r"""\s*(?:\[\s*)?\{\s*["']""")
_MULTILINE_START = re.compile(r"\s*(?:\[|\{\s*$)")  # an array, or an object over several lines
_SEPARATOR = re.compile(r"[\s,]*")
_CONTROL_CHARACTER = re.compile("[\x7f-\x9f]")  # JSON leaves these raw, and terminals obey them
_DECODER = json.JSONDecoder()


def is_json_lines(lines: Sequence[str]) -> bool:
    """Whether a file is JSON Lines, or a JSON array of objects."""
    return bool(_JSON_START.match("".join(islice(filter(str.strip, lines), 3))))


def format_json_line(record: Record) -> str:
    line = json.dumps(record, ensure_ascii=False)
    return _CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def _decode_values(lines: Iterable[str], source: PathLike, first: int) -> Iterator[tuple[int, Any]]:
    remaining, is_first = iter(lines), True
    for number, text in enumerate(remaining, first):
        if not text.strip():
            continue
        line = number
        try:
            if not (is_first and _MULTILINE_START.match(text)):
                is_first = False
                yield line, json.loads(text)
                continue
            text = "\n".join([text, *remaining]).strip()
            if is_array := text.startswith("["):
                text = text[1:]
            start = end = 0
            while True:
                previous, start = start, end + len(_SEPARATOR.match(text, end)[0])  # type: ignore[index]
                if text[start : start + 2] == "]" * is_array:
                    return
                line += text.count("\n", previous, start)
                value, end = _DECODER.raw_decode(text, start)
                yield line, value
        except RecursionError:
            raise make_line_error(source, line, "the JSON is nested too deeply") from None
        except ValueError as error:
            line, problem = number - 1 + getattr(error, "lineno", 1), getattr(error, "msg", error)
            raise make_line_error(source, line, f"not JSON: {problem}") from None


def parse_records[T](
    lines: Iterable[str], source: PathLike, build: Callable[[Record, int], T], first: int = 1
) -> Iterator[T]:
    """Yield `build(record, line number)` for each object, and add the line to its errors.

    Args:
        lines: The lines of the file named `source`, of which the first has the number `first`.
    """
    for number, record in _decode_values(lines, source, first):
        try:
            if not isinstance(record, dict):
                raise ValueError("expected one JSON object on each line, or an array of them")
            yield build(record, number)
        except KeyError as error:
            raise make_line_error(source, number, f"the key {error} is missing") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise make_line_error(source, number, str(error)) from None


def require_string(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{name} must be a string, not {reprlib.repr(value)}")
    value.encode()  # refuses lone surrogates
    return value


def require_strings(value: object, name: str) -> tuple[str, ...]:
    if not isinstance(value, list):
        raise ValueError(f"{name} must be a list of strings")
    return tuple(require_string(item, f"each of {name}") for item in value)


def parse_id(value: object) -> str:
    return str(value) if type(value) is int else require_string(value, "id").strip()


def validate_id(unit_id: str) -> str:
    if not unit_id or any(map(unit_id.__contains__, ',"\t\n\r')):
        raise ValueError(f"the id {unit_id!r} is empty, or holds a comma, quote, tab or line break")
    return unit_id


def check_version(record: Record, latest_version: int) -> None:
    if record.get("version", latest_version) not in range(1, latest_version + 1):
        raise ValueError(f"format version {record['version']!r} is unknown: upgrade cged")


def edit_to_record(edit: Edit) -> Record:
    return {"start": edit.start, "end": edit.end, "type": edit.type, "answers": edit.answers}


def parse_edit_record(record: Record) -> Edit:
    if not isinstance(record, dict):
        raise ValueError("an edit must be an object with start, end and type")
    start, end, error_type = record["start"], record["end"], parse_error_type(record["type"])
    if type(start) is not int or type(end) is not int:
        raise ValueError("offsets must be whole numbers")
    return Edit(start, end, error_type, require_strings(record.get("answers", []), "answers"))


def parse_unit_record(record: Record, line: int) -> TextUnit:
    """The unit in `record`, a corpus line. Its id defaults to `line`."""
    check_version(record, CORPUS_VERSION)
    edits, error_count = record.get("edits"), record.get("unread_errors", 0)
    if type(error_count) is not int or error_count < 0:
        raise ValueError("unread_errors must be a whole number")
    unit = TextUnit(
        parse_id(record.get("id", line)),
        require_string(record["text"], "text"),
        None if edits is None else tuple(map(parse_edit_record, edits)),
        line=line,
        unparsed_error_count=error_count,
        numbered="id" not in record,
    )
    corrected = record.get("corrected") or []
    corrections = corrected if isinstance(corrected, list) else [corrected]
    return attach_corrections(unit, require_strings(corrections, "corrected"))


def format_corpus_line(unit: TextUnit) -> str:
    edits = None if unit.edits is None else [edit_to_record(edit) for edit in unit.edits]
    record: Record = {"version": 1, "id": unit.id, "text": unit.text, "edits": edits}
    record["corrected"] = unit.corrected
    if unit.unparsed_error_count:
        record |= {"version": CORPUS_VERSION, "unread_errors": unit.unparsed_error_count}
    return format_json_line(record)
