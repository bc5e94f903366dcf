"""The PyTorch model: one encoder, named heads, and the replacement head that they share."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from cged.errors import InputError
from cged.models.correction.character_tagger import CharacterTagger
from cged.models.correction.edit_tagger import EditTagger
from cged.models.layers.encoder import (
    get_masked_lm_head,
    load_base_model,
    load_tokenizer,
    select_trained_weights,
)
from cged.models.layers.head import (
    DEFAULT_HEAD_WIDTH,
    SAMPLE_TEXTS,
    Batch,
    Head,
    HeadContext,
    Tensors,
    UnitClassifier,
)
from cged.models.layers.replacement_head import ReplacementHead
from cged.models.layers.subwords import SubwordEncoder
from cged.models.nmt.edit_decoder import EditDecoder
from cged.models.nmt.transformer_head import TransformerHead
from cged.models.position.tagger import PositionTagger
from cged.models.syntax.head import SyntaxHead
from cged.text.vocabulary import Vocabulary

HEAD_CLASSES: dict[str, type[Head]] = {
    "position_tagger": PositionTagger,
    "character_tagger": CharacterTagger,
    "edit_tagger": EditTagger,
    "edit_decoder": EditDecoder,
    "transformer": TransformerHead,
    "unit_classifier": UnitClassifier,
    "syntax": SyntaxHead,
}
_PACKABLE_MODEL_TYPES = ("bert", "electra")  # they take position ids and a full attention mask
_BLOCKED_SCORE = -1e4


class MultiTaskModel(nn.Module):
    """Built from a model directory's `metadata` and `vocabulary`. The first head is primary.

    `pretrained` reads the encoder's weights from the base model; otherwise they start random.
    """

    encoder: Any
    heads: Any  # a ModuleDict of Head

    def __init__(self, metadata: Mapping[str, Any], vocabulary: Vocabulary, pretrained: bool):
        super().__init__()
        self.metadata, self.vocabulary = metadata, vocabulary
        settings = metadata["encoder"]
        heads = {
            name: (HEAD_CLASSES[head["architecture"]], head["config"])
            for name, head in metadata["heads"].items()
        }
        primary_class, primary_config = next(iter(heads.values()))
        self.has_frozen_encoder = primary_class is TransformerHead
        self.stores_encoder = not (
            pretrained and (settings["lora_rank"] or self.has_frozen_encoder)
        )
        self.encoder = masked_lm = None
        if not self.has_frozen_encoder or primary_config["fused"]:
            base_model = load_base_model(settings, pretrained)
            self.encoder = base_model.base_model
            masked_lm = get_masked_lm_head(base_model) if pretrained else None
            select_trained_weights(
                self.encoder, settings["lora_rank"], settings["first_tuned_layer"]
            )
            if self.has_frozen_encoder:
                self.encoder.requires_grad_(False)
        self.use_lexicon_features = bool(primary_config.get("use_lexicon_features"))
        self.replacement_head = None
        if any(each.requires_replacement_head(config) for each, config in heads.values()):
            width = primary_config.get("width", DEFAULT_HEAD_WIDTH)
            self.replacement_head = ReplacementHead(
                self.encoder, masked_lm, vocabulary, self.use_lexicon_features, width
            )
        state_width = self.encoder.config.hidden_size if self.encoder else 0
        context = HeadContext(
            state_width, vocabulary, self.encoder, masked_lm, self.replacement_head
        )
        self.heads = nn.ModuleDict(
            {n: each(config, context) for n, (each, config) in heads.items()}
        )

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def supports_packing(self) -> bool:
        settings = self.metadata["encoder"]
        return (
            settings["config"]["model_type"] in _PACKABLE_MODEL_TYPES
            and not settings["subwords"]
            and all(head.supports_packing for head in self.heads.values())
        )

    @cached_property
    def _subword_encoder(self) -> SubwordEncoder:
        settings = self.metadata["encoder"]
        tokenizer = load_tokenizer(settings["name"], settings["revision"])
        return SubwordEncoder(tokenizer, self.vocabulary)

    def encode(self, ids: Tensor, mask: Tensor) -> Tensors:
        """States [B, L, width] for one text a row. `mask` is 0 at padding and 1 elsewhere."""
        if self.metadata["encoder"]["subwords"]:
            return {"states": self._subword_encoder(self.encoder, ids, mask)}
        return {"states": self.encoder(input_ids=ids, attention_mask=mask)[0].float()}

    def encode_batch(self, batch: Batch, all_layers: bool = False) -> list[Tensor]:
        """The states [R, L, width] of the last layer, or with `all_layers` of each layer."""
        if self.encoder is None:
            return [batch.ids.new_zeros(*batch.ids.shape, 0)]
        if not self.supports_packing:
            return [self.encode(batch.ids, batch.mask.clamp(max=1))["states"]]
        is_blocked = batch.mask[:, None, :, None] != batch.mask[:, None, None, :]
        outputs = self.encoder(
            input_ids=batch.ids,
            attention_mask=is_blocked * _BLOCKED_SCORE,
            position_ids=batch.position_ids,
            output_hidden_states=all_layers,
        )
        return list(outputs.hidden_states[1:]) if all_layers else [outputs.last_hidden_state]

    def predict_next_character(
        self, states: Tensor, codes: Tensor, lexicon_features: Tensor | None = None
    ) -> Tensors:
        assert self.replacement_head is not None
        return {"characters": self.replacement_head(states, codes, lexicon_features).softmax(-1)}

    def get_example_inputs(self, head_name: str, method: str) -> Tensors:
        """Typical arguments of the model's or the head's graph method `method`, for tracing."""
        arrays = self.vocabulary.encode(SAMPLE_TEXTS)
        ids, mask = (torch.as_tensor(array, device=self.device) for array in arrays)
        if method == "encode":
            return {"ids": ids, "mask": mask}
        states = self.encode(ids, mask)["states"] if self.encoder else ids.new_zeros(0)
        if method == "predict_next_character" and self.replacement_head:
            return self.replacement_head.get_example_inputs(states)
        inputs: Tensors = self.heads[head_name].get_example_inputs(method, states, mask)
        return inputs

    def get_stored_weights(self) -> Tensors:
        """The parameters that a model directory holds: all but those read from the base model."""
        return {
            name: parameter
            for name, parameter in self.named_parameters()
            if self.stores_encoder or not name.startswith("encoder.") or ".lora_" in name
        }

    @torch.no_grad()
    def load_stored_weights(self, weights: Mapping[str, Any]) -> None:
        """Copy `weights`, which must have the names and shapes of `get_stored_weights`."""
        parameters = self.get_stored_weights()
        if mismatched_names := parameters.keys() ^ weights.keys():
            raise InputError(f"the weight {min(mismatched_names)} does not fit the metadata")
        for name, parameter in parameters.items():
            weight = torch.as_tensor(weights[name])
            if weight.shape != parameter.shape:
                expected = tuple(parameter.shape)
                raise InputError(f"{name} has shape {tuple(weight.shape)}; expected {expected}")
            parameter.copy_(weight)
