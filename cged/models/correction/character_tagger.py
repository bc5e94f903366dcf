"""The multi-round GECToR tagger. A tag's probability is its operation's times its character's."""

from random import Random

import numpy as np
import torch
from torch import Tensor, nn

from cged.models.correction.labels import Operation, apply_tags, build_character_query, build_tags
from cged.models.layers.examples import IGNORED_CLASS, Arrays, PackedExamples, TrainingExample
from cged.models.layers.head import (
    Batch,
    HeadConfig,
    HeadContext,
    LossTerms,
    Tensors,
    UnitClassifier,
    shift_left,
)
from cged.models.layers.losses import LossTerm
from cged.models.layers.replacement_targets import encode_queries

_LATER_ROUND_PROBABILITY = 0.3
_AUXILIARY_LOSS_WEIGHT = 0.5


class CharacterTagger(UnitClassifier):
    graph_methods = ("predict_operations",)
    requires_corrections = True
    balanced_target = ("operations", len(Operation))

    def __init__(self, config: HeadConfig, context: HeadContext) -> None:
        super().__init__(config, context)
        assert context.replacement_head is not None
        self.replacement_head = context.replacement_head
        self.operations = nn.Linear(2 * self.width, len(Operation))
        self.errors = nn.Linear(2 * self.width, 2)
        self.operations.bias.data[0] = self.errors.bias.data[0] = 4.0
        self.inference = {"keep_threshold": 0.7, "min_error_probability": 0.3, "rounds": 1}

    @classmethod
    def requires_replacement_head(cls, config: HeadConfig) -> bool:
        return True

    @classmethod
    def augment_example(cls, example: TrainingExample, rng: Random) -> TrainingExample:
        """Sometimes the text after one round of tags, as the later rounds of prediction read it."""
        if example.has_error and rng.random() < _LATER_ROUND_PROBABILITY:
            text = apply_tags(example.text, build_tags(example.text, example.target))
            if text and text != example.target:
                return example._replace(text=text, edits=(), precorrected_spans=())
        return example

    @classmethod
    def build_targets(cls, packed: PackedExamples, config: HeadConfig, rng: Random) -> Arrays:
        operations = packed.allocate_array(np.int8, fill_value=IGNORED_CLASS)
        queries, labels = [], []
        for index, (offset, example) in enumerate(packed):
            tags = build_tags(example.text, example.target)
            operations[offset : offset + len(tags)] = [tag.operation for tag in tags]
            for token, (operation, character) in enumerate(tags):
                if character and (label := packed.vocabulary.get_answer_indices(character)[0]):
                    queries.append(build_character_query(index, token, operation))
                    labels.append(label)
        weights = [_AUXILIARY_LOSS_WEIGHT] * len(labels)
        return encode_queries(packed, queries, labels, weights) | {"operations": operations}

    def _compute_logits(self, features: Tensor) -> tuple[Tensor, Tensor]:
        pairs = torch.cat([features, shift_left(features)], -1)
        return self.operations(pairs).float(), self.errors(pairs).float()

    def compute_loss_terms(self, states: Tensor, batch: Batch, targets: Tensors) -> LossTerms:
        features, unit_logits = self.compute_features(states, batch.mask, batch)
        operations, errors = (each.flatten(0, 1) for each in self._compute_logits(features))
        labels, use_distillation = targets["operations"].long(), batch.use_distillation
        is_tagged = labels >= 0
        return {
            "unit": self.build_unit_term(unit_logits, batch, _AUXILIARY_LOSS_WEIGHT),
            "operations": LossTerm(
                operations, labels, use_distillation, self.class_weights[labels] * is_tagged
            ),
            "errors": LossTerm(
                errors, labels.clamp(max=1), use_distillation, _AUXILIARY_LOSS_WEIGHT * is_tagged
            ),
            "characters": self.replacement_head.build_loss_term(states, batch, targets),
        }

    def predict_operations(self, states: Tensor, mask: Tensor) -> Tensors:
        """Probabilities: of any error, of operations, and of each character's error."""
        features, unit_logits = self.compute_features(states, mask)
        operations, errors = self._compute_logits(features)
        return {
            "error_probability": unit_logits.sigmoid(),
            "operations": operations.softmax(-1),
            "errors": errors.softmax(-1)[..., 1],
        }
