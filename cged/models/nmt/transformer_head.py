"""The paper's NMT: a Transformer over characters, optionally fused with the frozen encoder."""

from random import Random

from torch import Tensor

from cged.config.recipe import TransformerSettings
from cged.models.layers.examples import Arrays, PackedExamples
from cged.models.layers.head import (
    SAMPLE_TEXTS,
    Batch,
    Head,
    HeadConfig,
    HeadContext,
    LossTerms,
    Tensors,
)
from cged.models.layers.losses import LossTerm
from cged.models.nmt.symbols import PADDING, Alphabet
from cged.models.nmt.transformer import Transformer

_SAMPLE_PREFIX_LENGTH = 8


class TransformerHead(Head):
    """`inference["fused"]` says whether it reads the encoder's states; a stage sets it."""

    graph_methods = ("encode_source", "predict_next_symbol")
    device_outputs = ("memories", "past", "new_past")
    supports_packing = False
    requires_corrections = True

    def __init__(self, config: HeadConfig, context: HeadContext) -> None:
        super().__init__(config, context)
        keys = config.keys() & TransformerSettings.model_fields.keys()
        self.settings = TransformerSettings(**{key: config[key] for key in keys})
        self.alphabet = Alphabet(context.vocabulary)
        bert_width = context.state_width if config["fused"] else None
        self.transformer = Transformer(self.settings, len(self.alphabet), bert_width)
        self.inference = {"fused": config["fused"], "beams": self.settings.beams}

    @classmethod
    def build_targets(cls, packed: PackedExamples, config: HeadConfig, rng: Random) -> Arrays:
        alphabet = Alphabet(packed.vocabulary)
        return {
            "source": alphabet.encode([example.text for example in packed.examples]),
            "target": alphabet.encode([example.target for example in packed.examples]),
        }

    def compute_loss_terms(self, states: Tensor, batch: Batch, targets: Tensors) -> LossTerms:
        source, target = targets["source"], targets["target"]
        is_fused = self.inference["fused"]
        memories = self.transformer.encode(source, states if is_fused else None)
        past = self.transformer.build_empty_past(source)
        scores = self.transformer.decode(target[:, :-1], past, source, memories, is_fused)[0]
        labels, use_distillation = target[:, 1:], batch.use_distillation[batch.offsets, None]
        smoothing = self.settings.label_smoothing
        term = LossTerm(scores, labels, use_distillation, labels != PADDING)
        return {"characters": term._replace(label_smoothing=smoothing)}

    def encode_source(self, source: Tensor, states: Tensor | None = None) -> Tensors:
        """What the decoder attends to, and its initial state."""
        memories = self.transformer.encode(source, states).float()
        return {"memories": memories, "past": self.transformer.build_empty_past(source)}

    def predict_next_symbol(
        self, written: Tensor, past: Tensor, source: Tensor, memories: Tensor
    ) -> Tensors:
        """The probabilities of the next symbol. `past` covers all of `written` but the last."""
        is_fused = self.inference["fused"]
        scores, past = self.transformer.decode(written, past, source, memories, is_fused)
        return {"symbols": scores[:, -1].exp(), "new_past": past.float()}

    def get_example_inputs(self, method: str, states: Tensor, mask: Tensor) -> Tensors:
        source = mask.new_tensor(self.alphabet.encode(SAMPLE_TEXTS))
        inputs = {"source": source} | ({"states": states} if self.inference["fused"] else {})
        if method == "encode_source":
            return inputs
        encoded, prefix = self.encode_source(**inputs), source[:, :_SAMPLE_PREFIX_LENGTH]
        inputs = {"source": source, "memories": encoded["memories"]}
        past = self.predict_next_symbol(prefix[:, :-1], encoded["past"], **inputs)["new_past"]
        return {"written": prefix, "past": past, **inputs}
