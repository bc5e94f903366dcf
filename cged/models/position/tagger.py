"""The position tagger: eight tags, and optionally a span pointer and a cloze classifier."""

from random import Random

import torch
from torch import Tensor, nn
from torch.nn import functional

from cged.models.layers.examples import Arrays, PackedExamples
from cged.models.layers.head import (
    Batch,
    HeadConfig,
    HeadContext,
    LossTerms,
    Tensors,
    UnitClassifier,
    mask_end_tokens,
    select_tokens,
    shift_left,
)
from cged.models.layers.losses import LossTerm
from cged.models.position.tags import MAX_SPAN_LENGTH, SPAN_TYPES, TAGS
from cged.models.position.targets import (
    POINTER_COUNT,
    POINTER_TYPES,
    build_cloze_targets,
    build_span_targets,
    pack_typo_features,
)
from cged.models.position.typo_features import NEIGHBOUR_OFFSETS, TYPO_FEATURE_COUNT

_POINTER_WIDTH, _CLOZE_WIDTH = 48, 128
_LENGTH_LOSS_WEIGHT, _CLOZE_LOSS_WEIGHT = 0.5, 0.3
_IMPOSSIBLE_LOGIT = -1e4


class SpanPointer(nn.Module):
    """Predicts where an error of each type starts, then points to its end. Spans may overlap."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.starts = nn.Linear(width, len(SPAN_TYPES))
        self.queries = nn.Linear(width, POINTER_COUNT * _POINTER_WIDTH)
        self.keys = nn.Linear(2 * width, POINTER_COUNT * _POINTER_WIDTH)
        self.lengths = nn.Linear(width, POINTER_COUNT * MAX_SPAN_LENGTH)
        nn.init.constant_(self.starts.bias, -4.5)
        prior = -1.5 * torch.arange(1.0, MAX_SPAN_LENGTH + 1).log()
        self.lengths.bias.data = prior.repeat(POINTER_COUNT)

    def forward(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of starts [B, L, type], and of lengths [B, L, pointer, length - 1]."""
        shape = (POINTER_COUNT, _POINTER_WIDTH)
        queries = self.queries(features).unflatten(-1, shape).transpose(1, 2)
        keys = self.keys(torch.cat([features, shift_left(features)], -1)).unflatten(-1, shape)
        pairs = (queries @ keys.permute(0, 2, 3, 1)).float() / _POINTER_WIDTH**0.5
        is_outside = mask_end_tokens(mask)[:, None, None] != mask[:, None, :, None]
        pairs = pairs.masked_fill(is_outside, _IMPOSSIBLE_LOGIT)
        pairs = functional.pad(pairs, (0, MAX_SPAN_LENGTH), value=_IMPOSSIBLE_LOGIT)
        starts = torch.arange(mask.shape[1], device=mask.device)
        ends = starts[:, None] + torch.arange(MAX_SPAN_LENGTH, device=mask.device)
        spans = pairs.gather(3, ends.expand(mask.shape[0], POINTER_COUNT, -1, -1)).transpose(1, 2)
        lengths = self.lengths(features).unflatten(-1, (POINTER_COUNT, MAX_SPAN_LENGTH))
        return self.starts(features).float(), spans + lengths


class ClozeClassifier(nn.Module):
    """Predicts whether the word in a given span is wrong.

    Tags also flag correct words where learners often err. This classifier is trained only on such
    spans, with the learner's word or with its correction, so it learns to tell the two apart.
    """

    def __init__(self, state_width: int) -> None:
        super().__init__()
        self.span = nn.Linear(5 * state_width, _CLOZE_WIDTH)
        self.output = nn.Linear(_CLOZE_WIDTH, 1)

    def forward(self, states: Tensor) -> Tensor:
        """From `states` [N, 5, width] to logits [N]."""
        logits: Tensor = self.output(functional.gelu(self.span(states.flatten(1))))
        return logits[:, 0].float()


