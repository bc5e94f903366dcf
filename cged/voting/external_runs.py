"""An external system's output for a document, whose hard-wrapped text it may have read by line."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count

from cged.errors import InputError
from cged.formats.documents import Document, compute_line_offsets
from cged.formats.files import PathLike
from cged.formats.layout import RUNNING_TEXT_LAYOUTS
from cged.parallel_text.corpus import Corpus
from cged.text.prose import merge_predictions
from cged.text.structure import Passage
from cged.text.units import TextUnit
from cged.voting.run_loading import find_outside_ids, read_run
from ensemble.runs import Prediction, Run


def _split_lines(unit: TextUnit) -> dict[TextUnit, Passage]:
    """Each non-empty line of `unit` as a unit of its own, with its offsets in `unit`."""
    lines = unit.text.split("\n")
    passages = {}
    for number, line, start in zip(count(unit.line), lines, compute_line_offsets(lines)):
        if line.strip():
            line_unit = TextUnit(str(number), line, line=number, numbered=True)
            passages[line_unit] = Passage(line, range(start, start + len(line)))
    return passages


def _read_by_line(path: PathLike, units: Sequence[TextUnit], source: PathLike) -> Run | None:
    """The run at `path` on `units`; None unless it has one output for each of their lines."""
    lines_by_unit = list(map(_split_lines, units))
    try:
        run = read_run(path, Corpus.from_units(chain(*lines_by_unit), source))
    except InputError:
        return None
    if find_outside_ids(run):
        return None
    by_line = run.predictions
    predictions = {
        unit.id: merge_predictions(
            unit, list(lines.values()), (by_line.get(u.id, Prediction()) for u in lines)
        )
        for unit, lines in zip(units, lines_by_unit, strict=True)
        if any(line.id in by_line for line in lines)
    }
    return replace(run, predictions=predictions)


def read_external_run(path: PathLike, document: Document) -> Run:
    """The output at `path` as a run on the units of `document`."""
    units, source = document.units, document.source
    is_wrapped = document.layout in RUNNING_TEXT_LAYOUTS and any("\n" in u.text for u in units)
    by_line = _read_by_line(path, units, source) if is_wrapped else None
    return by_line or read_run(path, Corpus.from_units(units, source))
