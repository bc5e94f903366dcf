"""The one reader of systems' outputs, and the one reader of references."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from annotate.edits import Edit
from annotate.segment import remove_whitespace
from cged.errors import InputError, make_line_error
from cged.formats import files
from cged.formats.corrections import attach_corrections
from cged.formats.documents import DEFAULT_OPTIONS, OFFICE_SUFFIXES, InputOptions
from cged.formats.fairseq import is_fairseq_output, parse_hypotheses
from cged.formats.files import PathLike, TextFile
from cged.formats.jsonl import is_json_lines, parse_records
from cged.formats.m2 import is_m2, parse_blocks
from cged.formats.output_files import escape_formula
from cged.formats.submission import is_submission, is_upload, parse_labels, read_upload
from cged.formats.tables import ID_PREFIX
from cged.parallel_text.alignment import align_to_units, is_note, normalize_source, resolve_notes
from cged.parallel_text.corpus import Corpus, Entry
from cged.text.units import TextUnit, find_text_error


@runtime_checkable
class DiagnosisLike(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def corrected(self) -> str: ...
    @property
    def edits(self) -> Sequence[Edit]: ...


UnitOutput = str | Sequence[Edit] | DiagnosisLike
SystemOutput = PathLike | Sequence[UnitOutput] | Mapping[str, UnitOutput]
"""A file; or corrected texts, lists of edits or diagnoses, in the units' order or by id."""
References = PathLike | Mapping[str, Sequence[Edit]] | Sequence[Sequence[str]]
"""A file; edits by id; or rows of a source and its corrections."""


def _parse_m2(lines: Sequence[str], name: str) -> Corpus:
    blocks = parse_blocks(lines, name)
    entries: dict[str, Entry] = {}
    for number, block in enumerate(blocks, 1):
        unit_id = block.id or str(number)
        if unit_id in entries:
            raise make_line_error(name, block.line, f"the id {unit_id} is given twice")
        entry = Entry(unit_id, block.line, block.text, block.get_edits(), block.get_corrections())
        entries[unit_id] = entry._replace(m2_block=block, unscorable=block.unscorable)
    return Corpus(name, entries, has_ids=any(block.id for block in blocks))


def _parse_run_file(lines: Sequence[str], name: str) -> Corpus:
    from cged.formats.run_records import parse_run_records  # pydantic is slow to import

    entries: dict[str, Entry] = {}
    group = model = None
    for line, record in parse_run_records(lines, name):
        prediction = record.to_prediction()
        pairs = zip(prediction.edits, prediction.chosen, strict=True)
        edits = [edit for edit, proposal in pairs if not proposal.is_suggestion]
        entry = Entry(record.id, line, record.text, edits, prediction=prediction)
        if entries.setdefault(record.id, entry).prediction != prediction:
            raise make_line_error(name, line, f"the id {record.id} is given twice")
        group, model = record.group or group, record.model or model
    return Corpus(name, entries, group=group, model=model)


def _read_text(path: PathLike, encoding: str | None) -> TextFile | None:
    """None for an office document."""
    if files.get_suffix(path) in OFFICE_SUFFIXES:
        return None
    if is_upload(path):
        return files.decode_text(read_upload(path), path, encoding)
    return files.read_text_file(path, encoding)


def _parse_corpus(
    file: TextFile | None, path: PathLike, options: InputOptions, mode: Literal["pairs", "output"]
) -> Corpus:
    name, lines = str(path), file.lines if file else []
    if is_m2(lines):
        return _parse_m2(lines, name)
    if is_json_lines(lines):
        first = next(parse_records(lines, name, lambda record, _: record))
        is_corpus_file = mode == "pairs" and "corrected" in first
        if first.get("edits") is not None and not is_corpus_file:
            return _parse_run_file(lines, name)
    elif is_submission(lines):
        line_numbers: dict[str, int] = {}
        labels = parse_labels(lines, name, line_numbers)
        return Corpus(name, {i: Entry(i, line_numbers[i], None, e) for i, e in labels.items()})
    from cged.formats.inputs import parse_document, read_document  # slow to import

    read = partial(parse_document, file) if file else read_document
    return Corpus.from_units(read(path, options, mode).records, name)


