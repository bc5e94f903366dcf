"""What `score` and `compare` print."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cged.errors import abbreviate_list
from cged.scoring.analysis import KindClassifier, group_by_kind, group_by_length, list_outcomes
from cged.scoring.bootstrap import (
    SIGNIFICANCE_LEVEL,
    Difference,
    Intervals,
    choose_resample_count,
    compute_differences,
    find_won_units,
)
from cged.scoring.counts import Counts, F05Scores, LevelScores
from cged.scoring.evaluation import AnyEvaluation, CgedEvaluation
from cged.scoring.known_sets import identify_test_set
from cged.scoring.tables import Table, build_table, format_signature, format_table

Record = dict[str, Any]
_RATES = ("precision", "recall")
_RATE_SUFFIXES = ("_precision", "_recall")  # of a level's columns


@dataclass
class RunResult:
    """A run's evaluation, with the optional parts that were requested."""

    name: str
    evaluation: AnyEvaluation
    intervals: Intervals | None = None
    by_kind: dict[str, Record] | None = None
    by_length: dict[str, Record] | None = None

    @cached_property
    def columns(self) -> Record:
        return dict(self.evaluation.get_scores().get_columns())

    def to_dict(self) -> Record:
        parts = {"by_kind": self.by_kind, "by_length": self.by_length, "intervals": self.intervals}
        requested = {key: part for key, part in parts.items() if part is not None}
        return {"run": self.name} | self.evaluation.to_dict() | requested


def _describe_counts(counts: Counts, metric: str) -> Record:
    if metric == "cged":
        return counts.to_dict()
    return F05Scores(counts.tp, counts.fp, counts.fn).to_dict()


def score_by_kind(evaluation: AnyEvaluation, classify: KindClassifier) -> dict[str, Record]:
    groups = group_by_kind(evaluation, evaluation.texts, classify)
    return {kind: _describe_counts(ids.counts, evaluation.metric) for kind, ids in groups.items()}


def score_by_length(evaluation: AnyEvaluation) -> dict[str, Record]:
    return {
        name: {"units": len(ids)} | evaluation.get_scores(ids).get_columns()
        for name, ids in group_by_length(evaluation).items()
    }


def build_outcome_table(results: Sequence[RunResult], classify: KindClassifier) -> Table:
    """A row for each hit, false alarm and miss of each of `results`."""
    header = "run id outcome start end type original correction alternatives kind source"
    rows: list[Sequence[object]] = [header.split()]
    for result in results:
        texts = result.evaluation.texts
        for unit_id, outcome, edit, kind in list_outcomes(result.evaluation, texts, classify):
            source = texts.get(unit_id, "")
            change = edit.get_source_text(source), edit.replacement, " ".join(edit.answers[1:])
            rows.append([result.name, unit_id, outcome, *edit.span, *change, kind, source])
    return rows


def _format_interval(result: RunResult, measure: str, digits: int = 4) -> str:
    bounds = (result.intervals or {}).get(measure, ())
    return "-".join(f"{bound:.{digits}f}" for bound in bounds)


def _format_levels(result: RunResult) -> Iterator[str]:
    """One run with a row for each level and type."""
    record, scores = result.evaluation.to_dict(), result.evaluation.get_scores()
    rows = {level: record[level] for level in scores.level_names}
    for level in ("position", "correction") if "by_type" in record else ():
        for error_type, counts in record["by_type"][level].items():
            if counts["gold"] or counts["proposed"]:
                rows[f"{level} {error_type}"] = counts
    keys = [key for key in record["detection"] if key not in ("tp", "fp", "fn")]
    header = ["", *keys, "95% of f1" if result.intervals else ""]
    body = ([n, *map(row.get, keys), _format_interval(result, n)] for n, row in rows.items())
    yield from format_table([header, *body], "text")
    counts = f"({scores.false_positives}/{scores.correct_units})"
    yield f"\nFPR {scores.fpr:.4f} {counts} {_format_interval(result, 'fpr')}".rstrip()
    if "com" in record:
        yield f"COM {scores.com:.4f} {_format_interval(result, 'com')}".rstrip()


