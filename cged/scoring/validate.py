"""Checking a submission against its input, and against what the official scripts can read."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from annotate.edits import ANSWERED_TYPES, MAX_ANSWERS, Edit, S, find_span_error
from cged.errors import InputError
from cged.formats.files import PathLike, decode_text, read_bytes, warn_of_lines
from cged.formats.submission import Verdict, is_upload, parse_verdicts, read_upload
from cged.parallel_text.corpus import Corpus
from cged.parallel_text.readers import read_system_output

_OFFICIAL_LINE = re.compile(
    r"[^,\s][^,]*,[ \t]+(correct|\d+,[ \t]+\d+,[ \t]+[RMSW](,[ \t]+[^,\s]+)*)\s*"
)
_SPACE_OR_CONTROL = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff]")
_STRUCTURED_START = re.compile(r"\s*([{[<]|S\s)")  # JSON, markup or M2
_DROPPED = "the official scripts drop this line"

Problem = tuple[int, str]
Row = tuple[int, str, Verdict]


def _find_edit_problems(edit: Edit, text: str, is_submission: bool) -> Iterator[str]:
    if problem := find_span_error(edit, text):
        yield problem
    if len(edit.answers) > MAX_ANSWERS:
        yield f"{len(edit.answers)} answers; at most {MAX_ANSWERS} are allowed"
    if is_submission and edit.answers and edit.type not in ANSWERED_TYPES:
        yield f"an edit of type {edit.type} takes no answer"


def _is_word_span(edit: Verdict, text: str) -> bool:
    """Whether an S includes a character that all its answers keep, as 幸富 → 幸福 does."""
    if isinstance(edit, str) or edit.type is not S or not edit.answers or not edit.is_within(text):
        return False
    old = edit.get_source_text(text)
    return any(all(answer[end] == old[end] for answer in edit.answers) for end in (0, -1))


def _find_byte_problems(data: bytes) -> Iterator[Problem]:
    if data.startswith(b"\xef\xbb\xbf"):
        yield 1, f"the file starts with a byte-order mark, so {_DROPPED}"
    if b"\r" in data:
        line = data.count(b"\n", 0, data.index(b"\r")) + 1
        yield line, "CR line ends: the official scripts take the CR for part of the answer"
    try:
        data.decode()
    except UnicodeDecodeError as error:
        yield data.count(b"\n", 0, error.start) + 1, "not UTF-8, so no answer will match"


def _parse_submission(lines: Sequence[str], problems: list[Problem]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        unit_id, comma, _ = line.partition(",")
        if comma and _SPACE_OR_CONTROL.search(unit_id):
            cause = f"the id {unit_id!r} has whitespace or a control character"
            problems.append((number, f"{_DROPPED}: {cause}"))
        elif line.strip() and not _OFFICIAL_LINE.fullmatch(line):
            form = "`ID, correct` or `ID, start, end, TYPE[, answer]`"
            advice = "with a space after each comma and TYPE in capitals"
            problems.append((number, f"{_DROPPED}: write {form}, {advice}"))
        with suppress(InputError):  # reported above
            yield from ((number, i, verdict) for _, i, verdict in parse_verdicts([line], ""))


def find_problems(path: PathLike, units: Corpus) -> list[str]:
    """Every problem of the run in `path`, as `file:line: problem`. `units` is its input."""
    data = read_upload(path) if is_upload(path) else read_bytes(path)
    lines, texts = decode_text(data, path).lines, units.sources
    first_line = next(filter(str.strip, lines), "")
    is_submission = not (Path(path).is_file() and _STRUCTURED_START.match(first_line))
    problems: list[Problem] = []
    rows: list[Row] = []
    if is_submission:
        problems += _find_byte_problems(data)
        rows += _parse_submission(lines, problems)
    else:
        try:
            run = read_system_output(path, units, on_missing="ignore")
        except InputError as error:
            return [str(error)]
        for unit_id, edits in run.labels.items():
            verdicts: list[Verdict] = [*edits] or ["correct"]
            rows += ((run.entries[unit_id].line, unit_id, verdict) for verdict in verdicts)
    if units.superset:
        rows = [row for row in rows if row[1] in texts]
    if is_upload(path):
        word_lines = (n for n, i, verdict in rows if _is_word_span(verdict, texts.get(i, "")))
        notice = "word spans, but the 2022 task marks only the characters that change"
        warn_of_lines(path, word_lines, f"{notice}: diagnose with --spans char")
    edited_ids = {unit_id for _, unit_id, verdict in rows if isinstance(verdict, Edit)}
    for number, unit_id, verdict in rows:
        if unit_id not in texts:
            problems.append((number, f"the id {unit_id} is not in the input"))
        elif isinstance(verdict, Edit):
            messages = _find_edit_problems(verdict, texts[unit_id], is_submission)
            problems += ((number, message) for message in messages)
        elif verdict == "correct" and unit_id in edited_ids:
            problems.append((number, f"{unit_id} is called correct, but also has an edit"))
    covered_ids = {unit_id for _, unit_id, _ in rows}
    return [f"{path}:{number}: {problem}" for number, problem in sorted(problems)] + [
        f"{units.name}:{entry.line}: the run has no line for {unit_id}"
        for unit_id, entry in units.entries.items()
        if unit_id not in covered_ids
    ]
