"""Fine-tuning a trained tagger on a user's corrections, with replay against forgetting."""

import os
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cged.config.recipe import Recipe
from cged.config.vote_settings import dump_settings
from cged.data.corpora import annotate_records
from cged.data.everyday import DEVELOPMENT_PATH
from cged.errors import InputError
from cged.extras import require_training
from cged.formats.documents import DEFAULT_OPTIONS, InputOptions
from cged.formats.files import PathLike, write_lines
from cged.formats.inputs import read_pairs
from cged.formats.jsonl import format_corpus_line
from cged.models.model import Model, load_model
from cged.models.store.directory import ModelDirectory, write_metadata
from cged.models.store.references import BundledModelName
from cged.text.units import TextUnit
from cged.training.held_out import CorrectionScores, HeldOutEvaluator
from cged.training.recipes import read_recipe
from cged.training.replay import build_replay_units, find_changed_words, sample_everyday_units
from ensemble.settings import VoteSettings

DEFAULT_START = BundledModelName("student")
MIN_PAIR_COUNT = 10
_HELD_OUT_RATIO, _MAX_HELD_OUT_COUNT = 0.2, 500
_MIN_EPOCHS, _MAX_EPOCHS, _TARGET_EXAMPLE_COUNT = 2, 6, 700  # fewer pairs get more epochs
_MAX_COMPLETE_RATIO, _TRUSTED_PAIR_COUNT = 0.9, 1500
_REPLAY_UNITS_PER_PAIR = 0.5
_EVERYDAY_UNIT_COUNT = 250
# The backward pass stops above these layers. The top layers alone cannot tell a word from its
# synonyms.
_FROZEN_LAYER_RATIO = 1 / 6


@dataclass(frozen=True)
class FinetuneResult:
    """The scores are by set: `own` for the held-out pairs, and `everyday` for forgetting."""

    folder: Path  # the model directory
    trained_on: int
    held_out: int
    before: dict[str, CorrectionScores]
    after: dict[str, CorrectionScores]


def _read_pairs(
    pairs: PathLike | Iterable[tuple[str, str]], options: InputOptions
) -> list[TextUnit]:
    if isinstance(pairs, str | os.PathLike):
        return annotate_records(read_pairs(pairs, options), pairs)
    units = []
    for number, pair in enumerate(pairs, 1):
        if isinstance(pair, str) or [type(text) for text in pair] != [str, str]:
            raise InputError(f"pair {number} is not a sentence and its correction")
        units.append(TextUnit(str(number), pair[0], corrected=pair[1], line=number))
    return annotate_records(units, "pairs")


def split_held_out(units: Sequence[TextUnit]) -> tuple[list[TextUnit], list[TextUnit]]:
    """Units to train on, and units to hold out. Those that share a sentence stay together."""
    by_target: dict[str, list[TextUnit]] = {}
    for unit in {unit.text: unit for unit in units if unit.text.strip()}.values():
        by_target.setdefault(unit.target, []).append(unit)
    groups = list(by_target.values())
    random.Random(0).shuffle(groups)
    erroneous = [group for group in groups if any(unit.edits for unit in group)]
    correct = [group for group in groups if not any(unit.edits for unit in group)]
    if len(erroneous) < MIN_PAIR_COUNT:
        problem = f"fine-tuning needs {MIN_PAIR_COUNT} or more different sentences with an error"
        raise InputError(f"{problem}; there are {len(erroneous)}")
    training: list[TextUnit] = []
    held_out: list[TextUnit] = []
    for subset in (erroneous, correct):
        count = min(round(_HELD_OUT_RATIO * len(subset)), _MAX_HELD_OUT_COUNT)
        held_out += [unit for group in subset[:count] for unit in group]
        training += [unit for group in subset[count:] for unit in group]
    return training, held_out


