"""The edit decoder's layers. Shapes: B texts of L tokens, and N steps or sequences."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cged.models.layers.head import mask_end_tokens, shift_left
from cged.models.nmt.edit_sequence import MAX_EXTENT_LENGTH, SLOT_COUNT

_START_WIDTH, _EXTENT_WIDTH = 96, 64
_MAX_DISTANCE = 16  # tokens after the last edit; beyond that, distances are alike
_INITIAL_LOG_ODDS = -4.5  # of a slot's hazard: about one slot in 90 starts an edit
_EXTENT_DECAY = 1.5  # at first, a span of n characters is as likely as n ** -1.5
_IMPOSSIBLE_LOGIT = -1e4


class StartPointer(nn.Module):
    """Where the next edit starts, and its type: a hazard for each slot.

    A token's own features give log-odds directly, so the pointer learns as fast as a tagger. An
    additive attention from the decoder's state then raises or lowers them: after 虽然 is put in,
    a missing 但是 further on grows likelier.
    """

    def __init__(self, feature_width: int, history_width: int) -> None:
        super().__init__()
        self.direct = nn.Linear(feature_width, SLOT_COUNT)
        self.keys = nn.Linear(feature_width, _START_WIDTH)
        self.query = nn.Linear(history_width, _START_WIDTH)
        self.distances = nn.Embedding(_MAX_DISTANCE + 1, _START_WIDTH)
        self.change = nn.Linear(_START_WIDTH, SLOT_COUNT, bias=False)
        nn.init.constant_(self.direct.bias, _INITIAL_LOG_ODDS)
        nn.init.normal_(self.distances.weight, std=0.3)

    def forward(self, history: Tensor, last_edited: Tensor, keys: Tensor, starts: Tensor) -> Tensor:
        """Logits [N, L, SLOT_COUNT], from states [N, width] and the last edited tokens [N, 1].

        `keys` and `starts` are `self.keys` and `self.direct` of each sequence's text.
        """
        tokens = torch.arange(keys.shape[1], device=keys.device)
        distances = (tokens - last_edited).clamp(0, _MAX_DISTANCE)
        attended = functional.relu(keys + self.query(history)[:, None] + self.distances(distances))
        log_odds: Tensor = starts.float() + self.change(attended).float()
        return log_odds


class ExtentPointer(nn.Module):
    """Where an edit ends, and a move's pivot. Each span is scored by its two ends and its size."""

    def __init__(self, feature_width: int) -> None:
        super().__init__()
        self.direct = nn.Linear(feature_width, SLOT_COUNT * MAX_EXTENT_LENGTH)
        self.first = nn.Linear(feature_width, _EXTENT_WIDTH)
        self.last = nn.Linear(2 * feature_width, _EXTENT_WIDTH)
        self.sizes = nn.Parameter(0.3 * torch.randn(MAX_EXTENT_LENGTH, _EXTENT_WIDTH))
        self.change = nn.Linear(_EXTENT_WIDTH, SLOT_COUNT, bias=False)
        lengths = torch.arange(1.0, MAX_EXTENT_LENGTH + 1)
        self.direct.bias.data = -_EXTENT_DECAY * lengths.log().repeat(SLOT_COUNT)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        """From features [B, L, width] to logits [B, L, SLOT_COUNT, MAX_EXTENT_LENGTH]."""
        tokens = torch.arange(mask.shape[1], device=mask.device)
        ends = tokens[:, None] + torch.arange(MAX_EXTENT_LENGTH, device=mask.device)  # [L, extent]
        # An end is seen with the token after it, which tells whether a word ends there.
        last = self.last(torch.cat([features, shift_left(features)], -1))
        last = functional.pad(last, (0, 0, 0, MAX_EXTENT_LENGTH))[:, ends]
        spans = functional.relu(self.first(features)[:, :, None] + self.sizes + last)
        direct = self.direct(features).unflatten(-1, (SLOT_COUNT, MAX_EXTENT_LENGTH))
        logits: Tensor = direct.float() + self.change(spans).transpose(2, 3).float()
        end_mask = functional.pad(mask_end_tokens(mask), (0, MAX_EXTENT_LENGTH))[:, ends]
        is_outside = end_mask != mask[:, :, None]
        return logits.masked_fill(is_outside[:, :, None], _IMPOSSIBLE_LOGIT)


class History(nn.Module):
    """A recurrent state that reads each edit's span and type, then its replacement."""

    def __init__(self, state_width: int, embedding_width: int, width: int) -> None:
        super().__init__()
        self.span = nn.Linear(2 * state_width, width)
        self.types = nn.Embedding(SLOT_COUNT, width)
        self.character = nn.Linear(embedding_width, width)
        self.cell = nn.GRUCell(width, width)
        nn.init.normal_(self.types.weight, std=0.5)

    def embed_steps(self, ends: Tensor, types: Tensor, previous: Tensor) -> Tensor:
        """From a span's end states [N, 2, width] and the last character's embedding [N, width]."""
        previous = functional.layer_norm(previous, (self.character.in_features,))
        inputs: Tensor = self.span(ends.flatten(1)) + self.types(types) + self.character(previous)
        return inputs

    def forward(self, inputs: Tensor) -> Tensor:
        """Whole sequences [N, T, width] to the states [N, T + 1, width] after 0 to T steps."""
        states = [torch.zeros_like(inputs[:, 0])]
        for step in inputs.unbind(1):
            states.append(self.cell(step, states[-1]))
        return torch.stack(states, 1)