def _build_entry(unit_id: str, output: object, name: str) -> Entry:
    if isinstance(output, str):
        if problem := find_text_error(output):
            raise InputError(f"{name}: unit {unit_id}: {problem}")
        return Entry(unit_id, corrections=(output,))
    if isinstance(output, list | tuple) and all(isinstance(edit, Edit) for edit in output):
        return Entry(unit_id, edits=output)
    if isinstance(output, DiagnosisLike):
        edits = [edit for edit in output.edits if not getattr(edit, "is_suggestion", False)]
        return Entry(unit_id, 0, output.text, edits, (output.corrected,))
    expected = "a corrected text, a list of Edit or a Diagnosis"
    raise InputError(f"{name}: unit {unit_id}: expected {expected}, not {type(output).__name__}")


def _build_corpus(outputs: object, name: str) -> Corpus:
    if not isinstance(outputs, Iterable) or hasattr(outputs, "columns"):
        expected = "a path, a list or a mapping from ids"
        raise InputError(f"{name}: expected {expected}, not {type(outputs).__name__}")
    items = outputs.items() if isinstance(outputs, Mapping) else enumerate(outputs, 1)
    entries = {str(key): _build_entry(str(key), output, name) for key, output in items}
    return Corpus(name, entries, has_ids=isinstance(outputs, Mapping))


def _is_corrected_copy(corpus: Corpus, units: Corpus) -> bool:
    """Whether `corpus` is the table of `units` with the sources corrected in place."""
    changed = [
        (entry, unit)
        for entry, unit in zip(corpus.entries.values(), units.entries.values(), strict=False)
        if entry.id == unit.id or not (corpus.has_ids and units.has_ids)
        if normalize_source(entry.source or "") != normalize_source(unit.source or "")
    ]
    return bool(changed) and all(
        remove_whitespace(text) in map(remove_whitespace, unit.corrections)
        for entry, unit in changed
        for text in entry.corrections
        if text != entry.source  # 没有错误
    )


def _remove_formula_escape(text: str) -> str:
    return text[1:] if text.startswith("'") and text == escape_formula(text[1:]) else text


def _locate_outputs(corpus: Corpus, units: Corpus | None, line_count: int) -> Corpus:
    """In a file without edits, tell the outputs from the sources."""
    entries = corpus.entries
    has_pairs = any(entry.corrections for entry in entries.values())
    if has_pairs and not (units and units.sources and _is_corrected_copy(corpus, units)):
        for unit_id, entry in entries.items():  # an empty cell is an empty output
            texts = entry.source or "", *(entry.corrections or [""] * (not entry.unscorable))
            source, *outputs = map(_remove_formula_escape, texts)
            entries[unit_id] = entry._replace(source=source, corrections=tuple(outputs))
        lines = (entry.line for entry in entries.values() if entry.corrections[1:])
        notice = "several outputs for one source; only the first counts"
        files.warn_of_lines(corpus.name, lines, notice)
        return corpus
    entries = {i: Entry(i, e.line, corrections=(e.source or "",)) for i, e in entries.items()}
    numbers = [str(number) for number in range(1, len(units.entries) + 1)] if units else []
    if not corpus.has_ids and len(numbers) <= line_count and entries.keys() < set(numbers):
        # Each unit has a line, so an empty line is an empty output.
        entries = {i: entries.get(i) or Entry(i, int(i), corrections=("",)) for i in numbers}
    return replace(corpus, entries=entries)


