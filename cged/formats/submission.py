"""Truth and submission files of every edition, and the zip that holds a submission."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from annotate.edits import ANSWERED_TYPES, ERROR_TYPES_BY_NAME, MAX_ANSWERS, Edit
from cged.errors import InputError, log, make_line_error
from cged.formats.files import PathLike, warn_of_lines
from cged.text.units import Labels

Verdict = Edit | Literal["correct", "unjudged"]

UPLOAD_MEMBER = "cged.pred.txt"
MAX_UPLOAD_LINES = 1_000_000
_EXPECTED = "expected `ID, correct` or `ID, start, end, TYPE[, answer, ...]`"
_VERDICT_LINE = re.compile(
    r'\s*"?[^\s,]+"?\s*[,，;\t][\s"]*'
    r'((correct|redundant|missing|selection|disorder)[\s",;]*$|\d+\W+\d+\W+[a-z]+\b)',
    re.IGNORECASE,
)
_OFFSET = re.compile(r"[0-9]{1,9}(\.0+)?")
_DATA_LINE = re.compile(r"\b(correct|\d+\W+\d+\W+[a-z]+)\b|^[\w-]*\d,\s*\w", re.IGNORECASE)
_SPREADSHEET_QUOTE = re.compile(r'(^\s*|[,;])"')  # an answer's own quote follows a space
_INVALID_IN_ID = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff]|^[<[{]")
_VALID_ANSWER = re.compile(r"[^,\s\x00-\x1f]+")
_MAX_HEADER_LINE_COUNT = 3


def is_submission(lines: Sequence[str]) -> bool:
    return any(_VERDICT_LINE.match(line[:500]) for line in lines[:10])


def is_upload(path: PathLike | None) -> bool:
    return str(path).lower().endswith(".zip")


def read_upload(path: PathLike) -> bytes:
    """The submission inside the zip at `path`."""
    from cged.formats.archives import read_archive  # zipfile is slow to import

    if (data := read_archive(path).get(UPLOAD_MEMBER)) is None:
        raise InputError(f"{path} has no {UPLOAD_MEMBER} at its top level")
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_UPLOAD_LINES:
        raise InputError(f"{path} holds more than {MAX_UPLOAD_LINES:,} lines, which is the limit")
    return data


def _parse_verdict(cells: Sequence[str]) -> Verdict:
    match [cell for cell in map(str.strip, cells) if cell]:
        case []:
            return "unjudged"
        case [word] if word.lower() == "correct":
            return "correct"
        case [word] if word.lower() in ERROR_TYPES_BY_NAME:  # 2014 has no offsets
            return Edit(0, 0, word)
        case [start, end, name, *answers]:
            if not (_OFFSET.fullmatch(start) and _OFFSET.fullmatch(end)):
                raise ValueError(f"offsets must be whole numbers, not {start!r} and {end!r}")
            return Edit(int(float(start)), int(float(end)), name, answers)
    raise ValueError(_EXPECTED)


def _split_cells(line: str) -> list[str]:
    """Split a line that has quotes, or another delimiter than the comma."""
    delimiter = next((character for character in ",;\t" if character in line), None)
    if delimiter is None:
        hint = "; this line has full-width commas" if "，" in line else ""
        if hint or len(line.split()) > 1:
            raise ValueError(_EXPECTED + hint)
    cells = next(csv.reader([line], delimiter=delimiter or ",", skipinitialspace=True))
    return cells[0].split(",") if len(cells) == 1 else cells


def parse_verdicts(lines: Sequence[str], source: PathLike) -> Iterator[tuple[int, str, Verdict]]:
    """Yield (line number, id, verdict) for each record in the `lines` of the file `source`."""
    cache: dict[str, Verdict] = {}  # by the text after the id, which repeats often
    header_errors: list[InputError] = []
    is_past_header = False
    for number, line in enumerate(lines, 1):
        unit_id, _, rest = line.partition(",")
        verdict = cache.get(rest)
        if verdict is None or not unit_id or '"' in unit_id:
            if not line.strip(' \t\u3000\xa0,;"'):
                continue
            is_plain = bool(rest) and not _SPREADSHEET_QUOTE.search(line)
            try:
                unit_id, *cells = line.split(",") if is_plain else _split_cells(line)
                verdict = _parse_verdict(cells)
                if not unit_id.strip():
                    raise ValueError("the id is missing")
                if verdict == "unjudged" and not (is_past_header and unit_id.isascii()):
                    raise ValueError(_EXPECTED)
            except (ValueError, csv.Error) as problem:
                header_errors.append(make_line_error(source, number, str(problem)))
                if is_past_header or _DATA_LINE.search(line):
                    raise header_errors[-1] from None
                if len(header_errors) > _MAX_HEADER_LINE_COUNT:
                    raise header_errors[0] from None
                continue
            if is_plain:
                cache[rest] = verdict
            if header_errors and not is_past_header:
                log.warning("%s:%d: the lines above were skipped as a header", source, number)
            is_past_header = True
        yield number, unit_id.strip(), verdict
    if header_errors and not is_past_header:
        raise header_errors[0]


def parse_labels(
    lines: Sequence[str], source: PathLike, line_numbers: dict[str, int] | None = None
) -> Labels:
    """The edits by id in the `lines` of `source`. `line_numbers` receives each id's first line."""
    labels: Labels = {}
    unjudged_lines = []
    for number, unit_id, verdict in parse_verdicts(lines, source):
        if verdict == "unjudged":
            unjudged_lines.append(number)
            continue
        if unit_id not in labels:
            labels[unit_id] = []
            if line_numbers is not None:
                line_numbers[unit_id] = number
        if not isinstance(verdict, str):
            labels[unit_id].append(verdict)
    warn_of_lines(source, unjudged_lines, "an id alone is neither correct nor erroneous")
    return labels


def check_submission_id(unit_id: str) -> None:
    if _INVALID_IN_ID.search(unit_id):
        raise InputError(
            f"the id {unit_id!r} cannot stand in a submission, where an id has no whitespace or"
            " control character and does not start with <, [ or {: change it, or pass"
            " --format jsonl"
        )


def format_submission_lines(unit_id: str, edits: Iterable[Edit]) -> list[str]:
    """The lines for a unit's `edits`, without any answer that holds a comma or whitespace."""
    check_submission_id(unit_id)
    lines = []
    for start, end, error_type, answers in edits:
        valid = [a for a in answers if error_type in ANSWERED_TYPES and _VALID_ANSWER.fullmatch(a)]
        lines.append(", ".join([unit_id, str(start), str(end), error_type, *valid[:MAX_ANSWERS]]))
    return list(dict.fromkeys(lines)) or [f"{unit_id}, correct"]