def _build_overview(results: Sequence[RunResult], columns: Sequence[str]) -> Table:
    """A row for each run and its intervals, then for each published result on the same gold."""
    records: list[Record] = []
    for result in results:
        records.append({"run": result.name} | {name: result.columns[name] for name in columns})
        if (result.intervals or {}).keys() & columns:
            records.append({"run": "  95%"} | {c: _format_interval(result, c, 3) for c in columns})
    first = results[0].evaluation
    if isinstance(first, CgedEvaluation) and (test_set := identify_test_set(first.gold)):
        for system, values in (test_set.results or {}).items():
            if cells := {name: f"{x:.3f} " for name, x in values.items() if name in columns}:
                records.append({"run": f"{test_set.name}: {system}"} | cells)
    return build_table(records)


def _build_overviews(results: Sequence[RunResult], table_format: str) -> list[Table]:
    columns = list(results[0].columns)
    rates = [column for column in columns if column.endswith(_RATE_SUFFIXES)]
    measures = [column for column in columns if column not in rates]
    if table_format == "csv":
        records = []
        for result in results:
            record = {"run": result.name} | {name: result.columns[name] for name in measures}
            for measure, (low, high) in (result.intervals or {}).items():
                record |= {f"{measure}_low": low, f"{measure}_high": high}
            records.append(record | result.columns)
        return [build_table(records)]
    if table_format != "text":  # each level's precision, recall and F1 stand together
        names = (f"{m}{suffix}" for m in measures for suffix in (*_RATE_SUFFIXES, ""))
        return [_build_overview(results, [name for name in names if name in columns])]
    tables = [_build_overview(results, measures)]
    if rates and len(results) > 1:
        tables.append(list(zip(*_build_overview(results, rates), strict=True)))
    return tables


def _build_kind_table(results: Sequence[RunResult], table_format: str) -> Table:
    """Kinds by runs. One run alone also gets its counts."""
    empty = _describe_counts(Counts(0, 0, 0), results[0].evaluation.metric)
    columns = [(r, key) for r in results for key in empty if key in (*_RATES, "f1", "f05")]
    header = ["kind", *(f"{result.name} {key}" for result, key in columns)]
    if len(results) == 1:
        columns = [(results[0], key) for key in empty]
        header = [f"{results[0].name} by kind" if table_format == "text" else "kind", *empty]
    kinds = dict.fromkeys(kind for result in results for kind in result.by_kind or ())
    rows = ([k, *((r.by_kind or {}).get(k, {}).get(key) for r, key in columns)] for k in kinds)
    return [header, *rows]


def _build_length_table(results: Sequence[RunResult], table_format: str) -> Table:
    hidden = () if table_format == "csv" else _RATE_SUFFIXES
    keys = [key for key in ("units", *results[0].columns) if not key.endswith(hidden)]
    rows = (
        [result.name, length, *map(values.get, keys)]
        for result in results
        for length, values in (result.by_length or {}).items()
    )
    return [["run", "length", *keys], *rows]


def _format_json(records: Sequence[Record]) -> list[str]:
    return [json.dumps(records if len(records) > 1 else records[0], ensure_ascii=False, indent=2)]


def _join_blocks(blocks: Iterable[Iterable[str]], footer: str, table_format: str) -> list[str]:
    lines = [line for block in blocks for line in (*block, "")]
    template = {"text": "{}", "markdown": "`{}`", "latex": "% {}"}[table_format]
    return [*lines, template.format(footer)]


def format_scores(
    results: Sequence[RunResult], table_format: str, resample_count: int | None = None
) -> Iterable[str]:
    """The lines of `score`. CSV holds one table: a breakdown if there is one, else the overview."""
    first = results[0]
    signatures = [format_signature(result.evaluation, resample_count) for result in results]
    if table_format == "json":
        pairs = zip(results, signatures, strict=True)
        return _format_json([result.to_dict() | {"signature": text} for result, text in pairs])
    tables, blocks = _build_overviews(results, table_format), []
    has_levels = isinstance(first.evaluation.get_scores(), LevelScores)
    if table_format == "text" and len(results) == 1 and has_levels:
        blocks.append(list(_format_levels(first)))
        if len(tables[0]) <= 2 + bool(first.intervals):  # no published results to stand beside
            tables.clear()
    if first.by_kind is not None:
        tables.append(_build_kind_table(results, table_format))
    if first.by_length is not None:
        tables.append(_build_length_table(results, table_format))
    if table_format == "csv":
        return format_table(tables[-1], "csv")
    blocks += (list(format_table(table, table_format)) for table in tables)
    return _join_blocks(blocks, " ".join(dict.fromkeys(signatures)), table_format)


