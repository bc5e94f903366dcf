"""Commands that evaluate runs: score, compare, report and validate."""

import gc
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cged.cli import options
from cged.errors import InputError, escape_control_characters
from cged.formats.documents import InputOptions
from cged.formats.files import is_stdout
from cged.formats.output_files import check_output_path, choose_format, write_output

if TYPE_CHECKING:
    from cged.scoring.api import EvaluatedRun

_TABLE_FORMATS = {
    "text": (),
    "csv": (".csv",),
    "markdown": (".md", ".markdown"),
    "latex": (".tex",),
    "json": (".json",),
}

Rules = Annotated[
    str | None,
    typer.Option(help="2014, 2015, 2016 or 2018 (and later). By default, what suits the gold."),
]
Metric = Annotated[
    str,
    typer.Option(
        help="cged (the shared task's measures), f05 (ChERRANT's F0.5 by character), "
        "m2 (MaxMatch by word), gleu, or csc (SIGHAN's sentence-level scores)."
    ),
]
OnlyIds = Annotated[
    str | None,
    typer.Option(
        "--only",
        metavar="IDS",
        help="Only these units: a file whose lines start with ids, or a list such as 3,7,10-20.",
    ),
]
TableFormat = Annotated[
    str | None,
    typer.Option(
        "--format", help="text, csv, markdown, latex or json. By default, by the suffix of -o."
    ),
]


def _evaluate(paths: Sequence[str], gold: str, **settings: Any) -> dict[str, EvaluatedRun]:
    gc.disable()  # a million small tuples and no cycles: collection would double the time
    try:
        from cged.parallel_text.readers import make_run_names
        from cged.scoring.api import evaluate_runs

        names = make_run_names(paths)
        return dict(zip(names, evaluate_runs(paths, gold, **settings), strict=True))
    finally:
        gc.freeze()
        gc.enable()


def _choose_table_format(output: Path | None, *requested: str | None) -> str:
    formats = list(dict.fromkeys(filter(None, requested)))
    if len(formats) > 1:
        raise InputError(f"choose one format, not {' and '.join(formats)}")
    return choose_format(next(iter(formats), None), output, _TABLE_FORMATS)


def _find_ids_without_text(run: EvaluatedRun) -> list[str]:
    return [unit_id for unit_id in run.evaluation.gold if unit_id not in run.evaluation.texts]


def _require_texts(run: EvaluatedRun) -> None:
    if ids := _find_ids_without_text(run):
        problem = f"the text of {len(ids)} of the gold's units is unknown, such as {ids[0]}"
        raise InputError(f"{problem}: give an --input that holds them")


@options.add_input_options
def score(
    files: Annotated[list[str], typer.Argument(metavar="RUN... GOLD")],
    metric: Metric = "cged",
    table_format: TableFormat = None,
    as_json: options.AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="The same as --format csv.")] = False,
    intervals: Annotated[bool, typer.Option("--intervals", help="Add 95% intervals.")] = False,
    resamples: Annotated[int, typer.Option(metavar="N", help="Resamples for intervals.")] = 1000,
    by_kind: Annotated[
        bool,
        typer.Option(
            "--by-kind",
            help="Add results by kind of error, such as measure-word. The default with --input, "
            "and on a terminal if the files hold the text.",
        ),
    ] = False,
    by_length: Annotated[
        bool, typer.Option("--by-length", help="Add results by the length of the source.")
    ] = False,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write a row for each hit, false alarm and miss."),
    ] = None,
    only: OnlyIds = None,
    source: options.OptionalInput = None,
    rules: Rules = None,
    output: options.Output = None,
    force: options.Force = False,
    *,
    input_options: InputOptions,
) -> None:
    """Score runs by the shared task's measures, F0.5, MaxMatch, GLEU or SIGHAN's measures.

    \b
    Example: cged score submission.txt truth.txt
    Example: cged score corrected.txt gold.m2 --metric m2 -o table.tex
    """
    from cged.scoring import results
    from cged.scoring.bootstrap import compute_intervals
    from cged.scoring.tables import format_table

    if len(files) < 2:
        raise InputError("give at least one RUN and then GOLD")
    flags = "json" if as_json else None, "csv" if as_csv else None
    table_format = _choose_table_format(output, table_format, *flags)
    if table_format == "csv" and by_kind and by_length:
        raise InputError("CSV holds one table: choose --by-kind or --by-length")
    check_output_path(output, [source, only, *files], force=force)
    if export:
        choose_format(None, export, {"csv": (".csv",)})
        if export.resolve() == (output or Path("-")).resolve():
            raise InputError(f"--export and --output both name {export}")
        check_output_path(export, [source, only, *files], force=force)
    settings = {"metric": metric, "rules": rules, "only": only, "source": source}
    runs = _evaluate(files[:-1], files[-1], options=input_options, **settings)
    first = next(iter(runs.values()))
    if by_kind or by_length or export:
        _require_texts(first)
    is_interactive = is_stdout(output) and sys.stdout.isatty()
    if (source or is_interactive) and table_format in ("text", "json"):
        by_kind |= metric not in ("gleu", "csc") and not _find_ids_without_text(first)
    if by_kind or export:
        from cged.explanations import classify_edits
    run_results = [
        results.RunResult(
            name,
            evaluation,
            compute_intervals(evaluation, resamples) if intervals else None,
            results.score_by_kind(evaluation, classify_edits) if by_kind else None,
            results.score_by_length(evaluation) if by_length else None,
        )
        for name, (_, evaluation) in runs.items()
    ]
    if export:
        table = results.build_outcome_table(run_results, classify_edits)
        text = "".join(f"{line}\n" for line in format_table(table, "csv"))
        write_output(export, text.encode("utf-8-sig"))  # Excel needs the mark to read UTF-8
    write_output(output, results.format_scores(run_results, table_format, resamples * intervals))


