"""Reading a training file in any format, as annotated units in simplified script."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

from cged.data.overlap import filter_near_duplicates
from cged.data.packed import PackedRecord, encode_unit, write_packed_corpus
from cged.data.parallel import map_chunks
from cged.data.simplify import simplify_unit
from cged.formats.conllu import parse_conllu
from cged.formats.documents import DEFAULT_OPTIONS, OFFICE_SUFFIXES, InputOptions
from cged.formats.files import PathLike, TextFile, get_suffix, stream_lines
from cged.formats.inputs import parse_document, read_records, select_pairs
from cged.formats.jsonl import parse_records, parse_unit_record
from cged.formats.sentence_labels import has_sentence_labels, parse_sentence_labels
from cged.parallel_text.annotator import annotate_pair
from cged.text.segments import compute_segment_bounds
from cged.text.units import TextUnit

_CORPUS_LINE_PREFIX = '{"version":'  # of the JSON Lines that `data prepare` and `synth` write


def stream_records(
    path: Path, group: str | None = None, options: InputOptions = DEFAULT_OPTIONS
) -> Iterable[TextUnit]:
    """The records of `path`, read with `options`. `group` admits that group's own formats.

    A corpus that cged wrote is read lazily, and any other file whole.
    """
    if get_suffix(path) in OFFICE_SUFFIXES:
        return read_records(path, options)
    lines = stream_lines(path, options.encoding)
    first_lines = list(islice(lines, 1))
    if first_lines and first_lines[0].startswith(_CORPUS_LINE_PREFIX):
        return parse_records(chain(first_lines, lines), path, parse_unit_record)
    all_lines = [*first_lines, *lines]
    if group == "syntax":
        return parse_conllu(all_lines, path)
    if group == "acceptability" and has_sentence_labels(all_lines):
        return parse_sentence_labels(all_lines, path)
    return parse_document(TextFile.from_lines(all_lines), path, options, "lines").records


def split_labelled_unit(unit: TextUnit, max_length: int) -> list[TextUnit]:
    """Segments of at most `max_length` characters. One that an edit crosses is left out."""
    if len(unit.text) <= max_length:
        return [unit]
    segments = []
    for number, (start, end) in enumerate(compute_segment_bounds(unit.text, max_length), 1):
        text, last_offset = unit.text[start:end], end + (end == len(unit.text))
        edits = tuple(
            edit.shift(-start)
            for edit in unit.edits or ()
            if edit.start <= last_offset and max(edit.start, edit.bounds[1]) > start
        )
        if all(edit.is_within(text) for edit in edits):
            segments.append(TextUnit(f"{unit.id}.{number}", text, edits, None, unit.line))
    return segments


def annotate_unit(unit: TextUnit) -> TextUnit:
    """Give a bare pair the annotator's edits, and a correct unit itself as its correction."""
    if unit.edits is None:
        unit = unit._replace(edits=tuple(annotate_pair(unit.text, unit.corrected or unit.text)))
    return unit if unit.edits else unit._replace(corrected=unit.text)


def annotate_records(records: Iterable[TextUnit], source: PathLike) -> list[TextUnit]:
    """`records` in simplified script and with edits. `source` names their file in errors."""
    units = []
    for record in records:
        if record.label is not None or record.words:
            units.append(simplify_unit(record))
        elif not record.unscorable:
            pair = select_pairs(source, [record])[0] if record.edits is None else record
            units.append(annotate_unit(simplify_unit(pair)))
    return units


def is_usable(unit: TextUnit) -> bool:
    """False for a broken span, and for unparsed errors alone, which would be learned as correct."""
    if not unit.text or (unit.unparsed_error_count and not unit.edits):
        return False
    return all(edit.is_within(unit.text) for edit in unit.edits or ())


def _encode_records(
    source: Path, held_out: Sequence[str], records: Sequence[TextUnit]
) -> list[PackedRecord]:
    units = list(filter(is_usable, annotate_records(records, source)))
    if held_out:
        is_kept = filter_near_duplicates([unit.text for unit in units], held_out)
        units = [unit for unit, keep in zip(units, is_kept, strict=True) if keep]
    return list(map(encode_unit, units))


def pack_corpus(
    source: Path,
    output: Path,
    *,
    group: str | None = None,
    first_line: int = 0,
    held_out: Sequence[str] = (),
    worker_count: int | None = None,
) -> None:
    """Annotate the corpus `source`, and write it packed to `output`.

    Units above `first_line`, and near duplicates of the texts in `held_out`, are left out.
    """
    records: Iterator[TextUnit] = (u for u in stream_records(source, group) if u.line >= first_line)
    packed = map_chunks(partial(_encode_records, source, held_out), records, worker_count)
    write_packed_corpus(output, packed, source)
