"""Commands that train models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cged.cli import options
from cged.errors import log
from cged.extras import require_training
from cged.formats.documents import InputOptions

if TYPE_CHECKING:
    from cged.training.dry_run import TrainingEstimate

_Overrides = Annotated[
    list[str] | None, typer.Option("--set", help="key=value, such as stages.0.epochs=3.")
]


def _print_estimate(estimate: TrainingEstimate) -> None:
    from tabulate import tabulate

    typer.echo(
        tabulate(estimate.sources, ("stage", "source", "units", "tokens"), "plain", intfmt=",")
    )
    token_count = sum(source.token_count for source in estimate.sources)
    typer.echo(f"Tokens: {token_count:,} in {estimate.step_count:,} steps")
    typer.echo(f"Development units: {estimate.development_unit_count:,}")
    trained_count = estimate.trained_parameter_count
    typer.echo(f"Parameters: {estimate.parameter_count:,}, of which {trained_count:,} are trained")
    typer.echo(f"Memory: about {estimate.memory_bytes / 1e9:.1f} GB in fp32, besides PyTorch's own")


def train(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a name such as cpu/position.")],
    overrides: _Overrides = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only check the data, and estimate tokens and memory.")
    ] = False,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Train a model of any group. Run the same command again to resume.

    \b
    Example: cged train cpu/position --set output=models/mine
    """
    from cged.training.recipes import read_recipe

    settings = read_recipe(recipe, overrides or ())
    require_training("training")
    if dry_run:
        from cged.training.dry_run import estimate_training

        _print_estimate(estimate_training(settings, threads))
        return
    from cged.training import loop

    log.info("the model is in %s", loop.train(settings, device=device, threads=threads))


@options.add_input_options
def finetune(
    pairs: Annotated[str, typer.Argument(help="Sentences with their corrections.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="DIRECTORY", help="A new directory for the model."),
    ],
    start_from: Annotated[
        str | None, typer.Option(help="A position tagger to start from, instead of the default.")
    ] = None,
    overrides: _Overrides = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    *,
    input_options: InputOptions,
) -> None:
    """Fine-tune the default model on your own corrections.

    \b
    Example: cged finetune pairs.tsv -o mine; cged diagnose essay.txt --model mine
    """
    from cged.training import finetune as finetuning

    result = finetuning.finetune(
        pairs,
        output,
        start_from=start_from or finetuning.DEFAULT_START,
        overrides=overrides or (),
        device=device,
        threads=threads,
        input_options=input_options,
    )
    typer.echo(f"Trained on {result.trained_on} pairs; {result.held_out} more were held out.")
    typer.echo(f"{'':27}{'fixed':>8}{'overcorrected':>15}{'F0.5':>7}")
    for name, heading in (("own", "your held-out pairs"), ("everyday", "everyday errors")):
        for when, scores in (("before", result.before[name]), ("after", result.after[name])):
            figures = f"{scores.fixed:8.2f}{scores.overcorrected:15.2f}{scores.f05:7.2f}"
            typer.echo(f"{f'{heading}, {when}':27}{figures}")
    log.info("use it with: cged diagnose FILE --model %s", output)
