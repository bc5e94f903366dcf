"""Learn the annotator's preferences from gold spans.

    python train_scripts/learn_annotator.py data/prepared/hsk.jsonl

Prints position F1 on a tenth of the pairs that is held out, then fits all and writes the table.
"""

import json
import sys
from collections import Counter

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from annotate.align import Change
from annotate.annotator import Annotator
from annotate.edits import M
from annotate.features import EditFeatures
from cged.formats.files import write_lines
from cged.formats.inputs import read_records
from cged.parallel_text.annotator import WEIGHTS_PATH
from cged.scoring.evaluation import CgedEvaluation
from cged.text.units import TextUnit

_MIN_FEATURE_COUNT = 4
_MIN_WEIGHT = 0.15
# The training files often mark part of a word, but later editions mark all of it. This costs about
# 0.01 F1 on held-out training pairs, and is the smallest that gives 幸富 → 幸福 as one word.
_PART_OF_WORD_PENALTY = 2.0


class RecordingAnnotator(Annotator):
    """Records each edit that the annotator scores, and whether the gold has it."""

    scores_single_candidates = True

    def __init__(self) -> None:
        super().__init__({})
        self.gold: set[tuple[int, int, str]] = set()
        self.features: list[list[str]] = []
        self.labels: list[bool] = []

    def compute_probability(self, features: EditFeatures, change: Change) -> float:
        shape, lexical_features = features
        start = change.start + 1
        is_in_gold = (start, start if shape.type is M else change.end, shape.type) in self.gold
        self.features.append([*shape.list_features(), *lexical_features])
        self.labels.append(is_in_gold)
        return float(is_in_gold)


def fit_weights(units: list[TextUnit]) -> dict[str, float]:
    recorder = RecordingAnnotator()
    for unit in units:
        recorder.gold = {edit.span for edit in unit.edits or ()}
        recorder.annotate(unit.text, unit.corrected or "")
    counts = Counter(feature for row in recorder.features for feature in row)
    vectorizer = DictVectorizer()
    rows = [{f: 1 for f in row if counts[f] >= _MIN_FEATURE_COUNT} for row in recorder.features]
    model = LogisticRegression(alpha=2, fit_intercept=False, max_iter=500)
    model.fit(vectorizer.fit_transform(rows), recorder.labels)
    weights = dict(zip(vectorizer.feature_names_, model.coef_[0].tolist(), strict=True))
    for name in weights:
        if name.startswith("S words ") and name.split()[-1].startswith("-"):
            weights[name] -= _PART_OF_WORD_PENALTY
    return {name: round(w, 2) for name, w in weights.items() if abs(w) >= _MIN_WEIGHT}


def main(paths: list[str]) -> None:
    units = [unit for path in paths for unit in read_records(path) if unit.edits and unit.corrected]
    annotator = Annotator(fit_weights([unit for index, unit in enumerate(units) if index % 10]))
    held_out = dict(enumerate(units[::10]))
    run = {str(i): annotator.annotate(u.text, u.corrected or "") for i, u in held_out.items()}
    evaluation = CgedEvaluation(run, {str(i): list(u.edits or ()) for i, u in held_out.items()})
    by_type = " ".join(f"{t} {c.f1:.3f}" for t, c in evaluation.count_by_type("position").items())
    f1 = evaluation.get_scores().position.f1
    print(f"{len(units)} pairs; held-out position F1 {f1:.3f}: {by_type}")
    table = {"version": 1, "weights": fit_weights(units)}
    write_lines(WEIGHTS_PATH, [json.dumps(table, ensure_ascii=False, indent=0)])


if __name__ == "__main__":
    main(sys.argv[1:])
