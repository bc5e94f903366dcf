"""The edit decoder: an NMT decoder that generates a correction's edits, and skips what is kept."""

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
    select_tokens,
)
from cged.models.layers.losses import LossTerm
from cged.models.nmt.edit_layers import ExtentPointer, History, StartPointer
from cged.models.nmt.edit_sequence import SLOT_COUNT
from cged.models.nmt.edit_targets import EditTargetBuilder

_HISTORY_WIDTH = 256
_DEFAULT_BEAM_COUNT = 4
_EXTENT_LOSS_WEIGHT = 0.5
_SPAN_ENDS = slice(1, 3)  # among the five tokens that represent a span
_PREVIOUS_CHARACTER = 1  # among the replacement head's codes


class EditDecoder(UnitClassifier):
    graph_methods = ("encode_source", "predict_edit_start", "predict_edit_character")

    def __init__(self, config: HeadConfig, context: HeadContext) -> None:
        super().__init__(config, context)
        assert context.replacement_head is not None
        self.replacement_head = context.replacement_head
        self.starts = StartPointer(self.width, _HISTORY_WIDTH)
        self.extents = ExtentPointer(self.width)
        embedding_width = self.replacement_head.previous.in_features
        self.history = History(context.state_width, embedding_width, _HISTORY_WIDTH)
        # The replacement head reads the history as a change to the current token's state.
        self.recall = nn.Linear(_HISTORY_WIDTH, context.state_width, bias=False)
        nn.init.zeros_(self.recall.weight)
        self.inference = {"beams": _DEFAULT_BEAM_COUNT}

    @classmethod
    def requires_replacement_head(cls, config: HeadConfig) -> bool:
        return True

    @classmethod
    def build_targets(cls, packed: PackedExamples, config: HeadConfig, rng: Random) -> Arrays:
        return EditTargetBuilder(packed).build_arrays()

    def _embed_steps(self, span_ends: Tensor, codes: Tensor, types: Tensor) -> Tensor:
        previous = self.replacement_head.characters.embed_answers(codes[:, _PREVIOUS_CHARACTER])
        return self.history.embed_steps(span_ends, types, previous).float()

    def compute_loss_terms(self, states: Tensor, batch: Batch, targets: Tensors) -> LossTerms:
        features, unit_logits = self.compute_features(states, batch.mask, batch)
        span_ends = select_tokens(states, targets["tokens"][:, _SPAN_ENDS])
        steps = self._embed_steps(span_ends, targets["codes"], targets["step_type"])
        padded_steps = functional.pad(steps, (0, 0, 0, 1))[None]
        histories = self.history(select_tokens(padded_steps, targets["step_grid"]))
        state_changes = self.recall(histories[targets["step_sequence"], targets["step_time"]])
        tokens = targets["extent_token"]
        extents = self.extents(features, batch.mask).flatten(0, 1)[tokens, targets["extent_column"]]
        return {
            "unit": self.build_unit_term(unit_logits, batch, 1.0),
            "starts": self._build_start_term(features, histories, batch, targets),
            "extents": LossTerm(
                extents,
                targets["extent_label"],
                batch.use_distillation[tokens],
                _EXTENT_LOSS_WEIGHT,
            ),
            "characters": self.replacement_head.build_loss_term(
                states, batch, targets, state_changes
            ),
        }

    def _build_start_term(
        self, features: Tensor, histories: Tensor, batch: Batch, targets: Tensors
    ) -> LossTerm:
        rows, last_edited, stops = targets["row"], targets["last_edited"], targets["stop"][:, None]
        logits = self.starts(
            histories[targets["sequence"], targets["time"]],
            last_edited[:, None],
            self.starts.keys(features).index_select(0, rows),
            self.starts.direct(features).index_select(0, rows),
        ).flatten(1)
        slots = torch.arange(logits.shape[1], device=logits.device)
        is_taken = (slots == stops) & (targets["ends_in_edit"][:, None] > 0)
        is_passed = (targets["cursor"][:, None] <= slots) & (slots < stops)
        use_distillation = batch.use_distillation.view_as(batch.mask)[rows, last_edited, None]
        is_labelled = targets["labelled_types"][:, slots % SLOT_COUNT]
        return LossTerm(logits, is_taken, use_distillation, is_passed | is_taken, is_labelled)

    def encode_source(self, states: Tensor, mask: Tensor) -> Tensors:
        """All that does not depend on earlier edits, once for each text."""
        features, unit_logits = self.compute_features(states, mask)
        return {
            "error_probability": unit_logits.sigmoid(),
            "keys": self.starts.keys(features).float(),
            "starts": self.starts.direct(features).float(),
            "extents": self.extents(features, mask).softmax(-1),
            "first_history": states.new_zeros(states.shape[0], _HISTORY_WIDTH),
        }

    def predict_edit_start(
        self, history: Tensor, last_edited: Tensor, keys: Tensor, starts: Tensor
    ) -> Tensors:
        return {"hazards": self.starts(history, last_edited, keys, starts).sigmoid()}

    def predict_edit_character(
        self,
        history: Tensor,
        types: Tensor,
        states: Tensor,
        codes: Tensor,
        lexicon_features: Tensor | None = None,
    ) -> Tensors:
        """One step of N replacements. `types` is [N, 1]; the rest go to the replacement head."""
        steps = self._embed_steps(states[:, _SPAN_ENDS], codes, types[:, 0])
        history = self.history.cell(steps, history)
        logits = self.replacement_head(states, codes, lexicon_features, self.recall(history))
        return {"characters": logits.softmax(-1), "new_history": history.float()}

    def get_example_inputs(self, method: str, states: Tensor, mask: Tensor) -> Tensors:
        if method == "predict_edit_start":
            source = self.encode_source(states, mask)
            history = source["first_history"]
            inputs = {name: source[name] for name in ("keys", "starts")}
            return {"history": history, "last_edited": history[:, :1].long(), **inputs}
        if method == "predict_edit_character":
            inputs = self.replacement_head.get_example_inputs(states)
            history = states.new_zeros(len(inputs["states"]), _HISTORY_WIDTH)
            return {"history": history, "types": history[:, :1].long(), **inputs}
        return {"states": states, "mask": mask}