class PositionTagger(UnitClassifier):
    trains_span_replacements = True
    balanced_target = ("tags", len(TAGS))

    def __init__(self, config: HeadConfig, context: HeadContext) -> None:
        super().__init__(config, context)
        self.tags = nn.Linear(self.width, len(TAGS))
        self.tags.bias.data[0] = 4.0
        self.pointer = SpanPointer(self.width) if config["span_pointer"] else None
        self.graph_methods = ("predict_spans",)
        self.cloze_classifier = None
        if config["cloze_classifier"]:
            self.cloze_classifier = ClozeClassifier(context.state_width)
            self.graph_methods += ("score_cloze_spans",)
        if config["use_lexicon_features"]:
            feature_count = len(NEIGHBOUR_OFFSETS) * TYPO_FEATURE_COUNT
            self.typo_features = nn.Embedding(feature_count, context.state_width)
            nn.init.zeros_(self.typo_features.weight)

    @classmethod
    def requires_replacement_head(cls, config: HeadConfig) -> bool:
        return bool(config["replacement_head"])

    @classmethod
    def build_targets(cls, packed: PackedExamples, config: HeadConfig, rng: Random) -> Arrays:
        targets = build_span_targets(packed) | build_cloze_targets(packed)
        if packed.use_lexicon_features:
            targets["typo_features"] = pack_typo_features(packed)
        return targets

    def compute_loss_terms(self, states: Tensor, batch: Batch, targets: Tensors) -> LossTerms:
        inputs = states
        if self.config["use_lexicon_features"]:
            # A product with multi-hot rows has a much faster backward pass than a lookup.
            table, indices = self.typo_features.weight, targets["typo_features"].long()
            multi_hot = states.new_zeros(len(indices), len(table)).scatter_(1, indices, 1.0)
            inputs = states + (multi_hot @ table).view_as(states)
        features, unit_logits = self.compute_features(inputs, batch.mask, batch)
        tags, is_labelled = targets["tags"].long(), targets["is_labelled"]
        is_tagged, weight = tags >= 0, 0.5 if self.pointer else 1.0
        tag_logits, tag_weights = self.tags(features).flatten(0, 1), self.class_weights[tags]
        use_distillation = batch.use_distillation
        terms = {
            "unit": self.build_unit_term(unit_logits, batch, weight),
            "tags": LossTerm(
                tag_logits, tags, use_distillation, weight * tag_weights * is_tagged, is_labelled
            ),
        }
        if self.pointer:
            starts, lengths = (each.flatten(0, 1) for each in self.pointer(features, batch.mask))
            start_probabilities = starts.detach().sigmoid() * batch.is_character[:, None]
            terms["starts"] = LossTerm(
                starts,
                targets["starts"],
                use_distillation[:, None],
                batch.is_token[:, None],
                is_labelled[:, None],
                confidence=is_tagged[:, None],
            )
            terms["lengths"] = LossTerm(
                lengths,
                targets["lengths"],
                use_distillation[:, None],
                _LENGTH_LOSS_WEIGHT,
                is_labelled[:, None],
                confidence=torch.stack([start_probabilities[:, i] for i in POINTER_TYPES], 1),
            )
        if self.cloze_classifier:
            tokens = targets["cloze_tokens"]
            logits = self.cloze_classifier(select_tokens(states, tokens))
            terms["cloze"] = LossTerm(
                logits, targets["cloze_labels"], use_distillation[tokens[:, 1]], _CLOZE_LOSS_WEIGHT
            )
        return terms

    def predict_spans(
        self, states: Tensor, mask: Tensor, lexicon_features: Tensor | None = None
    ) -> Tensors:
        """Probabilities: of any error, of tags, and of the pointer's starts and lengths."""
        if lexicon_features is not None:
            states = states + self.typo_features(lexicon_features).sum(2)
        features, unit_logits = self.compute_features(states, mask)
        tags = self.tags(features).float().softmax(-1)
        outputs = {"error_probability": unit_logits.sigmoid(), "tags": tags}
        if self.pointer is None:
            return outputs
        starts, lengths = self.pointer(features, mask)
        return outputs | {"starts": starts.sigmoid(), "lengths": lengths.softmax(-1)}

    def score_cloze_spans(self, states: Tensor) -> Tensors:
        assert self.cloze_classifier is not None
        return {"log_odds": self.cloze_classifier(states)}

    def get_example_inputs(self, method: str, states: Tensor, mask: Tensor) -> Tensors:
        if method == "score_cloze_spans":
            return {"states": states[0].unfold(0, 5, 1).transpose(1, 2).contiguous()}
        inputs = {"states": states, "mask": mask}
        if self.config["use_lexicon_features"]:
            inputs["lexicon_features"] = mask.new_zeros(*mask.shape, len(NEIGHBOUR_OFFSETS))
        return inputs
