"""How well a model tells erroneous sentences from correct ones.

    python benchmarks/acceptability.py MODEL LABELLED

LABELLED has `label<tab>sentence` lines, or is any corpus with edits.
"""

import sys
from pathlib import Path

from cged.data.corpora import annotate_records, stream_records
from cged.models.model import load_model
from cged.scoring.binary import compute_binary_scores


def main(model: str, labelled: str) -> None:
    units = annotate_records(stream_records(Path(labelled), "acceptability"), labelled)
    probabilities = [each.error_probability for each in load_model(model).propose(units)]
    scores = compute_binary_scores(probabilities, [unit.has_error for unit in units])
    print(f"{len(units)} units:", ", ".join(f"{name} {x:.3f}" for name, x in scores.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
