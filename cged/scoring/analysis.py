"""Error analysis: by single edit, by kind, by length, and as a threshold moves."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from annotate.edits import Edit
from annotate.segment import remove_whitespace
from cged.scoring.counts import Counts, Scores
from cged.scoring.evaluation import AnyEvaluation
from cged.scoring.statistics import MatchTable
from cged.text.units import Labels
from ensemble.runs import Run

KindClassifier = Callable[[str, Sequence[Edit]], Sequence[str]]
"""Returns the kind of each edit of a text."""

OUTCOMES = ("hit", "false_alarm", "miss")
_LENGTH_LIMITS = (15, 30, 60)
_LENGTH_NAMES = ("1-15", "16-30", "31-60", "61+")


class MatchedIds(NamedTuple):
    """Unit ids, one for each edit, in the order of OUTCOMES."""

    hits: list[str]
    false_alarms: list[str]
    misses: list[str]

    @property
    def counts(self) -> Counts:
        hits = len(self.hits)
        return Counts(hits, hits + len(self.false_alarms), hits + len(self.misses))


def list_outcomes(
    evaluation: AnyEvaluation, texts: Mapping[str, str], classify: KindClassifier
) -> Iterator[tuple[str, str, Edit, str]]:
    """(id, outcome, edit, kind) for each scored edit. A hit or a miss is the gold's edit."""

    def classify_edits(unit_id: str, labels: Labels) -> dict[Edit, str]:
        text = texts.get(unit_id, "")
        edits = [edit for edit in dict.fromkeys(labels.get(unit_id, ())) if edit.is_within(text)]
        return dict(zip(edits, classify(text, edits) if edits else (), strict=True))

    for unit_id, matches in evaluation.get_matches().items():
        gold_kinds = classify_edits(unit_id, evaluation.gold)
        run_kinds = classify_edits(unit_id, evaluation.run) if matches.false_alarms else {}
        for outcome, edits in zip(OUTCOMES, matches, strict=True):
            kinds = run_kinds if outcome == "false_alarm" else gold_kinds
            yield from ((unit_id, outcome, edit, kinds.get(edit, "other")) for edit in edits)


def group_by_kind(
    evaluation: AnyEvaluation, texts: Mapping[str, str], classify: KindClassifier
) -> dict[str, MatchedIds]:
    """The outcomes of each kind that `classify` finds in `texts`, the gold's commonest first."""
    groups: dict[str, MatchedIds] = {}
    for unit_id, outcome, _, kind in list_outcomes(evaluation, texts, classify):
        groups.setdefault(kind, MatchedIds([], [], []))[OUTCOMES.index(outcome)].append(unit_id)
    return dict(sorted(groups.items(), key=lambda item: (-item[1].counts.gold, item[0])))


def group_by_length(evaluation: AnyEvaluation) -> dict[str, list[str]]:
    """The gold's ids by the character count of the source. Empty ranges are left out."""
    groups: dict[str, list[str]] = {name: [] for name in _LENGTH_NAMES}
    for unit_id in evaluation.gold:
        length = len(remove_whitespace(evaluation.texts[unit_id]))
        groups[_LENGTH_NAMES[bisect_left(_LENGTH_LIMITS, length)]].append(unit_id)
    return {name: ids for name, ids in groups.items() if ids}


def compute_threshold_curve(
    run: Run, gold: Labels, step_count: int = 40
) -> Sequence[tuple[float, float, float]]:
    """(FPR, detection F1, position F1) as the threshold on an edit's probability falls."""
    rows = [(i, p) for i, prediction in run.predictions.items() for p in prediction.get_proposals()]
    probabilities = np.array([proposal.probability for _, proposal in rows])
    if len(set(probabilities.tolist())) < 2:
        return []
    table = MatchTable(run.predictions, [(i, p.edit) for i, p in rows], [], gold)
    no_answers, points = np.arange(0), []
    for step in range(step_count - 1, 0, -1):
        edits = np.flatnonzero(probabilities >= step / step_count)
        counts = table.count_by_unit(edits, no_answers, no_answers)
        scores = Scores.from_rows(counts.sum(axis=1).tolist())
        points.append((scores.fpr, scores.detection.f1, scores.position.f1))
    return points
