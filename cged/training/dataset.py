"""From a stage's sources to the examples of each batch.

A batch depends only on its index and the seed. So any process can build any batch, a run resumes
exactly, and memory does not grow with the corpora.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from cged.config.recipe import Recipe, Source
from cged.data.corpora import annotate_records, pack_corpus, split_labelled_unit, stream_records
from cged.data.packed import PackedCorpus, View, get_packed_path
from cged.errors import InputError, log
from cged.formats.files import compute_file_digest
from cged.models.layers.examples import TrainingExample
from cged.text.units import TextUnit
from cged.training.augmentation import (
    apply_random_edits,
    join_examples,
    mask_words,
    reverse_example,
)

_FILL_RATIO = 0.97  # of `batch_tokens`; the rest is the slack that packing needs
_SLOW_PACKING_BYTES = 20_000_000


class CorpusStore:
    """Opens a recipe's files. One with no packed copy is packed in `temporary_directory`."""

    def __init__(self, recipe: Recipe, temporary_directory: Path, threads: int | None) -> None:
        self._recipe, self._directory, self._threads = recipe, temporary_directory, threads
        self._corpora: dict[tuple[Path, int], PackedCorpus] = {}

    def _read_units(self, name: str) -> list[TextUnit]:
        path = Path(self._recipe.data_dir, name)
        return annotate_records(stream_records(path, self._recipe.group), path)

    @cached_property
    def _held_out_texts(self) -> list[str]:
        return [unit.text for name in self._recipe.held_out for unit in self._read_units(name)]

    def read_development_units(self) -> list[TextUnit]:
        units = self._read_units(self._recipe.development)
        if not units:
            raise InputError(f"{self._recipe.development} has no units")
        units = units[:: math.ceil(len(units) / (self._recipe.development_limit or len(units)))]
        return [unit._replace(id=str(index)) for index, unit in enumerate(units)]

    def open_corpus(self, source: Source) -> PackedCorpus | None:
        """None if `source` is optional and absent."""
        path = Path(self._recipe.data_dir, source.path)
        if source.optional and not path.exists():
            log.warning("%s does not exist; training without it", path)
            return None
        key = path, source.from_line
        if key not in self._corpora:
            is_filtered = source.from_line or self._recipe.held_out
            packed = None if is_filtered else self._open_packed_copy(path)
            self._corpora[key] = packed or self._pack_corpus(*key)
        return self._corpora[key]

    def _open_packed_copy(self, path: Path) -> PackedCorpus | None:
        try:
            corpus = PackedCorpus(get_packed_path(path))
            if corpus.source_digest == compute_file_digest(path):
                return corpus
        except FileNotFoundError, ValueError:
            pass
        if path.stat().st_size > _SLOW_PACKING_BYTES:
            log.info("packing %s; `cged data pack` would do it once for every run", path)
        return None

    def _pack_corpus(self, path: Path, first_line: int) -> PackedCorpus:
        output = self._directory / str(len(self._corpora))
        pack_corpus(
            path,
            output,
            group=self._recipe.group,
            first_line=first_line,
            held_out=self._held_out_texts,
            worker_count=self._threads,
        )
        return PackedCorpus(output)


class SourceStream(NamedTuple):
    """The tokens that a stage draws from one source."""

    source: Source
    corpus: PackedCorpus
    view: View
    first_token: int
    token_count: int


def make_example(unit: TextUnit) -> TrainingExample:
    return TrainingExample(unit.text, unit.edits or (), unit.target, unit.has_error, unit.words)


