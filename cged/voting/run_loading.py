"""Loading the runs of a vote from run files, corrected text and models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cged.errors import InputError, abbreviate_list, log
from cged.formats.files import PathLike
from cged.models.store.references import BUNDLED_MODELS, split_reference
from cged.parallel_text.corpus import Corpus
from cged.parallel_text.readers import read_system_output
from cged.text.chunks import chunk_units
from cged.text.units import TextUnit
from cged.voting.replies import parse_replies
from ensemble.runs import Prediction, Run


def is_model(reference: PathLike) -> bool:
    """Whether `reference` names a model, and not a file."""
    location = split_reference(reference)[0]
    return Path(location).is_dir() or (location in BUNDLED_MODELS and not Path(location).is_file())


def _run_models(
    references: Sequence[PathLike], units: Corpus | None, device: str, threads: int | None
) -> dict[PathLike, Run]:
    from cged.models.model import load_model, share_encoder_states

    if not (units and units.sources):
        raise InputError(f"{references[0]} is a model: pass the text to read with --input")
    log.info("running %s", ", ".join(map(str, references)))
    models = {str(r): load_model(r, device=device, threads=threads) for r in references}
    runs = {name: model.to_run([]) for name, model in models.items()}
    for chunk in chunk_units(TextUnit(*item) for item in units.sources.items()):
        for name, model in share_encoder_states(models).items():
            runs[name].predictions.update((p.id, p) for p in model.propose(chunk))
    return {reference: runs[str(reference)] for reference in references}


def _fill_run(run: Run, units: Corpus) -> Run:
    """`run` on exactly `units`. A unit that it lacks is not flagged."""
    entries = units.entries.items()
    predictions = {i: run.predictions.get(i) or Prediction(i, entry.source) for i, entry in entries}
    return replace(run, predictions=predictions)


def find_outside_ids(run: Run) -> list[str]:
    """The ids of the units for which `run` proposes a span outside the text."""
    return [
        unit_id
        for unit_id, prediction in run.predictions.items()
        if not all(p.edit.is_within(prediction.text) for p in prediction.get_proposals())
    ]


def read_run(path: PathLike, units: Corpus | None = None) -> Run:
    """The edits or corrected text at `path`, aligned to `units`.

    A unit whose reply is not a correction is left out.
    """
    corpus = read_system_output(path, units, are_replies=True)
    if any(entry.edits is not None for entry in corpus.entries.values()):
        return _fill_run(corpus.to_run(), units) if units else corpus.to_run()
    entries = [e for e in corpus.entries.values() if not units or e.id in units.entries]
    replies = [list(zip(e.corrections, e.probabilities or [1.0], strict=False)) for e in entries]
    sources = [TextUnit(entry.id, corpus.get_source(entry)) for entry in entries]
    return parse_replies(str(path), sources, replies)


def load_runs(
    references: Mapping[str, PathLike],
    units: Corpus | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> list[Run]:
    """A run for each name in `references`: a file, or a model that reads `units` on `device`."""
    models = list(dict.fromkeys(filter(is_model, references.values())))
    model_runs = _run_models(models, units, device, threads) if models else {}
    runs = []
    for name, reference in references.items():
        run = replace(model_runs.get(reference) or read_run(reference, units), name=name)
        runs.append(_fill_run(run, units) if units else run)
        if outside := find_outside_ids(runs[-1]):
            notice = "%s: a span outside the text does not vote: %s"
            log.warning(notice, reference, abbreviate_list(outside))
    return runs
