"""Identifying the official test sets, and the results published on them."""

from collections.abc import Iterable
from hashlib import sha256
from itertools import starmap
from typing import NamedTuple

from annotate.edits import Edit
from cged.text.units import Labels

_MEASURES = "fpr", "detection", "identification", "position", "correction_top1", "com"


class TestSet(NamedTuple):
    name: str
    rules: str
    results: dict[str, dict[str, float]] | None = None  # by system, then by measure


def _name_measures(*values: float | None) -> dict[str, float]:
    return {name: x for name, x in zip(_MEASURES, values, strict=False) if x is not None}


# Sources: Rao et al. 2018 and 2020. For 2020, COM is derived from the other columns.
_RESULTS_2020 = {
    "UNIPUS-Flaubert run 1": _name_measures(0.251, 0.848, 0.589, 0.314, 0.189, 0.422),
    "UNIPUS-Flaubert run 3": _name_measures(0.476, 0.897, 0.646, 0.293, 0.179, 0.385),
    "YD_NLP run 1": _name_measures(0.205, 0.886, 0.645, 0.376, 0.185, 0.472),
    "best of each column": _name_measures(None, 0.912, 0.674, 0.404, 0.189),
}
_RESULTS_2018 = {
    "best of each column": _name_measures(None, 0.756, 0.550, 0.361) | {"correction": 0.172}
}
_TEST_SETS = {  # by unit count and fingerprint
    (1457, "be975b70673c8daa"): TestSet("CGED 2020", "2018", _RESULTS_2020),
    (3546, "a0175b2c06728bf5"): TestSet("CGED 2018", "2018", _RESULTS_2018),
    (3150, "f65435fb8afd6443"): TestSet("CGED 2017", "2016"),
    (3011, "ca1fe8474d57c37b"): TestSet("CGED 2016 HSK", "2016"),
    (3528, "f18c88a42bc6f47c"): TestSet("CGED 2016 TOCFL", "2016"),
    (1000, "f0e75aa351e3a77e"): TestSet("CGED 2015", "2015"),
    (1750, "07bb14ba02e9bef9"): TestSet("CGED 2014", "2014"),
}


def format_spans(unit_id: str, edits: Iterable[Edit]) -> str:
    """The text from which a unit's checksum is computed. The order of `edits` does not count."""
    return f"{unit_id} {sorted({(edit.start, edit.end, str(edit.type)) for edit in edits})}"


def compute_fingerprint(gold: Labels) -> str:
    """A digest of the ids, spans and types in `gold`, independent of their order."""
    return sha256("\n".join(sorted(starmap(format_spans, gold.items()))).encode()).hexdigest()[:16]


def identify_test_set(gold: Labels) -> TestSet | None:
    if all(len(gold) != unit_count for unit_count, _ in _TEST_SETS):
        return None
    return _TEST_SETS.get((len(gold), compute_fingerprint(gold)))


def choose_rules(gold: Labels) -> str:
    """The edition that `gold` belongs to, or else the one that its edits suggest."""
    if test_set := identify_test_set(gold):
        return test_set.rules
    edits = [edit for edits in gold.values() for edit in edits]
    if edits and not any(edit.start for edit in edits):
        return "2014"
    return "2018" if any(edit.answers for edit in edits) else "2016"
