"""From one round of edit tags to every probable edit, with its replacements."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from annotate.edits import Edit, M, R, S, W, swap_blocks
from cged.models.correction.edit_labels import Action
from cged.models.layers.engine import Engine
from cged.models.layers.error_probability import MIN_PROPOSAL_PROBABILITY, make_prediction
from cged.models.layers.replacement_decoding import add_replacements
from cged.text.vocabulary import Array
from ensemble.runs import Prediction, Proposal


def find_likely_spans(probabilities: Array, threshold: float) -> Iterator[tuple[int, int, float]]:
    """Yield each (start, end, probability) of at least `threshold` that a span has one tag.

    The tags of neighbours are correlated. So a span's probability is the fraction of all cutoffs
    at which its characters' `probabilities` pass and those of its two neighbours do not.
    """
    padded = [0.0, *probabilities.tolist(), 0.0]
    for start in (np.flatnonzero(probabilities >= threshold) + 1).tolist():
        minimum = 1.0
        for end in range(start, len(probabilities) + 1):
            minimum = min(minimum, padded[end])
            if minimum - padded[start - 1] < threshold:
                break
            if (probability := minimum - max(padded[start - 1], padded[end + 1])) >= threshold:
                yield start, end, probability


def _propose_swap(text: str, actions: Array, start: int, end: int, probability: float) -> Proposal:
    source, inside = text[start - 1 : end], actions[start - 1 : end]
    right, left = inside[:, Action.MOVE_RIGHT] + 1e-6, inside[:, Action.MOVE_LEFT] + 1e-6
    log_odds = np.log(right / left).cumsum()[:-1]  # of a pivot after each character
    pivot = int(log_odds.argmax()) + 1
    pivot_probability = 1 / float(np.exp(log_odds - log_odds.max()).sum())
    edit = Edit(start, end, W, (swap_blocks(source, pivot),))
    return Proposal(edit, probability, (pivot_probability,))


def _find_edits(text: str, actions: Array, appends: Array) -> Iterator[Proposal]:
    """`actions` has a row for each character of `text`, and `appends` one more for the start."""
    for gap in np.flatnonzero(appends >= MIN_PROPOSAL_PROBABILITY).tolist():
        yield Proposal(Edit(gap + 1, gap + 1, M), float(appends[gap]))
    for error_type, action in ((R, Action.DELETE), (S, Action.REPLACE)):
        for start, end, probability in find_likely_spans(
            actions[:, action], MIN_PROPOSAL_PROBABILITY
        ):
            yield Proposal(Edit(start, end, error_type), probability)
    moves = actions[:, Action.MOVE_RIGHT] + actions[:, Action.MOVE_LEFT]
    for start, end, probability in find_likely_spans(moves.clip(max=1), MIN_PROPOSAL_PROBABILITY):
        if end > start:
            yield _propose_swap(text, actions, start, end, probability)


def decode_edit_tags(
    engine: Engine, texts: Sequence[str], _: Mapping[str, Any]
) -> list[Prediction]:
    def decode_batch(batch: list[str]) -> list[Prediction]:
        _, mask, states = engine.encode(batch)
        outputs = engine.run("predict_edit_tags", states=states, mask=mask)
        actions, appends = outputs["actions"], outputs["appends"]
        proposals = [
            list(_find_edits(text, actions[row, 1 : len(text) + 1], appends[row, : len(text) + 1]))
            for row, text in enumerate(batch)
        ]
        proposals = add_replacements(engine, batch, states, proposals)
        head_probabilities = outputs["error_probability"].tolist()
        return list(map(make_prediction, batch, head_probabilities, proposals, strict=True))

    return engine.map_batches(decode_batch, texts)
