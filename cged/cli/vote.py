"""Commands that combine runs: vote, tune and preset."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from cged.cli import options
from cged.cli.score import OnlyIds
from cged.errors import InputError
from cged.formats.documents import InputOptions
from cged.formats.output_files import check_output_path, choose_format, write_output

if TYPE_CHECKING:
    from cged.voting.tuning import TuningResult
    from ensemble.runs import Run

_SETTINGS_SUFFIXES = {"toml": (".toml",)}


@options.add_input_options
def vote(
    settings: Annotated[str, typer.Argument(metavar="FILE", help="Settings, or a preset's name.")],
    runs: options.Runs,
    output: options.Output = None,
    output_format: options.Format = None,
    source: options.OptionalInput = None,
    only: OnlyIds = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="RUN", help="Leave out this run. Repeatable.")
    ] = None,
    never_flag: options.NeverFlag = None,
    replacements: options.Replacements = None,
    disable: options.Disable = None,
    suggestions: options.Suggestions = False,
    spans: options.Spans = None,
    punctuation: options.Punctuation = True,
    min_confidence: options.MinConfidence = 0.0,
    language: options.Language = "en",
    force: options.Force = False,
    *,
    input_options: InputOptions,
) -> None:
    """Combine runs into one submission by a weighted vote.

    \b
    Example: cged vote vote.toml position.jsonl correction.jsonl -o submission.txt
    """
    from cged.formats.inputs import read_document
    from cged.outputs import writers
    from cged.outputs.targets import check_output
    from cged.voting.api import vote_on_files
    from cged.voting.options import DecisionOptions, update_options

    output_format = writers.choose_format(output_format, output)
    decision_options = update_options(
        DecisionOptions(),
        spans=options.choose_span_style(spans, output),
        punctuation=punctuation,
        min_confidence=min_confidence,
        suggestions=suggestions or writers.FORMATS[output_format].needs_suggestions,
        disable=disable or (),
        never_flag=never_flag or (),
        replacements=replacements or (),
    )
    document = None if source is None else read_document(source, input_options)
    inputs = [settings, source, only, never_flag, replacements, *runs]
    check_output(output_format, output, document, inputs, force=force)
    units, use = document.units if document else None, writers.FORMATS[output_format].use
    predictions, voting_runs = vote_on_files(
        settings, runs, units, only, without or (), use, decision_options, language
    )
    model = "+".join(run.model for run in voting_runs if run.model) or None
    # A subset cannot be written back into its document.
    writers.write_predictions(
        predictions,
        output_format,
        output,
        None if only else document,
        language=language,
        show_suggestions=suggestions,
        model=model,
    )


def _format_summary(
    result: TuningResult, runs: Sequence[Run], objective: str, fold_count: int
) -> list[str]:
    from cged.scoring.tables import format_text_table

    scores = {
        "tuned": result.measures[objective],
        f"cross-validated ({fold_count} folds)": result.cross_validated,
        "on the test set": result.test_score,
    }
    fields = ["fix_weight"] if objective == "f05" else ["weight", "gate_weight"]
    run_weights = result.settings.get_run_weights(runs)  # with their groups' weights
    rows: list[list[object]] = [["run", *(field.replace("_", " ") for field in fields)]]
    rows[0] += ["adds", "95% interval"] if result.contributions else []
    for name, weights in zip(result.settings.runs, run_weights, strict=True):
        rows.append([name, *(float(getattr(weights, field)) for field in fields)])
        if added := result.contributions.get(name):
            rows[-1] += [added.gain, f"{added.low:+.4f} to {added.high:+.4f}"]
    return [
        ", ".join(f"{name} {value:.4f}" for name, value in result.measures.items()),
        f"{objective}: "
        + ", ".join(f"{v:.4f} {name}" for name, v in scores.items() if v is not None),
        *format_text_table(rows),
    ]


@options.add_input_options
def tune(
    gold: options.Gold,
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="RUN...", help="Run files, submissions or models.")
    ] = None,
    output: options.Output = None,
    objective: Annotated[
        str, typer.Option(help="com, f05, recall, or a level: position, correction_top1 and so on.")
    ] = "com",
    max_fpr: Annotated[float, typer.Option(min=0, max=1, help="The highest FPR allowed.")] = 1.0,
    folds: Annotated[
        int, typer.Option(min=0, max=100, help="Folds of the cross-validation; 0 is none.")
    ] = 4,
    test: Annotated[
        str | None, typer.Option(metavar="GOLD", help="Also score on this held-out gold.")
    ] = None,
    test_run: Annotated[
        list[str] | None,
        typer.Option(metavar="RUN", help="Each RUN's file for --test, in order, if another."),
    ] = None,
    only: OnlyIds = None,
    start: Annotated[
        str | None, typer.Option(metavar="NAME", help="A preset or settings file to improve on.")
    ] = None,
    replace: options.Replace = None,
    grid: Annotated[
        bool, typer.Option("--grid", help="Use the grid search of Liang et al. (2020).")
    ] = False,
    nbest: Annotated[int, typer.Option(min=0, help="Let this many rewrites vote; 0 is all.")] = 0,
    source: options.OptionalInput = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    force: options.Force = False,
    *,
    input_options: InputOptions,
) -> None:
    """Find the vote's weights and thresholds.

    \b
    Example: cged tune position.jsonl correction.jsonl --gold truth.txt -o vote.toml
    """
    from cged.config.vote_settings import format_settings
    from cged.parallel_text.readers import make_run_names
    from cged.voting import tuning
    from cged.voting.api import load_development_set
    from cged.voting.presets import list_models, load_settings, make_models_relative, replace_models

    runs, test_run = runs or [], test_run or []
    check_output_path(output, [gold, test, source, only, start, *runs, *test_run], force=force)
    choose_format(None, output, _SETTINGS_SUFFIXES)
    if folds == 1:
        raise InputError("--folds must be 0, or at least 2")
    if runs and replace:
        raise InputError("--replace changes a model of --start, so it cannot go with RUN arguments")
    if not (runs or start or replace):
        raise InputError("give the runs to combine, or a preset with --start")
    references, settings = dict(zip(make_run_names(runs), runs, strict=True)), None
    if start or replace:
        settings = replace_models(load_settings(start or "default"), replace or ())
        references = references or list_models(settings, with_unused=True)
    if test_run and not (test and len(test_run) == len(references)):
        raise InputError(
            f"--test-run needs --test, and a file for each of the {len(references)} runs"
        )
    load = partial(
        load_development_set, input_options=input_options, device=device, threads=threads
    )
    development, test_set = load(gold, references, source, only=only), None
    if test:
        test_references = dict(zip(references, test_run, strict=True)) if test_run else references
        test_set = load(test, test_references, None if test_run else source)
    result = tuning.tune(
        development.runs,
        development.gold,
        objective,
        max_fpr,
        grid,
        nbest,
        fold_count=folds,
        test=test_set,
        start=settings,
    )
    tuned = make_models_relative(result.settings, output) if output else result.settings
    write_output(output, format_settings(tuned))
    typer.echo(
        "\n".join(_format_summary(result, development.runs, objective, folds)), err=output is None
    )


def preset(
    name: Annotated[
        str | None, typer.Argument(help="The preset to print. None: list them.")
    ] = None,
    output: options.Output = None,
    force: options.Force = False,
) -> None:
    """Print a bundled vote's settings, to edit or to cite.

    \b
    Example: cged preset default -o mine.toml
    """
    from cged.config.vote_settings import format_settings
    from cged.voting.presets import list_presets, load_settings

    check_output_path(output, [name], force=force)
    choose_format(None, output, _SETTINGS_SUFFIXES)
    write_output(output, format_settings(load_settings(name)) if name else list_presets())
