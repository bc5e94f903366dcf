"""The correction tagger that tags whole edits, and so needs one round."""

from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from annotate.edits import M
from cged.models.correction.edit_labels import Action, build_actions
from cged.models.layers.examples import Arrays, PackedExamples
from cged.models.layers.head import (
    Batch,
    HeadConfig,
    HeadContext,
    LossTerms,
    Tensors,
    UnitClassifier,
    mask_end_tokens,
    shift_left,
)
from cged.models.layers.losses import LossTerm


class EditTagger(UnitClassifier):
    graph_methods = ("predict_edit_tags",)
    trains_span_replacements = True

    def __init__(self, config: HeadConfig, context: HeadContext) -> None:
        super().__init__(config, context)
        self.neighbours = nn.Linear(2 * self.width, self.width)
        self.actions = nn.Linear(self.width, len(Action))
        self.appends = nn.Linear(self.width, 1)
        self.actions.bias.data[Action.KEEP] = 5.0
        self.appends.bias.data[0] = -4.5

    @classmethod
    def requires_replacement_head(cls, config: HeadConfig) -> bool:
        return True

    @classmethod
    def build_targets(cls, packed: PackedExamples, config: HeadConfig, rng: Random) -> Arrays:
        """Of overlapping edits the shorter one is tagged."""
        actions, appends = packed.allocate_array(np.int8), packed.allocate_array(np.uint8)
        is_labelled = packed.allocate_array(np.float32)
        for offset, example in packed:
            is_labelled[offset : offset + example.token_count] = not example.is_partial
            for edit in sorted(example.edits, key=lambda edit: edit.start - edit.end):
                start, stop = offset + edit.start, offset + edit.end + 1
                if edit.type is M:
                    appends[start - 1] = is_labelled[start - 1] = 1
                else:
                    actions[start:stop] = build_actions(edit, edit.get_source_text(example.text))
                    is_labelled[start:stop] = 1
        return {"actions": actions, "appends": appends, "is_labelled": is_labelled}

    def _compute_logits(self, features: Tensor) -> tuple[Tensor, Tensor]:
        following = shift_left(features)
        hidden = features + functional.gelu(self.neighbours(torch.cat([features, following], -1)))
        # The next token's features have read both sides of the gap.
        return self.actions(hidden).float(), self.appends(following)[..., 0].float()

    def compute_loss_terms(self, states: Tensor, batch: Batch, targets: Tensors) -> LossTerms:
        features, unit_logits = self.compute_features(states, batch.mask, batch)
        actions, appends = (each.flatten(0, 1) for each in self._compute_logits(features))
        weighting = (
            batch.use_distillation,
            mask_end_tokens(batch.mask).flatten() > 0,
            targets["is_labelled"],
        )
        return {
            "unit": self.build_unit_term(unit_logits, batch, 1.0),
            "actions": LossTerm(actions, targets["actions"], *weighting),
            "appends": LossTerm(appends, targets["appends"], *weighting),
        }

    def predict_edit_tags(self, states: Tensor, mask: Tensor) -> Tensors:
        """Probabilities: of any error, of each token's action, and of an insertion after it."""
        features, unit_logits = self.compute_features(states, mask)
        actions, appends = self._compute_logits(features)
        return {
            "error_probability": unit_logits.sigmoid(),
            "actions": actions.softmax(-1),
            "appends": appends.sigmoid(),
        }
