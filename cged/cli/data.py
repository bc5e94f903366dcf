"""Commands that make training data: data and synth."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from cged.cli import options
from cged.errors import InputError, log
from cged.formats.documents import InputOptions

OFFICIAL_DIRECTORY = Path("data/cged_datasets")
_NAMED_FILE = "[NAME=]FILE"
_REAL_TYPE_PERCENTAGES = {"R": 22, "M": 27, "S": 43, "W": 7}  # in the 2018 test set


def download(
    source: Annotated[
        str | None, typer.Argument(help="A git URL or a directory. By default, the organisers'.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o")] = OFFICIAL_DIRECTORY,
    list_sources: Annotated[
        bool, typer.Option("--list", help="Only list where each corpus is, and on what terms.")
    ] = False,
) -> None:
    """Fetch the official data. Its terms are non-commercial (CC BY-NC-ND 4.0).

    \b
    Example: cged data download
    """
    from cged.data.download import CORPUS_SOURCES, OFFICIAL_REPOSITORY_URL, download_official_data

    if list_sources:
        for name, description, origin, terms in CORPUS_SOURCES:
            typer.echo(f"{name}: {description}\n    GitHub {origin} ({terms})")
        return
    download_official_data(source or OFFICIAL_REPOSITORY_URL, output)
    log.info("the data is in %s; read its terms in README.md, then run `cged data prepare`", output)
    log.info("`cged data download --list` says where Lang-8 and the other corpora are")


def _group_by_name(arguments: list[str] | None, default_name: str) -> dict[str, list[Path]]:
    """`arguments` have the form FILE or NAME=FILE."""
    paths: dict[str, list[Path]] = {}
    for argument in arguments or ():
        match = None if Path(argument).exists() else re.fullmatch(r"([\w-]+)=(.+)", argument)
        name, path = match.groups() if match else (default_name, argument)
        paths.setdefault(name, []).append(Path(path))
    return paths


@options.add_input_options
def prepare(
    official: Annotated[
        Path | None, typer.Argument(help=f"The official data; by default {OFFICIAL_DIRECTORY}.")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("data/prepared"),
    essays: Annotated[
        list[Path] | None, typer.Option(help="TOCFL essays: a file or a directory.")
    ] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option(metavar=_NAMED_FILE, help="Sentences with their corrections, such as Lang-8."),
    ] = None,
    partial: Annotated[
        list[str] | None,
        typer.Option(
            metavar=_NAMED_FILE, help="Pairs that correct only some errors, such as typos."
        ),
    ] = None,
    clean: Annotated[
        list[str] | None, typer.Option(metavar=_NAMED_FILE, help="Correct sentences, one a line.")
    ] = None,
    hold_out: Annotated[
        list[Path] | None, typer.Option(help="More test text, whose near duplicates are dropped.")
    ] = None,
    fairseq: Annotated[
        bool, typer.Option("--fairseq", help="Also write files for fairseq-preprocess.")
    ] = False,
    threads: options.Threads = None,
    force: options.Force = False,
    *,
    input_options: InputOptions,
) -> None:
    """Make training corpora, free of development and test sentences.

    \b
    Example: cged data prepare data/cged_datasets --pairs lang8=data.train
    """
    from tabulate import tabulate

    from cged.data.prepare import COUNT_NAMES, CorpusPaths, prepare_corpora

    if official is None and (OFFICIAL_DIRECTORY.exists() or not pairs):
        official = OFFICIAL_DIRECTORY
    paths = CorpusPaths(
        official,
        [file for path in essays or () for file in sorted(path.glob("*.sgml*")) or [path]],
        _group_by_name(pairs, "pairs"),
        _group_by_name(partial, "partial"),
        _group_by_name(clean, "clean"),
        hold_out or (),
        input_options,
    )
    counts = prepare_corpora(paths, output, fairseq=fairseq, force=force, worker_count=threads)
    rows = [[f"{name}.jsonl", *(row[key] for key in COUNT_NAMES)] for name, row in counts.items()]
    typer.echo(tabulate(rows, ["", *COUNT_NAMES], "plain"))


def pack(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    threads: options.Threads = None,
) -> None:
    """Write FILE.packed, so that training starts at once. `data prepare` does this itself.

    \b
    Example: cged data pack data/prepared/synthetic.jsonl
    """
    from cged.data.corpora import pack_corpus
    from cged.data.packed import get_packed_path

    for path in files:
        pack_corpus(path, get_packed_path(path), worker_count=threads)
        log.info("wrote %s", get_packed_path(path))


@options.add_input_options
def check(
    files: Annotated[list[str], typer.Argument(metavar="FILE...")], *, input_options: InputOptions
) -> None:
    """Count units and error types, and find broken spans and overlap between files.

    Exits with 1 if a record is broken.

    \b
    Example: cged data check train.xml test.txt
    """
    from itertools import permutations

    from tabulate import tabulate

    from cged.data.check import summarize_file
    from cged.data.overlap import NearDuplicateIndex

    summaries = {path: summarize_file(path, input_options) for path in files}
    rows = [
        [path, s.units, s.erroneous, s.errors, *s.types.values(), s.repeat_count]
        for path, s in summaries.items()
    ]
    headings = ["", "units", "erroneous", "errors", *"RMSW", "repeats"]
    lines = [tabulate(rows, headings, "plain", missingval="-")]
    with_text = [path for path, summary in summaries.items() if summary.texts]
    for other, path in permutations(with_text, 2):
        known = NearDuplicateIndex(summaries[other].texts)
        copies = sum(text in known for text in summaries[path].texts)
        lines.append(f"{copies} units of {path} have a duplicate or near duplicate in {other}")
    problems = [problem for summary in summaries.values() for problem in summary.problems]
    typer.echo("\n".join(lines + problems))
    if problems:
        raise typer.Exit(1)


@options.add_input_options
def synth(
    source: Annotated[str, typer.Argument(metavar="CLEAN", help="Sentences, one a line.")],
    output: options.Output = None,
    scheme: Annotated[
        str | None,
        typer.Option(
            help="learner (default), rules, patterns, typos, punctuation, typing, random, model."
        ),
    ] = None,
    only_changed: Annotated[
        bool, typer.Option("--only-changed", help="Leave out sentences that got no error.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0)] = 1,
    word_rate: Annotated[
        float | None, typer.Option(min=0, max=1, help="random: mean ratio of words (0.08).")
    ] = None,
    character_rate: Annotated[
        float | None, typer.Option(min=0, max=1, help="random: of characters (0.015).")
    ] = None,
    thesaurus: Annotated[
        Path | None, typer.Option(help="random: near synonyms, a group a line.")
    ] = None,
    generator: Annotated[
        str | None, typer.Option(metavar="DIRECTORY", help="model: a trained error generator.")
    ] = None,
    shard: Annotated[str, typer.Option(help="i/n takes every n-th line from line i.")] = "1/1",
    workers: Annotated[int | None, typer.Option(min=1, help="By default, all cores.")] = None,
    device: options.Device = "auto",
    force: options.Force = False,
    *,
    input_options: InputOptions,
) -> None:
    """Put synthetic errors into clean sentences, with their exact edits.

    \b
    Example: cged synth news.txt -o data/prepared/synthetic.jsonl
    """
    from collections import Counter

    from annotate.segment import is_han
    from cged.data.corpora import stream_records
    from cged.formats.files import read_lines
    from cged.formats.jsonl import format_corpus_line
    from cged.formats.output_files import check_output_path, choose_format, write_output
    from cged.synth.schemes import SCHEMES, SynthesisConfig
    from cged.synth.stream import select_shard, synthesize_corpus

    choose_format(None, output, {"jsonl": (".jsonl",)})
    check_output_path(output, [source, thesaurus], force=force)
    match = re.fullmatch(r"(\d+)/(\d+)", shard)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard {shard}: expected i/n, with i from 1 to n")
    is_random = (word_rate, character_rate, thesaurus) != (None, None, None)
    scheme = scheme or ("model" if generator else "random" if is_random else "learner")
    if scheme not in SCHEMES:
        raise InputError(f"--scheme {scheme}: choose from {', '.join(SCHEMES)}")
    if is_random and scheme != "random":
        raise InputError("the rates and the thesaurus belong to --scheme random")
    if bool(generator) != (scheme == "model"):
        raise InputError("--scheme model and --generator DIRECTORY require each other")
    lines = read_lines(thesaurus) if thesaurus else ()
    config = SynthesisConfig(
        scheme,
        seed,
        only_changed,
        SynthesisConfig.word_rate if word_rate is None else word_rate,
        SynthesisConfig.character_rate if character_rate is None else character_rate,
        tuple(tuple(filter(is_han, re.split(r"[\s,，、;；]+", line))) for line in lines),
    )
    units = select_shard(
        stream_records(Path(source), options=input_options), int(match[1]), int(match[2])
    )
    if generator:
        from cged.models.model import load_model
        from cged.training.error_generator import generate_errors

        model = load_model(generator, device=device, threads=workers)
        units = generate_errors(model, units, config)
    else:
        units = synthesize_corpus(units, config, workers)
    type_counts: Counter[str] = Counter()

    def format_lines() -> Iterator[str]:
        for unit in units:
            type_counts.update(edit.type.value for edit in unit.edits or ())
            yield format_corpus_line(unit)

    write_output(output, format_lines())
    total = type_counts.total()
    ratios = ", ".join(
        f"{name} {type_counts[name] / max(total, 1):.0%} ({percentage}%)"
        for name, percentage in _REAL_TYPE_PERCENTAGES.items()
    )
    log.info("%d edits: %s; the 2018 test set's in brackets", total, ratios)
