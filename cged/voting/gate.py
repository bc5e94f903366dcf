"""Which units a vote may change, judged by the runs with a gate weight alone."""

from collections.abc import Sequence

from ensemble.runs import Run
from ensemble.settings import RunWeights, VoteSettings
from ensemble.vote import EPSILON

_MIN_EDIT_PROBABILITY = 0.15  # for a unit that fails the gate to be searched for fixes


def find_suspect_units(
    runs: Sequence[Run], weights: Sequence[RunWeights], settings: VoteSettings, for_fixes: bool
) -> set[str]:
    """The ids of the units that may get an edit. Runs without a gate weight need read no others.

    `weights` is parallel to `runs`. With `for_fixes`, one probable edit can replace the gate.
    """
    gating = [(run, w.gate_weight) for run, w in zip(runs, weights, strict=True) if w.gate_weight]
    total = sum(weight for _, weight in gating) or 1.0

    def is_suspect(unit_id: str) -> bool:
        weighted = [(run.predictions[unit_id], weight) for run, weight in gating]
        error_probability = sum(p.error_probability * weight for p, weight in weighted) / total
        if error_probability >= settings.gate - 2 * EPSILON:
            return True
        proposals = (proposal for p, _ in weighted for proposal in p.get_proposals())
        return for_fixes and any(p.probability >= _MIN_EDIT_PROBABILITY for p in proposals)

    return set(filter(is_suspect, runs[0].predictions))
