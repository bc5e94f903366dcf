"""The report on runs against a gold. Every count on it is a link to the units that it counts."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cache
from itertools import permutations
from typing import Any, NamedTuple

from annotate.edits import Edit, ErrorType
from cged.explanations import classify_edits
from cged.pages.page import render_page
from cged.pages.verdicts import Pair, Verdict, pair_edits
from cged.scoring.analysis import KindClassifier, MatchedIds, compute_threshold_curve, group_by_kind
from cged.scoring.bootstrap import find_won_units
from cged.scoring.counts import LEVELS, F05Scores
from cged.scoring.evaluation import AnyEvaluation, CgedEvaluation, Matches
from cged.scoring.tables import format_signature
from cged.text.units import TextUnit
from ensemble.runs import Run

_MAX_COMMONEST_COUNT = 10
_NO_EDIT = "none"


class _UnitLists:
    """The lists of units that the page's counts lead to, numbered as the template asks."""

    def __init__(self, units: Sequence[TextUnit]) -> None:
        self._rows = {unit.id: row for row, unit in enumerate(units)}
        self.lists: list[dict[str, object]] = []

    def add(self, title: Sequence[str], ids: Sequence[str]) -> int:
        rows = sorted({self._rows[unit_id] for unit_id in ids if unit_id in self._rows})
        outside = sum(unit_id not in self._rows for unit_id in ids)
        counts = {"count": len(ids), "rows": rows, "outside": outside}
        self.lists.append({"title": " · ".join(title), **counts})
        return len(self.lists) - 1


class _Mistake(NamedTuple):
    type: ErrorType
    text: str
    answer: str


def _find_commonest(edits: Iterable[tuple[TextUnit, Edit]]) -> list[tuple[_Mistake, list[str]]]:
    ids: dict[_Mistake, list[str]] = defaultdict(list)
    for unit, edit in edits:
        mistake = _Mistake(edit.type, edit.get_source_text(unit.text), edit.replacement or "")
        ids[mistake].append(unit.id)
    return sorted(ids.items(), key=lambda item: -len(item[1]))[:_MAX_COMMONEST_COUNT]


def _tabulate_mistakes(pairs: Iterable[tuple[TextUnit, Pair]]) -> dict[str, Any]:
    """The matrix of types at one location, and the commonest mistakes of each verdict."""
    matrix: dict[tuple[str, ...], list[str]] = defaultdict(list)
    edits: dict[Verdict, list[tuple[TextUnit, Edit]]] = defaultdict(list)
    for unit, pair in pairs:
        matrix[tuple(edit.type if edit else _NO_EDIT for edit in pair)].append(unit.id)
        if pair.expected and not pair.has_same_span:
            edits[Verdict.MISSED].append((unit, pair.expected))
        if pair.predicted:
            edits[pair.judge(Verdict.FALSE_ALARM)].append((unit, pair.predicted))
    verdicts = Verdict.MISSED, Verdict.FALSE_ALARM, Verdict.WRONG_ANSWER
    return {"matrix": matrix, "commonest": {v: _find_commonest(edits[v]) for v in verdicts}}


def _judge_edits(pairs: Sequence[Pair], is_left_out: bool) -> list[object]:
    """The gold's edits and the run's, each with its verdict."""
    gold = [(*pair.expected, pair.judge(Verdict.MISSED)) for pair in pairs if pair.expected]
    run = [(*pair.predicted, pair.judge(Verdict.FALSE_ALARM)) for pair in pairs if pair.predicted]
    return [gold, None if is_left_out else run]


def _match_level(evaluation: CgedEvaluation, level: str) -> MatchedIds:
    hits = evaluation.hits[level]
    sets = hits, evaluation.proposed[level] - hits, evaluation.expected[level] - hits
    return MatchedIds(*([str(element[0]) for element in elements] for elements in sets))