def read_system_output(
    output: SystemOutput,
    units: Corpus | None = None,
    *,
    encoding: str | None = None,
    on_missing: Literal["warn", "raise", "ignore"] = "warn",
    compare_offsets: bool = True,
    are_replies: bool = False,
) -> Corpus:
    """Read a run in any format: edits, corrected text, or fairseq's hypotheses.

    Args:
        output: A file, or the outputs in memory.
        units: The input or the references. If given, the result is aligned to them.
        encoding: The encoding of a text file; detected by default.
        on_missing, compare_offsets, are_replies: As for `align_to_units`. Replies are left as
            they are written.
    """
    if not isinstance(output, str | os.PathLike):
        corpus = _build_corpus(output, "the run")
    elif (file := _read_text(output, encoding)) and is_fairseq_output(file.lines):
        if units is None or not units.sources:
            raise InputError(f"{output} is fairseq's output: pass its source with --input")
        sources = (units.superset or units).sources
        ranked = parse_hypotheses(file.lines, output, sources)
        entries = {i: Entry(i, 0, sources[i], None, *ranked[i]) for i in sources}
        corpus = Corpus(str(output), entries)
    else:
        corpus = _parse_corpus(file, output, InputOptions(encoding=encoding), "output")
        if all(entry.edits is None for entry in corpus.entries.values()):
            line_count = len(file.lines) if file else 0
            corpus = _locate_outputs(corpus, units and (units.superset or units), line_count)
    if units is not None:
        corpus = align_to_units(
            corpus,
            units,
            on_missing=on_missing,
            compare_offsets=compare_offsets,
            are_replies=are_replies,
        )
    return corpus if are_replies else resolve_notes(corpus)


def read_references(references: References, options: InputOptions = DEFAULT_OPTIONS) -> Corpus:
    """Read a gold in any format: a truth file, markup, JSON Lines, M2 or a table of corrections.

    Args:
        references: A file, or the references in memory.
        options: How to read a table or JSON.
    """
    if isinstance(references, str | os.PathLike):
        file = _read_text(references, options.encoding)
        corpus = _parse_corpus(file, references, options, "pairs")
    elif isinstance(references, Mapping):
        corpus = _build_corpus(references, "the gold")
    else:
        units = []
        for number, row in enumerate(references, 1):
            if isinstance(row, str) or not row or any(map(find_text_error, row)):
                raise InputError(f"the gold:{number}: expected a source and then its corrections")
            unit = TextUnit(str(number), row[0], line=number, numbered=True)
            units.append(attach_corrections(unit, row[1:]))
        corpus = Corpus.from_units(units, "the gold")
    if not corpus.entries:
        raise InputError(f"{corpus.name} has no units")
    for entry in corpus.entries.values():
        source = (entry.source or "").strip()
        if entry.edits is not None or entry.unscorable or not source:
            continue
        if not entry.corrections:
            expected = "`ID<tab>source<tab>reference...`, with 没有错误 for a correct sentence"
            raise corpus.make_error(entry, f"no correction and no edits: expected {expected}")
        if note := next((text for text in entry.corrections if is_note(source, text)), None):
            problem = f"{note[:20]!r} is a note, not a correction: write 没有错误 or 无法标注"
            raise corpus.make_error(entry, f"{problem}, or remove it")
    return corpus


def read_id_list(only: PathLike | Iterable[object] | None) -> list[str] | None:
    """The ids that `--only` names, for `Corpus.select`.

    Args:
        only: Ids; a string of ids and ranges with commas between them; or a file whose lines
            each start with an id, such as an input or a truth file.
    """
    if not isinstance(only, str | os.PathLike):
        return None if only is None else list(map(str, only))
    if isinstance(only, str) and not os.path.exists(only):
        return [item.strip() for item in only.split(",") if item.strip()]
    cells = (re.split("[,;\t]", line)[0].strip(' "') for line in files.read_lines(only))
    ids = [prefix[1] if (prefix := ID_PREFIX.match(cell)) else cell for cell in cells if cell]
    return ids[1:] if ids and ids[0].lower() == "id" else ids


def make_run_names(paths: Sequence[PathLike]) -> list[str]:
    """Name each run by its file's stem, or by its whole path where two stems are equal."""
    for path, count in Counter(map(str, paths)).items():
        if count > 1:
            raise InputError(f"the run {path} is given {count} times")
    stems = Counter(Path(path).stem for path in paths)
    return [Path(path).stem if stems[Path(path).stem] == 1 else str(path) for path in paths]
