"""Measure the explanations: how often the kind is right, how often a rule is stated, and speed.

    python benchmarks/explanations.py PAIRS [--model]

A row of PAIRS is `source<tab>correction...`, after an optional kind or name. With --model,
the model corrects each source, and only its fixes that a listed correction contains are counted.
"""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from annotate.edits import Edit
from cged.explanations import KINDS, classify_edits, explain
from cged.explanations.fixes import build_text_change, group_edits
from cged.explanations.reasons import match_rule
from cged.formats.files import read_lines
from cged.parallel_text.annotator import annotate_pair
from cged.pipeline import load


class Case(NamedTuple):
    kind: str | None
    text: str
    edits: Sequence[Edit]


def read_cases(path: str, use_model: bool) -> list[Case]:
    rows = [line.split("\t") for line in read_lines(path)]
    labelled = [(row.pop(0) if row[0].isascii() else None, row) for row in rows]
    labelled = [(k if k in KINDS else None, row) for k, row in labelled if k != "correct"]
    if not use_model:
        return [Case(kind, row[0], annotate_pair(row[0], row[1])) for kind, row in labelled]
    cases, diagnoses = [], load().diagnose([row[0] for _, row in labelled], use="fix")
    for (kind, (text, *corrections)), diagnosis in zip(labelled, diagnoses, strict=True):
        expected = {edit for correction in corrections for edit in annotate_pair(text, correction)}
        edits = [edit._replace(answers=edit.answers[:1]) for edit in diagnosis.fix]
        right = [fix for fix in group_edits(text, edits) if expected.issuperset(fix)]
        cases.append(Case(kind, text, [edit for fix in right for edit in fix]))
    return cases


def main(path: str, *flags: str) -> None:
    cases = [case for case in read_cases(path, "--model" in flags) if case.edits]
    if labelled := [case for case in cases if case.kind]:
        missed = Counter(k for k, text, edits in labelled if {*classify_edits(text, edits)} != {k})
        print(f"right kind: {1 - missed.total() / len(labelled):.1%} of {len(labelled)} sentences")
        print("  missed:", ", ".join(f"{kind} {count}" for kind, count in missed.most_common()))
    rules = [
        match_rule(build_text_change(text, fix)).rule
        for _, text, edits in cases
        for fix in group_edits(text, edits)
    ]
    specific_count = sum(not rule.is_generic for rule in rules)
    print(f"specific rule: {specific_count / len(rules):.1%} of {len(rules)} fixes")
    start_time = time.process_time()
    edit_count = sum(len(explain(text, edits)) for _, text, edits in cases)
    print(f"speed: {edit_count / (time.process_time() - start_time):,.0f} edits a CPU second")


if __name__ == "__main__":
    main(*sys.argv[1:])