class TrainingDataset:
    """The batches of the stage `stage_index`. Their count is a multiple of `batches_per_step`.

    `requires_corrections` leaves out units with an error whose correction is unknown.
    """

    def __init__(
        self,
        recipe: Recipe,
        stage_index: int,
        store: CorpusStore,
        batches_per_step: int = 1,
        requires_corrections: bool = False,
    ) -> None:
        self._recipe, self._requires_corrections = recipe, requires_corrections
        self.stage = stage = recipe.stages[stage_index]
        self._seed = f"{recipe.seed} {stage_index}"
        rng, self.streams = Random(self._seed), list[SourceStream]()
        for source in stage.data:
            view: View = "erroneous" if source.partial or source.use == "reversed" else "all"
            view = "corrected" if source.use == "corrected" else view
            if (corpus := store.open_corpus(source)) and (size := corpus.count_tokens(view)):
                count = math.ceil(source.repeat * stage.epochs * size)
                self.streams.append(SourceStream(source, corpus, view, rng.randrange(size), count))
        self.token_count = sum(stream.token_count for stream in self.streams)
        step_tokens = _FILL_RATIO * recipe.batch_tokens * batches_per_step
        self.step_count = math.ceil(self.token_count / step_tokens)
        self.batch_count = self.step_count * batches_per_step
        self._times = sorted({time for stream in self.streams for time in stream.source.window})
        self._totals = [sum(self._count_drawn_tokens(time)) for time in self._times]
        self.read_examples(0)  # fail early if no unit is usable
        self.tokens_per_step = self.token_count // self.step_count

    def _count_drawn_tokens(self, time: float) -> list[int]:
        """How many tokens each stream has given by `time`, which runs from 0 to 1."""
        return [
            round(np.interp(time, stream.source.window, (0, stream.token_count)).item())
            for stream in self.streams
        ]

    def _find_positions(self, batch_index: int) -> list[int]:
        """Each stream's token position at the start of a batch, so that batches are equal."""
        total = self.token_count * batch_index / self.batch_count
        return self._count_drawn_tokens(np.interp(total, self._totals, self._times).item())

    def _convert_unit(
        self, unit: TextUnit, source: Source, rng: Random
    ) -> Iterator[TrainingExample]:
        max_length = self._recipe.max_length
        if source.use == "corrected":
            unit = TextUnit("", unit.corrected or "", ())
        if len(unit.text) > max_length and (unit.label is not None or unit.words):
            return  # its labels cannot be divided
        for segment in split_labelled_unit(unit, max_length):
            if self._requires_corrections and not (segment.has_replacements or segment.corrected):
                continue
            example: TrainingExample | None = make_example(segment)
            if example and source.precorrection_probability:
                changed = apply_random_edits(example, source.precorrection_probability, rng)
                example = changed if len(changed.text) <= max_length else example
            if example and source.use == "reversed":
                example = reverse_example(example)
            if not example or not 0 < len(example.text) <= max_length:
                continue
            if example.edits or not source.partial:
                yield example._replace(
                    is_partial=source.partial, use_distillation=source.use_distillation
                )

    def _read_batch(self, batch_index: int, rng: Random) -> list[TrainingExample]:
        examples = []
        starts, stops = self._find_positions(batch_index), self._find_positions(batch_index + 1)
        for stream, start, stop in zip(self.streams, starts, stops, strict=True):
            source, offset = stream.source, stream.first_token
            units = stream.corpus.read_units(stream.view, offset + start, offset + stop)
            converted = (each for unit in units for each in self._convert_unit(unit, source, rng))
            examples += join_examples(
                converted, source.join_probability, self._recipe.max_length, rng
            )
        return examples

    def read_examples(self, batch_index: int) -> list[TrainingExample]:
        """The examples of a batch. One that has none repeats the batch before it."""
        rng, heads = Random(f"{self._seed} {batch_index}"), self._recipe.heads
        for distance in range(self.batch_count):
            if examples := self._read_batch((batch_index - distance) % self.batch_count, rng):
                return [
                    mask_words(example, heads.word_mask_probability, rng)
                    if heads.word_mask_probability and rng.random() < heads.masked_unit_ratio
                    else example
                    for example in examples
                ]
        raise InputError(f"the stage {self.stage.name!r} has no units to learn from")
