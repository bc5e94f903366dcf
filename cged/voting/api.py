"""`cged.vote`, and the steps that it shares with the commands `vote` and `tune`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack, get_args

from cged.errors import InputError, check_choice
from cged.formats.documents import InputOptions
from cged.formats.files import PathLike
from cged.formats.inputs import read_units
from cged.parallel_text.alignment import align_to_units
from cged.parallel_text.corpus import Corpus
from cged.parallel_text.readers import (
    make_run_names,
    read_id_list,
    read_references,
    read_system_output,
)
from cged.text.units import TextUnit
from cged.voting.diagnosis import Diagnosis
from cged.voting.explaining import add_explanations
from cged.voting.gold import DevelopmentSet, Gold
from cged.voting.options import DecisionKeywords, DecisionOptions, update_options
from cged.voting.presets import load_settings, remove_runs
from cged.voting.run_loading import load_runs
from cged.voting.selection import select_edits
from ensemble.runs import Prediction, Run, Use

Ids = PathLike | Iterable[object] | None


def vote_on_files(
    settings_name: PathLike,
    paths: Sequence[PathLike],
    units: Sequence[TextUnit] | None,
    only: Ids,
    without: Sequence[PathLike],
    use: Use,
    options: DecisionOptions,
    language: str,
) -> tuple[list[Prediction], list[Run]]:
    """The predictions of a vote, and the runs that voted. The parameters are those of `vote`."""
    if not paths:
        raise InputError("a vote needs at least one run")
    settings, names = load_settings(settings_name), make_run_names(paths)
    corpus = None if units is None else Corpus.from_units(units)
    if only is not None:
        corpus = (corpus or read_system_output(paths[0])).select(read_id_list(only))
    runs = load_runs(dict(zip(names, paths, strict=True)), corpus)
    # A run to leave out is named by its path or its name, and need not be among `paths`.
    name_by_path = dict(zip(map(Path, paths), names, strict=True))
    removed = {name_by_path.get(Path(name), str(name)) for name in without}
    if settings.runs:
        members = dict(zip(names, settings.match_runs(runs), strict=True))
        settings = remove_runs(settings, filter(None, (members.get(n, n) for n in removed)))
    elif unknown := removed.difference(names):
        raise InputError(f"cannot leave out {min(unknown)}: the runs are {', '.join(names)}")
    if not (runs := [run for run in runs if run.name not in removed]):
        raise InputError("no run is left to vote")
    document_ids = {unit.id: unit.document for unit in units or ()}
    predictions = select_edits(runs, settings, use, options, (), document_ids)
    if use == "marks":
        predictions = [add_explanations(prediction, language) for prediction in predictions]
    return predictions, runs


def vote(
    settings: PathLike,
    runs: Sequence[PathLike],
    *,
    source: PathLike | None = None,
    only: Ids = None,
    without: PathLike | Sequence[PathLike] = (),
    use: Use = "submission",
    language: str = "en",
    **keywords: Unpack[DecisionKeywords],
) -> dict[str, Diagnosis]:
    """Combine `runs` by a weighted vote, and return a diagnosis for each unit id.

    Args:
        settings: A preset's name, or a settings file.
        runs: Run files, submissions, files of corrected text, or models.
        source: The file with the units' text, where `runs` do not hold it.
        only: The ids to vote on, or a file of them.
        without: Runs to leave out, by name or path.
        use, language, keywords: As for `Diagnoser.diagnose`.
    """
    check_choice("use", use, get_args(Use))
    paths, removed = ([v] if isinstance(v, str | os.PathLike) else list(v) for v in (runs, without))
    units = None if source is None else read_units(source)
    options = update_options(DecisionOptions(), **keywords)
    predictions, _ = vote_on_files(settings, paths, units, only, removed, use, options, language)
    if use != "submission" and any(prediction.text is None for prediction in predictions):
        raise InputError(f"use={use!r} needs the units' text, which the runs lack: pass source")
    return {prediction.id: Diagnosis.from_prediction(prediction) for prediction in predictions}


def _convert_gold(corpus: Corpus) -> Gold:
    if len(corpus.sources) < len(corpus.entries):
        return corpus.labels
    return [
        TextUnit(
            entry.id,
            corpus.get_source(entry),
            None if entry.edits is None else tuple(entry.edits),
            next(iter(entry.corrections), None),
            references=entry.corrections,
        )
        for entry in corpus.entries.values()
        if not entry.unscorable
    ]


def load_development_set(
    gold_path: PathLike,
    references: Mapping[str, PathLike],
    source: PathLike | None,
    input_options: InputOptions,
    only: Ids = None,
    device: str = "auto",
    threads: int | None = None,
) -> DevelopmentSet:
    """The gold at `gold_path` with the runs `references` on its units.

    `source` holds the text if the gold does not, and `only` selects ids. `input_options` apply to
    `source`, or else to the gold. Models among `references` run on `device` with `threads`.
    """
    from cged.scoring.contamination import warn_of_contamination

    gold_options = InputOptions(encoding=input_options.encoding) if source else input_options
    gold = read_references(gold_path, gold_options)
    if source is not None:
        inputs = Corpus.from_units(read_units(source, input_options), source)
        gold = replace(align_to_units(gold, inputs, on_missing="ignore"), superset=inputs)
    gold = gold.select(read_id_list(only))
    runs = load_runs(references, gold, device, threads)
    warn_of_contamination([(run.name, run.model) for run in runs], gold)
    return DevelopmentSet(runs, _convert_gold(gold))
