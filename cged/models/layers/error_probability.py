"""The probability that a unit has any error."""

from collections.abc import Sequence

from ensemble.changes import get_scored_probabilities
from ensemble.runs import Prediction, Proposal

MIN_PROPOSAL_PROBABILITY = 0.04
_ODDS_SCALE, _COUNT_EXPONENT, _HEAD_EXPONENT, _MAX_ERROR_EXPONENT = 1.5, 1.5, 0.15, 3


def compute_unit_probability(
    head_probability: float, error_probabilities: Sequence[float]
) -> float:
    """Combine the unit head's probability with the expected number of errors.

    On the development set the sum of `error_probabilities` ranks units better than
    `head_probability` does. The exponents were chosen there.
    """
    head = min(max(head_probability, 0.003), 0.997)
    count_factor = (sum(error_probabilities) + 0.01) ** _COUNT_EXPONENT
    odds: float = _ODDS_SCALE * count_factor * (head / (1 - head)) ** _HEAD_EXPONENT
    # The count alone would let the gate reject a unit whose only error is certain.
    return max(odds / (1 + odds), max(error_probabilities, default=0.0) ** _MAX_ERROR_EXPONENT)


def make_prediction(
    text: str, head_probability: float, proposals: Sequence[Proposal]
) -> Prediction:
    """Return the prediction on `text` with `proposals` as its candidates, none of them chosen."""
    probability = compute_unit_probability(
        head_probability, get_scored_probabilities(text, proposals)
    )
    return Prediction(stated_error_probability=probability, candidates=tuple(proposals))
