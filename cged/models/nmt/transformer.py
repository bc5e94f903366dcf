"""The Transformer that rewrites a sentence character by character, plain or fused with BERT.

Shapes: B sequences, S source symbols and T output symbols.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cged.config.recipe import TransformerSettings
from cged.models.nmt.attention_features import (
    ALIGNMENT_PRIORS,
    NEIGHBOUR_PRIORS,
    compute_alignment_features,
    compute_neighbour_features,
)
from cged.models.nmt.layers import Attention, DecoderLayer, FusedBlock, encode_positions
from cged.models.nmt.symbols import PADDING

_INITIAL_COPY_LOG_ODDS = 2.0  # at first, 88% of the probability goes to copying
_OUTPUT_SCALE = 0.5  # tied embeddings would make the initial logits too large
_MIN_PROBABILITY = 1e-12  # keeps logarithms finite


def _mask_padding(source: Tensor) -> Tensor:
    """[B, 1, 1, S]: true at the padding keys."""
    return (source == PADDING)[:, None, None]


class Transformer(nn.Module):
    """With `copying`, a pointer may copy a source symbol instead of choosing from the alphabet."""

    def __init__(self, settings: TransformerSettings, symbols: int, bert_width: int | None) -> None:
        super().__init__()
        self.width = width = settings.width
        self.embeddings = nn.Embedding(symbols, width)
        nn.init.normal_(self.embeddings.weight, std=width**-0.5)
        self.dropout = nn.Dropout(settings.dropout)
        self.encoder_layers: Any = nn.ModuleList(
            FusedBlock(settings, bert_width, NEIGHBOUR_PRIORS) for _ in range(settings.layers)
        )
        self.decoder_layers: Any = nn.ModuleList(
            DecoderLayer(settings, bert_width, ALIGNMENT_PRIORS) for _ in range(settings.layers)
        )
        self.source_norm, self.output_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.output_bias = nn.Parameter(torch.zeros(symbols))
        self.pointer = Attention(settings, width, ALIGNMENT_PRIORS) if settings.copying else None
        if settings.copying:
            self.copy_gate = nn.Linear(width, 1)
            nn.init.constant_(self.copy_gate.bias, _INITIAL_COPY_LOG_ODDS)

    def _embed_symbols(self, symbols: Tensor, first: int = 0) -> Tensor:
        """[B, length - first, width], for the symbols from position `first` on."""
        positions = torch.arange(first, symbols.shape[1], device=symbols.device)
        embeddings = self.embeddings(symbols[:, first:]) * self.width**0.5
        embedded: Tensor = self.dropout(embeddings + encode_positions(positions, self.width))
        return embedded

    def encode(self, source: Tensor, bert_states: Tensor | None) -> Tensor:
        """Memories [B, S, attentions, 2 * width]: each decoder layer's, then the pointer's."""
        states, features = self._embed_symbols(source), compute_neighbour_features(source)
        for layer in self.encoder_layers:
            inputs = layer.project_memories(layer.norm(states), bert_states)
            states = layer(states, inputs, _mask_padding(source), features)
        states = self.source_norm(states)
        memories = [
            memory
            for layer in self.decoder_layers
            for memory in layer.fused_block.project_memories(states, bert_states)
        ]
        if self.pointer:
            memories.append(self.pointer.project_memory(states))
        return torch.stack(memories, 2)

    def build_empty_past(self, source: Tensor) -> Tensor:
        shape = source.shape[0], 0, len(self.decoder_layers), 2 * self.width
        return torch.zeros(shape, device=source.device)

    def decode(
        self, written: Tensor, past: Tensor, source: Tensor, memories: Tensor, fused: bool
    ) -> tuple[Tensor, Tensor]:
        """Next-symbol log-probabilities [B, T - P, symbols], and the extended `past`.

        `past` [B, P, layers, 2 * width] caches the keys and values of the first P of `written`.
        """
        past_length, padding = past.shape[1], _mask_padding(source)
        states = self._embed_symbols(written, past_length)
        features = compute_alignment_features(source, written, past_length)
        # One `unbind` has a far cheaper backward pass than a slice for each attention.
        by_attention, per_layer, pasts = memories.unbind(2), 2 if fused else 1, []
        for index, layer in enumerate(self.decoder_layers):
            inputs = by_attention[per_layer * index : per_layer * (index + 1)]
            states, layer_past = layer(states, past[:, :, index], inputs, padding, features)
            pasts.append(layer_past)
        states = self.output_norm(states)
        if self.pointer is None:
            return self._compute_logits(states).log_softmax(-1), torch.stack(pasts, 2)

        copy_weights = self.pointer.compute_weights(states, by_attention[-1], padding, features)
        states = states + self.pointer.combine_values(copy_weights, by_attention[-1])
        gate = self.copy_gate(states).float().sigmoid()  # [B, T, 1]
        copied = gate * copy_weights[:, 0]  # [B, T, S], from the first attention head
        generated = (1 - gate) * self._compute_logits(states).softmax(-1)
        probabilities = generated.scatter_add(2, source[:, None].expand_as(copied), copied)
        return (probabilities + _MIN_PROBABILITY).log(), torch.stack(pasts, 2)

    def _compute_logits(self, states: Tensor) -> Tensor:
        scaled = states * _OUTPUT_SCALE
        return functional.linear(scaled, self.embeddings.weight, self.output_bias).float()