def _build_recipe(
    model: Model, training: Sequence[TextUnit], directory: Path, overrides: Sequence[str]
) -> Recipe:
    """Write the training and replay corpora to `directory`, and return the recipe for them."""
    epochs = min(max(round(_TARGET_EXAMPLE_COUNT / len(training)), _MIN_EPOCHS), _MAX_EPOCHS)
    replay_count = round(_REPLAY_UNITS_PER_PAIR * len(training) * epochs)  # none is repeated
    replay = build_replay_units(model, replay_count, find_changed_words(training))
    files = {"own.jsonl": training, "replay.jsonl": replay, "dev.jsonl": training[:MIN_PAIR_COUNT]}
    for name, units in files.items():
        write_lines(directory / name, map(format_corpus_line, units))
    # A few pairs show what is wrong, but say little of what is correct. Taken as completely
    # labelled, they would lower the probability of every other kind of error. Sentences that the
    # user calls correct ask for just that.
    correct_ratio = sum(not unit.edits for unit in training) / len(training)
    complete_ratio = (len(training) / _TRUSTED_PAIR_COUNT) ** 1.5 + correct_ratio / 2
    complete_ratio = min(complete_ratio, _MAX_COMPLETE_RATIO)
    repeats = 1 - complete_ratio, complete_ratio, complete_ratio / 2, 1 / epochs  # by source
    sources = {str(index): {"repeat": repeat} for index, repeat in enumerate(repeats)}
    settings: dict[str, Any] = {
        "output": str(directory / "model"),
        "data_dir": str(directory),
        "start_from": model.directory.reference,
        "teachers": [model.directory.reference],
        "stages": {"0": {"epochs": epochs, "data": sources}},
    }
    config = model.directory.metadata["encoder"]["config"]
    if model.directory.supports_onnx:  # a BERT encoder, whose layers have these names
        indices = range(int(_FROZEN_LAYER_RATIO * config["num_hidden_layers"]))
        settings["frozen"] = [
            "encoder.embeddings",
            *(f"encoder.encoder.layer.{i}" for i in indices),
        ]
    return read_recipe("finetune", [settings, *overrides])


def _record_tuning(path: Path, settings: VoteSettings, scores: CorrectionScores) -> None:
    directory = ModelDirectory(path)
    directory.head["vote"] = dump_settings(settings)
    directory.head["development_scores"] = {k: round(x, 4) for k, x in scores._asdict().items()}
    # The directory is for sharing, so it does not name this machine's temporary directory.
    directory.metadata["recipe"] |= {"output": ".", "data_dir": "."}
    write_metadata(path, directory.metadata)


def finetune(
    pairs: PathLike | Iterable[tuple[str, str]],
    output: PathLike,
    *,
    start_from: PathLike = DEFAULT_START,
    overrides: Sequence[str] = (),
    device: str | None = "auto",
    threads: int | None = None,
    input_options: InputOptions = DEFAULT_OPTIONS,
) -> FinetuneResult:
    """Fine-tune a position tagger on sentences and their corrections.

    Args:
        pairs: A file, or (sentence, correction) tuples.
        output: A new or empty directory for the model.
        start_from: The position tagger to start from.
        overrides: Changes to the recipe `finetune`, such as `stages.0.epochs=3`.
        device: auto, cpu or cuda.
        threads: How many CPU threads to use; by default, one a core.
        input_options: How to read the file `pairs`.
    """
    output, start = Path(output), ModelDirectory(start_from)
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output} is not an empty directory: choose another output")
    if not start.head["config"].get("replacement_head"):
        raise InputError(f"{start.name} is not a position tagger with a replacement head")
    training, held_out = split_held_out(_read_pairs(pairs, input_options))
    require_training("fine-tuning")
    from cged.models.runtime.export import export_model
    from cged.training.checkpoint import CHECKPOINT_FILE
    from cged.training.loop import Trainer

    changed_words = find_changed_words(training)
    everyday = sample_everyday_units(DEVELOPMENT_PATH, _EVERYDAY_UNIT_COUNT, changed_words)
    evaluator = HeldOutEvaluator(held_out, annotate_records(everyday, DEVELOPMENT_PATH))
    start_model = load_model(start_from, device=device, threads=threads)
    before = evaluator.score_model(start_model)
    output.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=output) as temporary_directory:
        recipe = _build_recipe(start_model, training, Path(temporary_directory), overrides)
        Trainer(recipe, Path(temporary_directory), device, threads).train()
        path = Path(recipe.output)
        export_model(path, path)
        model = load_model(path, device=device, threads=threads)
        settings, after = evaluator.tune_settings(model, start.settings)
        _record_tuning(path, settings, after["own"])
        for part in path.iterdir():
            if part.name != CHECKPOINT_FILE:
                part.rename(output / part.name)
    return FinetuneResult(output, len(training), len(held_out), before, after)
