"""From examples to tensors. On a GPU this runs in data loader processes."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset

from cged.config.recipe import Recipe
from cged.models.layers.examples import (
    PackedExamples,
    RowLayout,
    TrainingExample,
    pack_rows,
    pad_rows,
)
from cged.models.layers.head import Batch, Head, HeadConfig
from cged.models.layers.replacement_targets import build_replacement_targets
from cged.models.multitask import MultiTaskModel
from cged.text.vocabulary import SPECIAL_TOKEN_COUNT, Vocabulary, batch_by_length
from cged.training.dataset import TrainingDataset

REPLACEMENT_HEAD = "replacement_head"


class InputFormat(NamedTuple):
    """Models that agree in these read the same tensors."""

    vocabulary: Vocabulary
    use_lexicon_features: bool


def get_input_format(model: MultiTaskModel) -> InputFormat:
    return InputFormat(model.vocabulary, model.use_lexicon_features)


def list_input_formats(models: Sequence[MultiTaskModel]) -> list[InputFormat]:
    """The distinct formats of `models`, in the order of a micro-batch's Batch list."""
    formats = list(map(get_input_format, models))
    return [each for index, each in enumerate(formats) if formats.index(each) == index]


def build_batch(
    packed: PackedExamples,
    heads: Mapping[str, tuple[type[Head], HeadConfig]],
    trains_replacement_head: bool,
    rng: Random,
) -> Batch:
    """The encoder's inputs for `packed`, and the targets of each of `heads`."""
    vocabulary, (offsets, *shape) = packed.vocabulary, packed.layout
    ids = packed.allocate_array(np.int64, fill_value=vocabulary.padding)
    example_indices = packed.allocate_array(np.int64, fill_value=len(offsets))
    is_character = packed.allocate_array(np.bool_)
    for index, (offset, text) in enumerate(zip(offsets, packed.input_texts, strict=True)):
        stop = offset + len(text) + SPECIAL_TOKEN_COUNT
        ids[offset:stop] = [vocabulary.start, *map(vocabulary.get_token_id, text), vocabulary.end]
        example_indices[offset:stop], is_character[offset + 1 : stop - 1] = index, True
    is_token = example_indices < len(offsets)
    position_ids = (np.arange(len(ids)) - np.array([*offsets, 0])[example_indices]) * is_token
    use_distillation = [*(example.use_distillation for example in packed.examples), False]
    targets = {
        name: each.build_targets(packed, config, rng) for name, (each, config) in heads.items()
    }
    for arrays in targets.values():
        if "substituted_tokens" in arrays:
            ids[arrays["substituted_tokens"]] = arrays["substituted_ids"]
    if trains_replacement_head:
        targets[REPLACEMENT_HEAD] = build_replacement_targets(packed)
    return Batch(
        ids=torch.from_numpy(ids.reshape(shape)),
        mask=torch.from_numpy(((example_indices + 1) * is_token).reshape(shape)),
        position_ids=torch.from_numpy(position_ids.reshape(shape)),
        example_indices=torch.from_numpy(example_indices),
        is_character=torch.from_numpy(is_character),
        use_distillation=torch.from_numpy(np.array(use_distillation, np.float32)[example_indices]),
        offsets=torch.tensor(offsets),
        has_error=torch.tensor([int(example.has_error) for example in packed.examples]),
        targets={
            name: {key: torch.from_numpy(array) for key, array in arrays.items()}
            for name, arrays in targets.items()
        },
    )


class Collator:
    """Builds the tensors that `models`, a student and its teachers, read.

    `module_names` are the student's heads that need targets, and may include REPLACEMENT_HEAD.
    With `static_shape` every packed batch has the same rows, as `torch.compile` prefers.
    """

    def __init__(
        self,
        recipe: Recipe,
        models: Sequence[MultiTaskModel],
        module_names: Collection[str],
        static_shape: bool = False,
    ) -> None:
        student = models[0]
        self._heads = {
            name: (type(head), head.config)
            for name, head in student.heads.items()
            if name in module_names
        }
        self._primary_class: type[Head] = type(next(iter(student.heads.values())))
        self._trains_replacement_head = (
            REPLACEMENT_HEAD in module_names
            and student.replacement_head is not None
            and any(head.trains_span_replacements for head in student.heads.values())
        )
        self._formats = list_input_formats(models)
        self._is_packed = all(model.supports_packing for model in models)
        self._batch_tokens, self._static_shape = recipe.batch_tokens, static_shape
        self._row_length = recipe.max_length + SPECIAL_TOKEN_COUNT

    def _lay_out_rows(self, token_counts: Sequence[int]) -> RowLayout:
        if not self._is_packed:
            return pad_rows(token_counts)
        if self._static_shape:
            row_count = math.ceil(self._batch_tokens / self._row_length)
            return pack_rows(token_counts, row_count, self._row_length)
        return pack_rows(token_counts, math.ceil(sum(token_counts) / self._row_length))

    def _augment_example(self, example: TrainingExample, rng: Random) -> TrainingExample:
        augmented = self._primary_class.augment_example(example, rng)
        return augmented if augmented.token_count <= self._row_length else example

    def __call__(self, examples: Sequence[TrainingExample], rng: Random) -> list[list[Batch]]:
        """Micro-batches, each with one Batch for each input format.

        Examples that cannot be packed are grouped by length, to limit the padding.
        """
        examples = [self._augment_example(example, rng) for example in examples]
        groups = [examples]
        if not self._is_packed:
            index_groups = batch_by_length([len(e.text) for e in examples], self._batch_tokens)
            groups = [[examples[index] for index in indices] for indices in index_groups]
        micro_batches = []
        for group in groups:
            layout = self._lay_out_rows([example.token_count for example in group])
            views = (PackedExamples(group, layout, *each) for each in self._formats)
            micro_batches.append(
                [build_batch(v, self._heads, self._trains_replacement_head, rng) for v in views]
            )
        return micro_batches


@dataclass
class StepDataset(Dataset[list[list[Batch]]]):
    """One process's micro-batches for each optimizer step."""

    dataset: TrainingDataset
    collator: Collator
    process_index: int
    process_count: int

    def __getitem__(self, step: int) -> list[list[Batch]]:
        count = self.dataset.batch_count // self.dataset.step_count
        indices = range(step * count + self.process_index, (step + 1) * count, self.process_count)
        return [
            micro_batch
            for index in indices
            for micro_batch in self.collator(self.dataset.read_examples(index), Random(index))
        ]
