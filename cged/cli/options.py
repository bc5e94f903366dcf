"""Options that several commands share."""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cged.formats.documents import InputOptions


def parse_output_path(value: str) -> Path:
    """A Path drops its closing slash, so `-o new_directory/` is refused as it is parsed."""
    if str(value).endswith(("/", os.sep)):
        raise typer.BadParameter(f"{value} is a directory: name a file")
    return Path(value)


Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        parser=parse_output_path,
        metavar="FILE",
        help="Write here instead of standard output.",
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Replace a file that cged did not write.")]
Layout = Annotated[
    str | None,
    typer.Option(
        help="How the input is laid out, where cged cannot tell: text, lines, wrapped, markdown, "
        "ids, pairs, table, json, markup or m2."
    ),
]
TextColumn = Annotated[
    str | None, typer.Option(help="The column that holds the text: its heading, or its number.")
]
NameColumn = Annotated[str | None, typer.Option(help="The column that holds the writers' names.")]
Encoding = Annotated[
    str | None, typer.Option(help="The input's encoding, such as gbk, where cged cannot tell.")
]
Language = Annotated[Literal["en", "zh"], typer.Option(help="The language of explanations.")]
Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        help="cged (a submission), jsonl, text, corrected, sentences, pairs, m2, m2-word, "
        "html or docx. By default: text on a terminal, else by the output's suffix, else cged.",
    ),
]
Gold = Annotated[
    str, typer.Option(help="The truth: a truth file, markup, JSON Lines, M2 or corrected pairs.")
]
Input = Annotated[str, typer.Option("--input", help="The units that the run is about.")]
OptionalInput = Annotated[str | None, typer.Option("--input", help="The units' text.")]
Runs = Annotated[list[str], typer.Argument(metavar="RUN...", help="Run files or submissions.")]
Exact = Annotated[bool, typer.Option("--exact", help="Compute in fp32 with PyTorch. Much slower.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
NeverFlag = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Words never to respell, one a line.")
]
Replacements = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your own fixes, one wrong<tab>right a line.")
]
Disable = Annotated[
    list[str] | None, typer.Option(metavar="KIND", help="Leave out a kind of error. Repeatable.")
]
Suggestions = Annotated[
    bool, typer.Option("--suggestions", help="Also show what is too unlikely for a mark.")
]
Replace = Annotated[
    list[str] | None,
    typer.Option(metavar="MEMBER=DIRECTORY", help="Vote with this model in place of a member."),
]
Ensemble = Annotated[
    str | None,
    typer.Option(help="Settings from `cged tune`, or best, cautious, recall, nbest1 or nbest8."),
]
Fast = Annotated[bool, typer.Option("--fast", help="The quickest model alone.")]
Model = Annotated[
    str | None, typer.Option(metavar="DIRECTORY", help="One trained model, with its own settings.")
]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
Threads = Annotated[int | None, typer.Option(min=1, help="How many CPU threads to use.")]
Punctuation = Annotated[
    bool, typer.Option(help="Mark and correct punctuation. A submission never has it.")
]
MinConfidence = Annotated[
    float, typer.Option(min=0, max=1, metavar="P", help="Leave out marks that are less probable.")
]
Spans = Annotated[
    Literal["word", "char"] | None,
    typer.Option(help="word (to 2021) or char (2022). By default: char for a .zip, else word."),
]


def add_input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the parameter `input_options` of `command` by an option for each of its fields."""
    signature = inspect.signature(command)
    types = zip(InputOptions._fields, (Layout, TextColumn, NameColumn, Encoding), strict=True)
    parameters = [p for p in signature.parameters.values() if p.name != "input_options"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in types
    ]

    @functools.wraps(command)
    def run_command(**arguments: Any) -> None:
        input_options = InputOptions(*(arguments.pop(name) for name in InputOptions._fields))
        command(**arguments, input_options=input_options)

    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def choose_span_style(requested: str | None, output: object) -> str:
    """A .zip `output` is the upload of 2022, which counts spans by character."""
    return requested or ("char" if str(output).lower().endswith(".zip") else "word")


def track_progress[T](items: Iterable[T], total: int) -> Iterator[T]:
    """`items`, with a progress bar on a terminal if their `total` is large."""
    if total < 100 or not sys.stderr.isatty():
        return iter(items)
    from tqdm import tqdm

    tracked: Iterable[T] = tqdm(items, total=total, unit=" units", leave=False)
    return iter(tracked)
