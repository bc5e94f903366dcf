"""Commands that find errors: diagnose, predict and annotate."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from cged.cli import options
from cged.errors import InputError
from cged.formats.documents import Document, InputOptions, make_list_document
from cged.text.units import TextUnit, find_text_error

if TYPE_CHECKING:
    from ensemble.runs import Run


def _read_documents(
    sources: Sequence[str], texts: Sequence[str], input_options: InputOptions, can_stream: bool
) -> Iterable[Document]:
    """One document, or if `can_stream`, standard input in batches as it arrives."""
    if bool(sources) == bool(texts):
        raise InputError("give either an INPUT file or --text")
    if texts:
        if problem := next(filter(None, map(find_text_error, texts)), None):
            raise InputError(f"--text: {problem}")
        units = [TextUnit(str(n), text, line=n, numbered=True) for n, text in enumerate(texts, 1)]
        return [make_list_document("--text", units)]
    from cged.formats.directories import read_sources
    from cged.formats.stdin_stream import stream_documents

    if list(sources) != ["-"]:
        return [read_sources(sources, input_options)]
    return stream_documents(input_options) if can_stream else [read_sources("-", input_options)]


def _read_external_runs(paths: Sequence[str], document: Document) -> list[Run]:
    if not paths:
        return []
    from cged.voting.external_runs import read_external_run

    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise InputError("--with: the same file is given twice")
    return [read_external_run(path, document) for path in paths]


@options.add_input_options
def diagnose(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="INPUT...", help="Files, a directory, or -.")
    ] = None,
    text: Annotated[list[str] | None, typer.Option(help="A sentence, in place of INPUT.")] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", help="Write to this file, or each input to this directory."),
    ] = None,
    output_format: options.Format = None,
    force: options.Force = False,
    language: options.Language = "en",
    spans: options.Spans = None,
    punctuation: options.Punctuation = True,
    min_confidence: options.MinConfidence = 0.0,
    suggestions: options.Suggestions = False,
    disable: options.Disable = None,
    never_flag: options.NeverFlag = None,
    replacements: options.Replacements = None,
    external_paths: Annotated[
        list[str] | None,
        typer.Option(
            "--with", metavar="FILE", help="Let another system's run or corrected text vote too."
        ),
    ] = None,
    ensemble: options.Ensemble = None,
    replace: options.Replace = None,
    model: options.Model = None,
    fast: options.Fast = False,
    exact: options.Exact = False,
    device: options.Device = "auto",
    threads: options.Threads = None,
    *,
    input_options: InputOptions,
) -> None:
    """Find the errors in learner text.

    \b
    Example: cged diagnose --text "我对中国文化很感兴趣了。"
             cged diagnose test.txt -o track2_test.zip
             cged diagnose essay.docx -o marked.docx
             cged diagnose essays/ -o class.html
             cged diagnose essays/ --format corrected -o corrected/
    """
    from cged.formats.files import is_stdout
    from cged.outputs.targets import check_output
    from cged.outputs.writers import FORMATS, choose_format, write_predictions
    from cged.pipeline import load

    output_format, external_paths = choose_format(output_format, output), external_paths or []
    inputs = [*(sources or ()), *external_paths, ensemble, never_flag, replacements]
    # Another system's output pairs with the whole input.
    can_stream = FORMATS[output_format].is_streamable and is_stdout(output) and not external_paths
    diagnoser, diagnoser_name = None, model or ensemble or ("fast" if fast else "default")
    for document in _read_documents(sources or [], text or [], input_options, can_stream):
        check_output(output_format, output, document, inputs, force=force)
        external_runs = _read_external_runs(external_paths, document)
        diagnoser = diagnoser or load(
            ensemble,
            fast=fast,
            model=model,
            replace=replace or (),
            exact=exact,
            device=device,
            threads=threads,
            language=language,
            spans=options.choose_span_style(spans, output),
            punctuation=punctuation,
            min_confidence=min_confidence,
            suggestions=suggestions or FORMATS[output_format].needs_suggestions,
            disable=disable or (),
            never_flag=never_flag or (),
            replacements=replacements or (),
        )
        predictions = diagnoser.predict(document.units, FORMATS[output_format].use, external_runs)
        predictions = options.track_progress(predictions, len(document.units))
        write_predictions(
            predictions,
            output_format,
            output,
            document,
            language=language,
            show_suggestions=suggestions,
            model=diagnoser_name,
        )
        sys.stdout.flush()


@options.add_input_options
def predict(
    model: Annotated[str, typer.Argument(help="A model directory, or a bundled model's name.")],
    source: Annotated[str, typer.Argument(metavar="INPUT")],
    output: options.Output = None,
    force: options.Force = False,
    average_with: Annotated[
        list[str] | None, typer.Option(help="Average probabilities with this correction tagger.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", help="An inference setting, such as rounds=3 or beams=4."),
    ] = None,
    exact: options.Exact = False,
    device: options.Device = "auto",
    threads: options.Threads = None,
    *,
    input_options: InputOptions,
) -> None:
    """Write one model's run file, for voting, tuning and scoring.

    \b
    Example: cged predict position test.txt -o position.jsonl
    """
    from cged.formats.inputs import read_document
    from cged.formats.output_files import choose_format
    from cged.models.model import load_model
    from cged.outputs.model_run import write_run
    from cged.outputs.targets import check_output

    try:
        inference = {key: float(value) for key, value in (s.split("=") for s in settings or ())}
    except ValueError:
        raise InputError("--set takes name=number") from None
    output_format = choose_format(None, output, {"jsonl": (".jsonl",), "cged": (".zip",)})
    document = read_document(source, input_options)
    check_output(output_format, output, document, [source], force=force)
    write_run(
        lambda: load_model(
            model, exact, average_with or (), inference, device=device, threads=threads
        ),
        document.units,
        output_format,
        output,
    )


@options.add_input_options
def annotate(
    source: Annotated[str, typer.Argument(help="The learner's text, or source<tab>corrected.")],
    corrected: Annotated[
        str | None, typer.Argument(help="The corrected text, or fairseq's output.")
    ] = None,
    spans: options.Spans = None,
    output: options.Output = None,
    output_format: options.Format = None,
    force: options.Force = False,
    language: options.Language = "en",
    *,
    input_options: InputOptions,
) -> None:
    """Turn corrected sentences into edits.

    \b
    Example: cged annotate test.txt corrected.txt -o submission.txt
    """
    from cged.outputs.targets import check_output
    from cged.outputs.writers import FORMATS, choose_format, write_predictions
    from cged.parallel_text.rewrites import annotate_files
    from cged.voting.explaining import add_explanations

    output_format = choose_format(output_format, output)
    span_style = options.choose_span_style(spans, output)
    document, predictions = annotate_files(source, corrected, span_style, input_options)
    check_output(output_format, output, document, [source, corrected], force=force)
    if FORMATS[output_format].use == "marks" and not output_format.startswith("m2"):
        predictions = (add_explanations(prediction, language) for prediction in predictions)
    write_predictions(
        predictions, output_format, output, document, language=language, is_annotation=True
    )
