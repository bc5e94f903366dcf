"""The commands `assess` and `progress`."""

from pathlib import Path
from typing import Annotated

import typer

from cged.cli import options
from cged.errors import log
from cged.formats.documents import InputOptions
from cged.formats.output_files import check_output_path, choose_format, write_output


def assess(
    source: Annotated[str, typer.Argument(metavar="FILE", help="Exercises, as JSON Lines.")],
    output: options.Output = None,
    method: Annotated[str, typer.Option(help="tagger, masked or masked-jointly.")] = "tagger",
    model: Annotated[str | None, typer.Option(help="A position tagger's directory.")] = None,
    samples: Annotated[
        int, typer.Option(min=0, max=200, help="Monte Carlo dropout passes, such as 20.")
    ] = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    encoding: options.Encoding = None,
    force: options.Force = False,
) -> None:
    """Judge fill-in answers that differ from the key.

    \b
    Example: cged assess examples/exercises.jsonl
    """
    from cged.assessment.assess import assess as assess_exercises
    from cged.assessment.exercises import read_exercises
    from cged.formats.jsonl import format_json_line

    choose_format(None, output, {"jsonl": (".jsonl", ".json")})
    check_output_path(output, [source], force=force)
    exercises = read_exercises(source, encoding)
    judged = assess_exercises(exercises, method, model, samples, device=device, threads=threads)
    results = zip(exercises, judged, strict=True)
    records = ({"id": e.id, "verdicts": [v.to_dict() for v in verdicts]} for e, verdicts in results)
    write_output(output, map(format_json_line, records))


@options.add_input_options
def progress(
    essays: Annotated[list[str], typer.Argument(metavar="ESSAYS...", help="Essays with ids.")],
    train: Annotated[Path, typer.Option(help="Pairs of ids to learn from, the earlier first.")],
    pairs: Annotated[Path, typer.Option(help="Pairs of ids to put in order.")],
    output: options.Output = None,
    features: Annotated[
        Path | None, typer.Option(help="A CSV of further measures, a row for each essay.")
    ] = None,
    error_rates: Annotated[
        bool, typer.Option("--error-rates", help="Add diagnosed error rates (Chinese).")
    ] = False,
    force: options.Force = False,
    *,
    input_options: InputOptions,
) -> None:
    """Say which of two essays by one learner came first.

    \b
    Example: cged progress essays.xml --train ordered.tsv --pairs unordered.tsv
    """
    from cged.assessment.essay_files import EssayCollection, read_features
    from cged.assessment.progress import order_essays

    choose_format(None, output, {"tsv": (".tsv",)})
    check_output_path(output, [train, pairs, features, *essays], force=force)
    collection = EssayCollection(essays, input_options)
    train_pairs, test_pairs = collection.read_pairs(train), collection.read_pairs(pairs)
    extra = read_features(features) if features else None
    ordering = order_essays(collection.texts, train_pairs, test_pairs, extra, error_rates)
    write_output(output, (f"{collection.ids[a]}\t{collection.ids[b]}" for a, b in ordering.pairs))
    strongest = (f"{name} {weight:+.2f}" for name, weight in ordering.features)
    log.info("features that matter most (+ is more in later essays): %s", "; ".join(strongest))
