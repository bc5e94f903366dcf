"""How well `cged assess` judges exercises made from a CGED test set's S errors.

python benchmarks/assess.py INPUT TRUTH [STRIDE [METHOD...]]

STRIDE=8 takes every eighth unit.
"""

import sys

from sklearn import metrics

from cged.assessment.assess import METHODS, assess
from cged.assessment.exercises import Exercise
from cged.assessment.gold_exercises import build_gold_exercises
from cged.formats.inputs import read_units
from cged.parallel_text.readers import read_references


def evaluate_method(exercises: list[Exercise], is_wrong: list[bool], method: str) -> None:
    verdicts = [verdict for group in assess(exercises, method) for verdict in group]
    predicted = [verdict.label == "wrong" for verdict in verdicts]
    forced = [verdict.p_wrong >= 0.5 for verdict in verdicts]
    decided = [verdict.label != "unsure" for verdict in verdicts]
    balanced = metrics.balanced_accuracy_score
    print(
        f"{method}, {len(is_wrong)} answers, unsure counted as not wrong:",
        f"balanced accuracy {balanced(is_wrong, predicted):.3f},",
        f"Matthews {metrics.matthews_corrcoef(is_wrong, predicted):.3f},",
        f"macro F0.5 {metrics.fbeta_score(is_wrong, predicted, beta=0.5, average='macro'):.3f};",
        f"unsure {decided.count(False) / len(is_wrong):.3f};",
        f"false alarms {1 - metrics.recall_score(is_wrong, predicted, pos_label=False):.3f};",
        f"balanced accuracy if forced {balanced(is_wrong, forced):.3f},",
        f"and where not unsure {balanced(is_wrong, predicted, sample_weight=decided):.3f}",
    )


def main(source: str, truth: str, stride: str = "1", *methods: str) -> None:
    labels = read_references(truth).labels
    units = [unit._replace(edits=tuple(labels.get(unit.id, ()))) for unit in read_units(source)]
    for method in methods or METHODS:
        evaluate_method(*build_gold_exercises(units[:: int(stride)]), method)


if __name__ == "__main__":
    main(*sys.argv[1:])