@options.add_input_options
def compare(
    paths: Annotated[list[str], typer.Argument(metavar="RUN_A RUN_B...")],
    gold: options.Gold,
    metric: Metric = "cged",
    table_format: TableFormat = None,
    as_json: options.AsJson = False,
    resamples: Annotated[
        int | None,
        typer.Option(metavar="N", help="Bootstrap resamples. By default 1,000, or 100 a test."),
    ] = None,
    only: OnlyIds = None,
    source: options.OptionalInput = None,
    rules: Rules = None,
    output: options.Output = None,
    force: options.Force = False,
    *,
    input_options: InputOptions,
) -> None:
    """Test whether the first run differs significantly from each of the others.

    \b
    Example: cged compare new.txt old.txt --gold truth.txt
    """
    from cged.scoring.results import RunResult, format_comparison

    if len(paths) < 2:
        raise InputError("give at least two runs")
    table_format = _choose_table_format(output, table_format, "json" if as_json else None)
    check_output_path(output, [gold, source, only, *paths], force=force)
    unique_paths = list(dict.fromkeys(paths))  # a run may be compared with itself
    settings = {"metric": metric, "rules": rules, "only": only, "source": source}
    runs = _evaluate(unique_paths, gold, options=input_options, **settings)
    runs_by_path = dict(zip(unique_paths, runs.values(), strict=True))
    results = [RunResult(path, runs_by_path[path].evaluation) for path in paths]
    write_output(output, format_comparison(results, table_format, resamples))


@options.add_input_options
def report(
    paths: options.Runs,
    gold: options.Gold,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            parser=options.parse_output_path,
            metavar="FILE",
            help="The HTML to write.",
        ),
    ],
    source: options.OptionalInput = None,
    metric: Annotated[str, typer.Option(help="cged, f05 or m2, as for score.")] = "cged",
    only: OnlyIds = None,
    rules: Rules = None,
    language: options.Language = "en",
    force: options.Force = False,
    *,
    input_options: InputOptions,
) -> None:
    """Write one HTML file that shows the errors of runs.

    \b
    Example: cged report run.jsonl --gold truth.txt --input test.txt -o report.html
    """
    from cged.pages.report import render_report_page
    from cged.text.units import TextUnit
    from ensemble.runs import Run

    choose_format(None, output, {"html": (".html", ".htm")})
    check_output_path(output, [gold, source, only, *paths], force=force)
    settings = {"metric": metric, "rules": rules, "only": only, "source": source}
    evaluated = _evaluate(paths, gold, options=input_options, **settings)
    first = next(iter(evaluated.values()))
    first.evaluation.get_matches()  # refuses a metric without edits
    _require_texts(first)
    runs = [
        Run(name, {i: e.prediction for i, e in run.output.entries.items() if e.prediction})
        for name, run in evaluated.items()
    ]
    evaluations = [run.evaluation for run in evaluated.values()]
    units = [TextUnit(unit_id, text) for unit_id, text in first.evaluation.texts.items()]
    write_output(output, [render_report_page(runs, evaluations, units, language)])


@options.add_input_options
def validate(
    run: Annotated[str, typer.Argument()],
    source: options.Input,
    only: OnlyIds = None,
    *,
    input_options: InputOptions,
) -> None:
    """Check a submission before uploading it. Exits with 1 if anything is wrong.

    \b
    Example: cged validate track2_test.zip --input test.txt
    """
    from cged.formats.inputs import read_units
    from cged.parallel_text.corpus import Corpus
    from cged.parallel_text.readers import read_id_list
    from cged.scoring.validate import find_problems

    units = Corpus.from_units(read_units(source, input_options), source).select(read_id_list(only))
    problems = find_problems(run, units)
    message = "\n".join(problems) or f"{run} is valid: {len(units.entries)} units"
    typer.echo(escape_control_characters(message))
    if problems:
        raise typer.Exit(1)
