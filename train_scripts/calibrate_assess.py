"""Fit the probabilities of `cged assess` to exercises made from two development sets.

    python train_scripts/calibrate_assess.py DATA [METHOD...]

Methods that are not named keep their coefficients.
"""

import json
import sys
from pathlib import Path

from sklearn.linear_model import LogisticRegression

from cged.assessment.assess import CALIBRATION_PATH, METHODS, score_answers
from cged.assessment.gold_exercises import build_gold_exercises
from cged.data.development_sets import DevelopmentSets
from cged.formats.files import write_lines
from cged.voting.gold import get_gold_labels

_ESSAY_STRIDE = 6  # a few coefficients need no more, and the everyday errors keep their weight


def main(data: str, *methods: str) -> None:
    sets = DevelopmentSets(Path(data))
    edits = get_gold_labels(sets.everyday)
    everyday = [unit._replace(edits=tuple(edits[unit.id])) for unit in sets.everyday]
    exercises, is_wrong = build_gold_exercises([*sets.essays[::_ESSAY_STRIDE], *everyday])
    fitted = json.loads(CALIBRATION_PATH.read_bytes())["methods"] if methods else {}
    for method in methods or METHODS:
        name, (scores,), _ = score_answers(exercises, method)
        # A user's tagger may lack the cloze classifier, so the tags alone are calibrated too.
        variants = {name: scores} | ({"tags": scores[:, :1]} if method == "tagger" else {})
        for name, features in variants.items():
            model = LogisticRegression().fit(features, is_wrong)
            fitted[name] = [round(x, 3) for x in (*model.coef_[0], *model.intercept_)]
            print(f"{name}: accuracy {model.score(features, is_wrong):.3f} on the tuning answers")
    write_lines(CALIBRATION_PATH, [json.dumps({"version": 1, "methods": fitted})])


if __name__ == "__main__":
    main(*sys.argv[1:])