def _match_types(matches: Mapping[str, Matches], types: Container[ErrorType]) -> MatchedIds:
    result = MatchedIds([], [], [])
    for unit_id, own in matches.items():
        for ids, edits in zip(result, own, strict=True):
            ids.extend(unit_id for edit in edits if edit.type in types)
    return result


def _compute_rates(result: MatchedIds, metric: str) -> tuple[float, float, float]:
    if metric != "cged":
        scores = F05Scores(*map(len, result))
        return scores.precision, scores.recall, scores.f05
    return result.counts.precision, result.counts.recall, result.counts.f1


def _build_section(
    run: Run, evaluation: AnyEvaluation, texts: Mapping[str, str], classify: KindClassifier
) -> dict[str, Any]:
    matches = evaluation.get_matches()
    section: dict[str, Any] = {
        "name": run.name,
        "measures": evaluation.get_scores().get_measures(),
        "types": {error_type: _match_types(matches, [error_type]) for error_type in ErrorType},
        "kinds": group_by_kind(evaluation, texts, classify),
        "curve": [],
    }
    if not isinstance(evaluation, CgedEvaluation):
        return section | {"levels": {"all": _match_types(matches, list(ErrorType))}}
    section["levels"] = {level: _match_level(evaluation, level) for level in LEVELS}
    section["flagged"] = evaluation.false_positives
    if evaluation.rules == "2014":  # with no offsets, an edit has no kind and no position
        return section | {"kinds": {}}
    return section | {"curve": compute_threshold_curve(run, evaluation.gold)}


def _find_wins(first: AnyEvaluation, second: AnyEvaluation) -> dict[str, list[str]]:
    """The ids on which `first` makes fewer mistakes than `second`: overall (""), and by type."""
    first_counts, second_counts = (
        Counter(
            (edit.type.value, unit_id)
            for unit_id, matches in evaluation.get_matches().items()
            for edit in (*matches.false_alarms, *matches.misses)
        )
        for evaluation in (first, second)
    )
    wins = {"": find_won_units(first, second)[0]}
    for error_type, unit_id in second_counts - first_counts:
        wins.setdefault(error_type, []).append(unit_id)
    return wins


def render_report_page(
    runs: Sequence[Run],
    evaluations: Sequence[AnyEvaluation],
    units: Sequence[TextUnit],
    language: str = "en",
) -> str:
    """Return the HTML that shows `runs`, their `evaluations` and `units`, which cover the gold."""
    gold, texts = evaluations[0].gold, {unit.id: unit.text for unit in units}
    scored = [unit for unit in units if unit.id in gold]
    classify_cached = cache(classify_edits)  # the slow part, and runs share the gold's edits

    def classify(text: str, edits: Sequence[Edit]) -> list[str]:
        return classify_cached(text, tuple(edits))

    sections, judged = [], []
    for run, evaluation in zip(runs, evaluations, strict=True):
        pairs = [
            (u, pair_edits(evaluation.gold[u.id], evaluation.run.get(u.id, ()))) for u in scored
        ]
        mistakes = _tabulate_mistakes((unit, pair) for unit, own in pairs for pair in own)
        sections.append(_build_section(run, evaluation, texts, classify) | mistakes)
        judged.append([_judge_edits(own, unit.id not in evaluation.run) for unit, own in pairs])
    better = {
        f"{first}>{second}": _find_wins(evaluations[first], evaluations[second])
        for first, second in permutations(range(len(runs)), 2)
    }
    lists = _UnitLists(scored)
    data = {
        "names": [run.name for run in runs],
        "units": [(u.id, u.text, sides) for u, *sides in zip(scored, *judged, strict=True)],
        "better": better,
        "lists": lists.lists,  # filled by the template's tables, which come before its data
    }
    return render_page(
        "report.html",
        language,
        data,
        runs=sections,
        better=better,
        add_list=lists.add,
        metric="cged" if evaluations[0].metric == "cged" else "f05",
        compute_rates=_compute_rates,
        types=[*ErrorType, _NO_EDIT],
        signature=format_signature(evaluations[0], None),
        is_report=True,
    )
