"""The table of output formats. Each imports its own modules, so that start-up stays quick."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from annotate.edits import Edit, M, R, S, W
from cged.errors import InputError, abbreviate_list, log
from cged.formats import output_files
from cged.formats.directories import qualify_id
from cged.formats.documents import DOCUMENT_SUFFIXES, Document
from cged.formats.files import PathLike, get_suffix, is_stdout
from cged.formats.output_files import escape_formula, is_directory, write_output
from cged.formats.submission import UPLOAD_MEMBER, format_submission_lines
from cged.outputs.targets import list_targets
from cged.text.checkability import describe_unchecked_reason
from cged.text.prose import compute_replacements, locate_replacements
from cged.text.structure import Replacement, apply_replacements
from cged.text.units import TextUnit
from ensemble.runs import Prediction, Use


@dataclass
class Results:
    """Predictions, and what a format may need to know about where they came from."""

    predictions: Iterable[Prediction]
    document: Document | None = None
    suffix: str = ""  # of the output
    language: str = "en"  # of reasons
    is_annotation: bool = False  # the edits are someone's corrections, which may change markup
    show_suggestions: bool = False  # on a page, which holds them either way
    group: str | None = None  # these two are written on each line of a run file
    model: str | None = None

    def iterate_pairs(self) -> Iterator[tuple[TextUnit, Prediction]]:
        units = {unit.id: unit for unit in self.document.units} if self.document else {}
        for prediction in self.predictions:
            if prediction.text is None:
                raise InputError("this format needs the units' text: pass --input")
            yield units.get(prediction.id) or TextUnit(prediction.id, prediction.text), prediction

    def list_replacements(self, unit: TextUnit, prediction: Prediction) -> list[Replacement]:
        if not self.is_annotation or (self.suffix == ".docx" and unit.passages is not None):
            return compute_replacements(unit.text, prediction.fix, unit.passages)
        from rapidfuzz.distance import Levenshtein

        text = prediction.rewrites[0].text if prediction.rewrites else unit.text
        steps = (step for step in Levenshtein.opcodes(unit.text, text) if step.tag != "equal")
        return [(s.src_start, s.src_end, text[s.dest_start : s.dest_end]) for s in steps]

    def iterate_corrected(self) -> Iterator[tuple[TextUnit, str]]:
        for unit, prediction in self.iterate_pairs():
            yield unit, apply_replacements(unit.text, self.list_replacements(unit, prediction))


def _format_submission(results: Results) -> Iterable[str] | bytes:
    lines = (line for p in results.predictions for line in format_submission_lines(p.id, p.edits))
    if results.suffix != ".zip":
        return lines
    from cged.formats.archives import write_archive

    return write_archive({UPLOAD_MEMBER: "".join(line + "\n" for line in lines).encode()})


def _format_run(results: Results) -> Iterator[str]:
    from cged.formats.run_file import format_run_line

    for prediction in results.predictions:
        yield format_run_line(prediction, group=results.group, model=results.model)


def _format_text(results: Results) -> Iterator[str]:
    from cged.outputs.terminal import format_terminal_lines

    for unit, prediction in results.iterate_pairs():
        yield from format_terminal_lines(unit, prediction, results.language)


def _join_lines(text: str) -> str:
    return text.replace("\r", "").replace("\n", "")


def _format_sentences(results: Results) -> Iterable[str]:
    return (_join_lines(text) for _, text in results.iterate_corrected())


def _format_pairs(results: Results) -> Iterator[str]:
    for unit, text in results.iterate_corrected():
        cells = (_join_lines(cell).replace("\t", " ") for cell in (unit.id, unit.text, text))
        yield "\t".join(map(escape_formula, cells))


def _format_corrected(results: Results) -> Iterable[str] | bytes:
    document = results.document
    if document is None or (document.layout == "docx" and results.suffix != ".docx"):
        return (text for _, text in results.iterate_corrected())
    pairs = results.iterate_pairs()
    return document.apply_changes({u.id: results.list_replacements(u, p) for u, p in pairs})


def _format_m2(results: Results, by_word: bool) -> Iterator[str]:
    from cged.formats.m2 import format_m2_block

    for number, (unit, prediction) in enumerate(results.iterate_pairs(), 1):
        fix = prediction.fix
        if not results.is_annotation:  # as they change the text as given, line wraps included
            located = locate_replacements(unit.text, fix, unit.passages)
            fix = [
                _make_edit(edit, *located[edit]) if edit in located else edit
                for edit in fix
                if edit in located or edit.replacement is None
            ]
        unit_id = None if prediction.id == str(number) else prediction.id
        yield from format_m2_block(unit.text, fix, by_word, unit_id)


def _make_edit(edit: Edit, start: int, end: int, new_text: str) -> Edit:
    if (start, end, new_text) == (*edit.bounds, edit.replacement):
        return edit
    error_type = M if start == end else R if not new_text else W if edit.type is W else S
    return Edit(start + 1, max(end, start + 1), error_type, (new_text,) if new_text else ())


def _format_page(results: Results) -> Iterable[str]:
    from cged.pages.classroom import render_marked_page

    is_table = results.document is not None and results.document.layout in ("table", "xlsx")
    flags = {"is_table": is_table, "is_annotation": results.is_annotation}
    flags["show_suggestions"] = results.show_suggestions
    return [render_marked_page(results.iterate_pairs(), results.language, **flags)]


def _format_word(results: Results) -> bytes:
    from cged.outputs.tracked_changes import create_marked_word_file, mark_word_file

    document = results.document
    if document is None or document.layout != "docx":
        return create_marked_word_file(results.iterate_pairs(), results.language)
    return mark_word_file(document.source, results.predictions, results.language, document.source)


class OutputFormat(NamedTuple):
    format_results: Callable[[Results], Iterable[str] | bytes]  # lines, or a file's content
    suffixes: tuple[str, ...] = ()  # the first format with an output's suffix is its default
    use: Use = "marks"  # what it needs of the vote
    is_streamable: bool = True  # it can be written as the input arrives
    needs_suggestions: bool = False  # it always holds them, and its reader can show or hide them


FORMATS = {
    "cged": OutputFormat(_format_submission, (".zip",), "submission"),
    "jsonl": OutputFormat(_format_run, (".jsonl",)),
    "text": OutputFormat(_format_text),
    "docx": OutputFormat(_format_word, (".docx",), is_streamable=False),
    "corrected": OutputFormat(_format_corrected, (*DOCUMENT_SUFFIXES, ".xml"), "fix"),
    "sentences": OutputFormat(_format_sentences, (), "fix"),
    "pairs": OutputFormat(_format_pairs, (".tsv",), "fix"),
    "m2": OutputFormat(partial(_format_m2, by_word=False), (".m2",)),
    "m2-word": OutputFormat(partial(_format_m2, by_word=True), (".m2",)),
    "html": OutputFormat(
        _format_page, (".html", ".htm"), is_streamable=False, needs_suggestions=True
    ),
}


def choose_format(requested: str | None, output: PathLike | None) -> str:
    """The `requested` format, or that of the suffix of `output`: a key of `FORMATS`."""
    if requested is None and is_stdout(output) and sys.stdout.isatty():
        return "text"
    if is_directory(output) and requested not in ("corrected", "docx"):
        raise InputError(f"{output} is a directory: name a file, or use --format corrected or docx")
    suffixes = {name: output_format.suffixes for name, output_format in FORMATS.items()}
    return output_files.choose_format(requested, None if is_directory(output) else output, suffixes)


def write_predictions(
    predictions: Iterable[Prediction],
    output_format: str,
    output: PathLike | None,
    document: Document | None = None,
    **settings: Any,
) -> None:
    """Write `predictions` on the input `document` to `output`, which `check_output` has passed.

    `output_format` is a key of `FORMATS`, and `settings` are further fields of `Results`.
    """
    unchecked_ids: dict[str, list[str]] = defaultdict(list)

    def track_unchecked() -> Iterator[Prediction]:
        for prediction in predictions:
            if prediction.unchecked_reason:
                unchecked_ids[prediction.unchecked_reason].append(prediction.id)
            yield prediction

    format_results = FORMATS[output_format].format_results
    results = Results(track_unchecked(), document, get_suffix(output), **settings)
    if document and (targets := list_targets(output_format, output, document)):
        by_id = {prediction.id: prediction for prediction in results.predictions}
        for name, path in targets.items():
            part = document.parts.get(name, document)
            ids = {u.id: qualify_id(name, u.id) if document.parts else u.id for u in part.units}
            renamed = [by_id[full_id]._replace(id=unit_id) for unit_id, full_id in ids.items()]
            subset = replace(results, predictions=renamed, document=part, suffix=get_suffix(path))
            write_output(path, format_results(subset))
    else:
        write_output(output, format_results(results))
    for reason, unit_ids in unchecked_ids.items():
        description = describe_unchecked_reason(reason).rstrip(".")
        log.warning("%s (ids: %s)", description, abbreviate_list(unit_ids))
