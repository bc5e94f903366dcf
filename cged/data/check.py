"""A summary of a data file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from annotate.edits import Edit, ErrorType
from cged.formats.documents import DEFAULT_OPTIONS, OFFICE_SUFFIXES, InputOptions
from cged.formats.files import PathLike, TextFile, get_suffix, read_lines
from cged.formats.inputs import parse_document, read_records
from cged.formats.submission import is_submission, parse_verdicts
from cged.text.units import TextUnit


class Summary(NamedTuple):
    units: int
    erroneous: int | None  # None if no unit is labelled
    errors: int
    types: dict[ErrorType, int]
    problems: list[str]
    texts: list[str]

    @property
    def repeat_count(self) -> int:
        return len(self.texts) - len(set(self.texts))


def _count_types(edits: Sequence[Edit]) -> dict[ErrorType, int]:
    return {each: sum(edit.type is each for edit in edits) for each in ErrorType}


def _summarize_submission(lines: Sequence[str], path: PathLike) -> Summary:
    verdicts = list(parse_verdicts(lines, path))
    errors = [(n, unit_id, edit) for n, unit_id, edit in verdicts if not isinstance(edit, str)]
    return Summary(
        len({unit_id for _, unit_id, _ in verdicts}),
        len({unit_id for _, unit_id, _ in errors}),
        len(errors),
        _count_types([edit for _, _, edit in errors]),
        [f"{path}:{n}: the span ends before it starts" for n, _, e in errors if e.end < e.start],
        texts=[],
    )


def _find_problems(units: Sequence[TextUnit], path: PathLike) -> Iterator[str]:
    texts_by_id: dict[str, str] = {}
    has_offsets = any(edit.start for unit in units for edit in unit.edits or ())
    for unit in units:
        location, edits = f"{path}:{unit.line}", unit.edits or ()
        if texts_by_id.setdefault(unit.id, unit.text) != unit.text:
            yield f"{location}: the id {unit.id} has another text above"
        if unit.unparsed_error_count or (has_offsets and not all(edit.start for edit in edits)):
            yield f"{location}: an error of {unit.id} cannot be read"
        for edit in edits:
            if (edit.start or edit.end) and not edit.is_within(unit.text):
                yield f"{location}: {edit.start}-{edit.end} lies outside the text of {unit.id}"


def summarize_file(path: PathLike, options: InputOptions = DEFAULT_OPTIONS) -> Summary:
    """Count the units and errors of a corpus or a submission, read with `options`."""
    if get_suffix(path) in OFFICE_SUFFIXES:
        units = read_records(path, options)
    elif is_submission(lines := read_lines(path, options.encoding)):
        return _summarize_submission(lines, path)
    else:
        units = parse_document(TextFile.from_lines(lines), path, options, "lines").records
    edits = [edit for unit in units for edit in unit.edits or ()]
    is_labelled = any(unit.edits is not None for unit in units)
    return Summary(
        len(units),
        sum(unit.has_error for unit in units) if is_labelled else None,
        len(edits) + sum(unit.unparsed_error_count for unit in units),
        _count_types(edits),
        list(_find_problems(units, path)),
        [unit.text for unit in units],
    )
