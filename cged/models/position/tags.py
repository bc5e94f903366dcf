"""The position tagger's eight tags, and the span probabilities that they imply."""

from collections.abc import Sequence

import numpy as np

from annotate.edits import Edit, M, R, S, W
from cged.text.vocabulary import Array

TAGS = ("O", "B-S", "I-S", "B-W", "I-W", "B-M", "B-R", "I-R")
SPAN_TYPES = (R, S, W, M)
MAX_SPAN_LENGTH = 32
_BEGIN_TAGS = [TAGS.index(f"B-{error_type}") for error_type in SPAN_TYPES]
_INSIDE_TAGS = [TAGS.index(f"I-{error_type}") for error_type in SPAN_TYPES[:-1]]  # an M has none


def build_tag_ids(length: int, edits: Sequence[Edit]) -> list[int]:
    """A tag for each character and one for the end. Of overlapping edits the shorter one shows."""
    tags = [0] * (length + 1)
    for edit in sorted(edits, key=lambda edit: (edit.start - edit.end, edit.type is not M)):
        tags[edit.start - 1] = TAGS.index(f"B-{edit.type}")
        if edit.type is not M:
            tags[edit.start : edit.end] = [TAGS.index(f"I-{edit.type}")] * (edit.end - edit.start)
    return tags


def compute_span_probabilities(tags: Array) -> Array:
    """From tag probabilities [L, 8] to those of spans [start, type, length - 1]."""
    inside = np.zeros((len(tags) + MAX_SPAN_LENGTH, len(SPAN_TYPES)), np.float32)
    inside[: len(tags), :-1] = tags[:, _INSIDE_TAGS]
    following = inside[np.arange(len(tags))[:, None] + np.arange(1, MAX_SPAN_LENGTH + 1)].mT
    factors = np.concatenate([tags[:, _BEGIN_TAGS, None], following[..., :-1]], -1)
    spans: Array = factors.cumprod(-1) * (1 - following)
    return spans
