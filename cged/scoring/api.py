"""Scoring and comparing runs by any metric, from files or from memory."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice, product
from typing import Any, Literal, NamedTuple, overload

from annotate.edits import Edit, S
from cged.errors import InputError, log
from cged.formats.documents import InputOptions
from cged.formats.files import PathLike
from cged.formats.submission import is_upload
from cged.parallel_text.alignment import align_to_units
from cged.parallel_text.corpus import Corpus
from cged.parallel_text.readers import (
    References,
    SystemOutput,
    read_id_list,
    read_references,
    read_system_output,
)
from cged.scoring.bootstrap import DEFAULT_RESAMPLE_COUNT, Difference, compute_differences
from cged.scoring.contamination import warn_of_contamination
from cged.scoring.counts import F05Scores, MetricScores, Scores
from cged.scoring.csc import CscScores, evaluate_csc
from cged.scoring.evaluation import AnyEvaluation, CgedEvaluation
from cged.scoring.f05 import F05Scorer
from cged.scoring.gleu import GleuScores, evaluate_gleu
from cged.scoring.known_sets import choose_rules
from cged.scoring.max_match import evaluate_max_match
from cged.scoring.statistics import RULES
from cged.text.units import Labels

METRICS = ("cged", "f05", "m2", "gleu", "csc")
_EVALUATORS: dict[str, Callable[[Corpus, Corpus], AnyEvaluation]] = {
    "m2": evaluate_max_match,
    "gleu": evaluate_gleu,
    "csc": evaluate_csc,
}
_MIN_NARROWER_RATIO = 0.3  # of the located S edits; word spans give 0.15, character spans 0.4
_MAX_SAMPLE_SIZE = 500  # units
_MAX_EDIT_COUNT = 20  # of each

Ids = PathLike | Iterable[object] | None


class EvaluatedRun(NamedTuple):
    output: Corpus
    evaluation: AnyEvaluation


def _count_narrower(narrow: Labels, wide: Labels) -> tuple[int, int]:
    """Of the S edits in `wide`: how many have a shorter version in `narrow`, and how many any."""
    narrower_count = equal_count = 0
    for unit_id, edits in islice(narrow.items(), _MAX_SAMPLE_SIZE):
        substitutions = [edit for edit in wide.get(unit_id, ()) if edit.type is S]
        for outer, inner in product(substitutions[:_MAX_EDIT_COUNT], edits[:_MAX_EDIT_COUNT]):
            if outer.span == inner.span:
                equal_count += 1
            elif outer.start <= inner.start and inner.bounds[1] <= outer.end and inner.answers:
                is_part = any(inner.answers[0] in answer for answer in outer.answers)
                narrower_count += is_part or not outer.answers
    return narrower_count, narrower_count + equal_count


def _warn_of_span_style(run: Corpus, gold: Corpus) -> None:
    for narrow, wide, spans in (run, gold, "word"), (gold, run, "char"):
        narrower_count, total = _count_narrower(narrow.labels, wide.labels)
        if narrower_count > (0 if is_upload(narrow.name) else _MIN_NARROWER_RATIO * total):
            notice = "%s seems to have character spans and %s word spans, which loses position hits"
            log.warning(f"{notice}: make the run with --spans {spans}", narrow.name, wide.name)
            return


def _evaluate_cged(run: Corpus, gold: Corpus, rules: str) -> CgedEvaluation:
    unscorable = gold.entries.keys() - gold.labels.keys()
    labels = {i: edits for i, edits in run.labels.items() if i not in unscorable}
    if rules == "2014":  # that edition has no offsets
        labels = {i: [Edit(0, 0, edit.type) for edit in edits] for i, edits in labels.items()}
    _warn_of_span_style(run, gold)
    return CgedEvaluation(labels, gold.labels, rules)


def evaluate_runs(
    outputs: Sequence[SystemOutput],
    references: References,
    *,
    metric: str = "cged",
    rules: str | None = None,
    only: Ids = None,
    source: PathLike | None = None,
    options: InputOptions | None = None,
) -> list[EvaluatedRun]:
    """Read, align and evaluate each of `outputs`. The other parameters are those of `score`.

    `options` describe the file that holds the sources: `source` if given, else `references`.
    """
    if metric not in METRICS:
        raise InputError(f"metric={metric!r}; expected one of {', '.join(METRICS)}")
    if rules not in (None, *RULES) or (rules and metric != "cged"):
        raise InputError(f"rules={rules!r}; expected {', '.join(RULES)}, and only for metric cged")
    options, compare_offsets = options or InputOptions(), metric == "cged"
    gold = whole_gold = read_references(references, InputOptions() if source else options)
    inputs = None
    if source:
        from cged.formats.inputs import read_units  # slow to import

        inputs = Corpus.from_units(read_units(source, options), source)
        gold = align_to_units(gold, inputs, on_missing="ignore", compare_offsets=compare_offsets)
    gold = gold.select(read_id_list(only))
    runs = []
    for output in outputs:
        if inputs and not whole_gold.sources:  # a run of plain lines is in the input's order
            selected = inputs.select(gold.sources if gold.superset else None)
            run = read_system_output(output, selected, on_missing="ignore")
            runs.append(align_to_units(run, gold))
        else:
            runs.append(read_system_output(output, gold, compare_offsets=compare_offsets))
    warn_of_contamination(((run.name, run.model) for run in runs), gold)
    evaluations: list[AnyEvaluation]
    if metric == "cged":
        rules = rules or choose_rules(whole_gold.labels)
        evaluations = [_evaluate_cged(run, gold, rules) for run in runs]
    elif metric == "f05":
        evaluations = list(map(F05Scorer(gold).evaluate_run, runs))
    else:
        evaluations = [_EVALUATORS[metric](run, gold) for run in runs]
    texts = {i: text for c in filter(None, [inputs, *runs, gold]) for i, text in c.sources.items()}
    for evaluation in evaluations:
        evaluation.texts = evaluation.texts or texts
    return list(map(EvaluatedRun, runs, evaluations, strict=True))


@overload
def score(
    run: SystemOutput,
    gold: References,
    rules: str | None = None,
    *,
    metric: Literal["cged"] = "cged",
    **options: Any,
) -> Scores: ...
@overload
def score(
    run: SystemOutput, gold: References, *, metric: Literal["f05", "m2"], **options: Any
) -> F05Scores: ...
@overload
def score(
    run: SystemOutput, gold: References, *, metric: Literal["gleu"], **options: Any
) -> GleuScores: ...
@overload
def score(
    run: SystemOutput, gold: References, *, metric: Literal["csc"], **options: Any
) -> CscScores: ...
def score(
    run: SystemOutput,
    gold: References,
    rules: str | None = None,
    *,
    metric: str = "cged",
    **options: Any,
) -> MetricScores:
    """Score `run` against `gold`.

    Args:
        run: A file; or diagnoses, corrected texts or lists of edits, in order or by id.
        gold: A file; edits by id; or rows of a source and its corrections.
        rules: The edition of the shared task; by default the one that suits `gold`.
        metric: cged, f05, m2, gleu or csc.
        **options: `only`, the ids to score, or a file of them; `source`, the input file, where
            `gold` lacks the texts.
    """
    (result,) = evaluate_runs([run], gold, metric=metric, rules=rules, **options)
    scores: MetricScores = result.evaluation.get_scores()
    return scores


def compare(
    first: SystemOutput,
    second: SystemOutput,
    gold: References,
    *,
    resamples: int = DEFAULT_RESAMPLE_COUNT,
    **options: Any,
) -> dict[str, Difference]:
    """Test each measure of `first` against that of `second` by the paired bootstrap.

    Args:
        first, second: Runs, as for `score`.
        gold: As for `score`.
        resamples: The number of resamples.
        **options: `metric`, `rules`, `only` and `source`, as for `score`.
    """
    one, other = evaluate_runs([first, second], gold, **options)
    return compute_differences([(one.evaluation, other.evaluation)], resamples)[0]
