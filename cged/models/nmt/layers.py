"""Transformer layers with a second attention, over BERT's states (Zhu et al. 2020).

Shapes: B sequences, Q queries and K keys. A *memory* [B, K, 2 * width] is an attention's keys and
values, which are computed once for a source. Layers normalise their input, not their output.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cged.config.recipe import TransformerSettings

_BLOCKED_SCORE = -1e9
_MAX_WAVELENGTH = 10_000


class Attention(nn.Module):
    """Multi-head attention. Given `priors`, each query also weighs the attention features."""

    def __init__(self, settings: TransformerSettings, key_width: int, priors: Sequence[float] = ()):
        super().__init__()
        self.heads, self.head_width = settings.heads, settings.width // settings.heads
        self.query = nn.Linear(settings.width, settings.width)
        self.key_value = nn.Linear(key_width, 2 * settings.width)
        self.output = nn.Linear(settings.width, settings.width)
        self.feature_weights = None
        if settings.copying and priors:
            self.feature_weights = nn.Linear(settings.width, self.heads * len(priors))
            self.feature_weights.bias.data = torch.tensor(priors).repeat(self.heads)

    def project_memory(self, states: Tensor) -> Tensor:
        memory: Tensor = self.key_value(states)
        return memory

    def _split_heads(self, values: Tensor) -> Tensor:
        """From [B, length, heads * n] to [B, heads, length, n]."""
        return values.reshape(values.shape[0], values.shape[1], self.heads, -1).transpose(1, 2)

    def compute_weights(
        self, states: Tensor, memory: Tensor, blocked: Tensor, features: Tensor | None = None
    ) -> Tensor:
        """[B, heads, Q, K]. `blocked` marks masked keys; `features` is [B, Q, K, features]."""
        queries = self._split_heads(self.query(states))
        keys = self._split_heads(memory)[..., : self.head_width]
        scores = (queries @ keys.transpose(2, 3)).float() / self.head_width**0.5
        if self.feature_weights is not None and features is not None:
            weights = self._split_heads(self.feature_weights(states)).transpose(1, 2)
            scores = scores + (weights @ features.transpose(2, 3)).transpose(1, 2)
        attention: Tensor = scores.masked_fill(blocked, _BLOCKED_SCORE).softmax(-1)
        return attention

    def combine_values(self, weights: Tensor, memory: Tensor) -> Tensor:
        """[B, Q, width]: the values, averaged by the weights."""
        values = self._split_heads(memory)[..., self.head_width :]
        by_head = weights.to(values.dtype) @ values
        gathered: Tensor = self.output(by_head.transpose(1, 2).flatten(2))
        return gathered

    def forward(
        self, states: Tensor, memory: Tensor, blocked: Tensor, features: Tensor | None = None
    ) -> Tensor:
        return self.combine_values(self.compute_weights(states, memory, blocked, features), memory)


class FusedBlock(nn.Module):
    """The mean of two attentions, over the source and over BERT's states, then a feed-forward net.

    This is a whole encoder layer, and the second half of a decoder layer.
    """

    def __init__(
        self, settings: TransformerSettings, bert_width: int | None, priors: Sequence[float]
    ):
        super().__init__()
        self.drop_net, width = settings.drop_net, settings.width
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(settings.dropout)
        self.source_attention = Attention(settings, width, priors)
        self.bert_attention = Attention(settings, bert_width, priors) if bert_width else None
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, settings.feed_forward),
            nn.ReLU(),
            nn.Linear(settings.feed_forward, width),
        )

    def project_memories(self, source_states: Tensor, bert_states: Tensor | None) -> list[Tensor]:
        """One for each attention in use: without BERT's states, the block is a plain one."""
        memories = [self.source_attention.project_memory(source_states)]
        if self.bert_attention is not None and bert_states is not None:
            memories.append(self.bert_attention.project_memory(bert_states))
        return memories

    def _select_branches(self, memories: Sequence[Tensor]) -> list[tuple[Attention, Tensor]]:
        """Drop-net: in training, each attention works alone with probability `drop_net`."""
        over_source = self.source_attention, memories[0]
        if self.bert_attention is None or len(memories) == 1:
            return [over_source]
        over_bert = self.bert_attention, memories[1]
        draw = float(torch.rand(())) if self.training else 1.0
        if draw < self.drop_net:
            return [over_bert]
        return [over_source] if draw < 2 * self.drop_net else [over_source, over_bert]

    def forward(
        self, states: Tensor, memories: Sequence[Tensor], padding: Tensor, features: Tensor
    ) -> Tensor:
        queries = self.norm(states)
        attended = [
            attention(queries, memory, padding, features)
            for attention, memory in self._select_branches(memories)
        ]
        states = states + self.dropout(torch.stack(attended).mean(0))
        result: Tensor = states + self.dropout(self.feed_forward(states))
        return result


class DecoderLayer(nn.Module):
    """Causal self-attention, then attention over the source."""

    def __init__(
        self, settings: TransformerSettings, bert_width: int | None, priors: Sequence[float]
    ):
        super().__init__()
        self.norm, self.dropout = nn.LayerNorm(settings.width), nn.Dropout(settings.dropout)
        self.self_attention = Attention(settings, settings.width)
        self.fused_block = FusedBlock(settings, bert_width, priors)

    def forward(
        self,
        states: Tensor,
        past: Tensor,
        memories: Sequence[Tensor],
        padding: Tensor,
        features: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """The new states, and `past`, the memory of earlier positions, extended by these."""
        queries = self.norm(states)
        memory = self.self_attention.project_memory(queries)
        memory = torch.cat([past.to(memory.dtype), memory], 1)
        positions = torch.arange(memory.shape[1], device=states.device)
        future = positions[None, :] > positions[past.shape[1] :, None]  # [Q, K]
        states = states + self.dropout(self.self_attention(queries, memory, future))
        return self.fused_block(states, memories, padding, features), memory


def encode_positions(positions: Tensor, width: int) -> Tensor:
    """[positions, width]: sines and cosines of the position, at wavelengths from short to long."""
    rates = _MAX_WAVELENGTH ** -torch.linspace(0, 1, width // 2, device=positions.device)
    angles = positions[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], -1)
