"""Features for the Transformer's attention: plain facts about each pair of a query and a key.

A correction mostly copies its source. A Transformer needs millions of sentences to learn where it
is in the source, and with these it knows from the first step. Each feature has a *prior*: what it
adds to the attention score before training. A prior of 5 makes a key about 150 times as likely.
"""

import torch
from torch import Tensor
from torch.nn import functional

# In the encoder: a character attends to itself first, and then to its next neighbours.
_PRIOR_BY_OFFSET = {-2: 0.0, -1: 2.0, 0: 5.0, 1: 2.0, 2: 0.0}
NEIGHBOUR_PRIORS = tuple(_PRIOR_BY_OFFSET.values())

# In the decoder: (i, j) says that the i-th source character before the key is the j-th last one
# written. In the examples the source is 我在家学习, and the key is the character to copy next.
_SOURCE_BACK, _WRITTEN_BACK = 4, 3
_MATCHES = [(i, j) for i in range(1, _SOURCE_BACK + 1) for j in range(1, _WRITTEN_BACK + 1)]
_PRIOR_BY_MATCH = {
    (1, 1): 5.0,  # 我在 is written, and 家 follows 在
    (2, 2): 2.5,  # the character before matches too, which tells two 在 apart
    (3, 3): 1.5,  # and the one before that
    (2, 1): 1.0,  # 我在 is written, and 学 is next if 家 is dropped
    (3, 2): 0.5,  # the same, one character further back
}
_DISTANCE_PRIOR = -1.0  # for the log of the key's distance from the position being written
ALIGNMENT_PRIORS = (*(_PRIOR_BY_MATCH.get(match, 0.0) for match in _MATCHES), _DISTANCE_PRIOR)


def compute_neighbour_features(source: Tensor) -> Tensor:
    """[1, queries, keys, 5]: whether the key lies at each of the offsets from the query."""
    positions = torch.arange(source.shape[1], device=source.device)
    offsets = positions[None, :] - positions[:, None]
    return torch.stack([offsets == offset for offset in _PRIOR_BY_OFFSET], -1)[None].float()


def _stack_previous(symbols: Tensor, distances: range, padding_value: int) -> Tensor:
    """[B, length, distances]: the symbol that stands each distance before each position."""
    shifted = (
        functional.pad(symbols, (distance, 0), value=padding_value) for distance in distances
    )
    return torch.stack([row[:, : symbols.shape[1]] for row in shifted], -1)


def compute_alignment_features(source: Tensor, written: Tensor, first_query: int) -> Tensor:
    """[B, queries, keys, 13]: the matches, and the distance. Queries are positions in `written`."""
    # The padding values differ, so that nothing matches before a text's start.
    before_key = _stack_previous(source, range(1, _SOURCE_BACK + 1), padding_value=-1)
    last_written = _stack_previous(written, range(_WRITTEN_BACK), padding_value=-2)[:, first_query:]
    matches = before_key[:, None, :, :, None] == last_written[:, :, None, None, :]
    match_features = matches.flatten(3).float()

    keys = torch.arange(source.shape[1], device=source.device)
    next_positions = torch.arange(first_query, written.shape[1], device=source.device) + 1
    distances = (keys[None, :] - next_positions[:, None]).abs().float().log1p()
    return torch.cat([match_features, distances[..., None].expand_as(match_features[..., :1])], -1)