def _choose_better(measure: str, difference: Difference, names: Sequence[str]) -> str:
    if difference.p_adjusted >= SIGNIFICANCE_LEVEL:
        return ""
    return names[(difference.first > difference.second) == (measure == "fpr")]


def _build_difference_table(
    differences: Mapping[str, Difference], names: Sequence[str], difference_heading: str
) -> Table:
    header = ["", *names, difference_heading, "95% interval", "p", "Holm p", "better"]
    rows: list[Sequence[object]] = [header]
    for measure, difference in differences.items():
        first, second, low, high, *p_values = difference
        interval, better = f"{low:+.4f} to {high:+.4f}", _choose_better(measure, difference, names)
        rows.append([measure, first, second, first - second, interval, *p_values, better])
    return rows


def _list_difference_records(
    pair: Sequence[RunResult], differences: Mapping[str, Difference]
) -> Iterator[Record]:
    names = [result.name for result in pair]
    for measure, difference in differences.items():
        record = {"first_run": names[0], "second_run": names[1], "measure": measure}
        record |= difference._asdict() | {"better": _choose_better(measure, difference, names)}
        yield record | {
            f"{side}_{rate}": result.columns.get(f"{measure}_{rate}", result.columns.get(rate))
            for side, result in zip(("first", "second"), pair, strict=True)
            for rate in _RATES
        }


def _build_pair_record(pair: Sequence[RunResult], differences: Mapping[str, Difference]) -> Record:
    first, second = pair
    first_wins, second_wins = find_won_units(first.evaluation, second.evaluation)
    return {
        "first": first.name,
        "second": second.name,
        "measures": {name: difference._asdict() for name, difference in differences.items()},
        "first_wins": first_wins,
        "second_wins": second_wins,
        "first_scores": first.evaluation.get_scores().to_dict(),
        "second_scores": second.evaluation.get_scores().to_dict(),
    }


def _format_pair(
    pair: Sequence[RunResult], differences: Mapping[str, Difference], table_format: str
) -> Iterator[str]:
    first, second = pair
    if table_format != "text":
        table = _build_difference_table(differences, (first.name, second.name), "difference")
        yield from format_table(table, table_format)
        return
    yield from (f"A: {first.name}", f"B: {second.name}")
    yield from format_table(_build_difference_table(differences, "AB", "A - B"), "text")
    for letter, ids in zip("AB", find_won_units(first.evaluation, second.evaluation), strict=True):
        yield f"{letter} wins {len(ids)} units: {abbreviate_list(ids, 10)}"


def format_comparison(
    results: Sequence[RunResult], table_format: str, resample_count: int | None = None
) -> Iterable[str]:
    """The lines of `compare`: the first of `results` against each of the others."""
    pairs = [(results[0], other) for other in results[1:]]
    test_count = len(pairs) * len(results[0].evaluation.get_scores().get_measures())
    if resample_count is None:
        resample_count = choose_resample_count(test_count)
    evaluations = [(first.evaluation, second.evaluation) for first, second in pairs]
    tests = list(zip(pairs, compute_differences(evaluations, resample_count), strict=True))
    signature = format_signature(results[0].evaluation, resample_count)
    if table_format == "csv":
        records = [record for test in tests for record in _list_difference_records(*test)]
        return format_table(build_table(records), "csv")
    if table_format == "json":
        return _format_json([_build_pair_record(*t) | {"signature": signature} for t in tests])
    blocks: list[Iterable[str]] = [_format_pair(*test, table_format) for test in tests]
    blocks += (format_table(t, table_format) for t in _build_overviews(results, table_format))
    rule = f"Paired bootstrap. Better means Holm p < {SIGNIFICANCE_LEVEL}, over {test_count} tests."
    return _join_blocks(blocks, f"{rule} {signature}", table_format)
