"""Predicting which of two essays by one learner came first."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from cged.assessment.essay_features import compute_error_rates, compute_measures, generate_ngrams
from cged.errors import InputError
from cged.extras import require_extra

require_extra("progress", "ordering essays")

# ruff: noqa: E402
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

Pair = tuple[str, str]
Array = Any

_COMPONENT_COUNT = 125
_FOLD_COUNT = 3
_MAX_NGRAM_COUNT = 30_000
_MEASURE_SCALE = 0.1  # scales a standardised measure to match the unit-length n-gram rows
_REPORTED_FEATURE_COUNT = 12


class Ordering(NamedTuple):
    pairs: list[Pair]  # the earlier essay first
    features: list[tuple[str, float]]  # the strongest; a positive one grows with time


def _build_graph(pairs: Array, count: int) -> Array:
    """Return the adjacency matrix of `count` essays, with an edge for each of `pairs`."""
    return sparse.csr_array((np.ones(len(pairs)), pairs.T), shape=(count, count))


def _compute_positions(pairs: Array, count: int) -> Array:
    """Return each essay's position among its learner's `pairs`, from -1 (first) to 1 (last)."""
    before = np.isfinite(sparse.csgraph.shortest_path(_build_graph(pairs, count), unweighted=True))
    earlier, later = before.sum(0) - 1, before.sum(1) - 1
    return (earlier - later) / np.maximum(earlier + later, 1)


def _predict_boosted(reduced: Array, pairs: Array, depth: int) -> Array:
    """Fit the bot.zen regressor on `pairs`, and predict every essay's position."""
    training_rows = np.unique(pairs)
    leaf_size = max(1, min(20, len(training_rows) // 10))
    model = HistGradientBoostingRegressor(
        max_depth=depth, max_iter=80, max_bins=32, min_samples_leaf=leaf_size, random_state=0
    )
    positions = _compute_positions(pairs, len(reduced))
    return model.fit(reduced[training_rows], positions[training_rows]).predict(reduced)


def _fit_linear(matrix: Array, pairs: Array, inverse_penalty: float) -> Array:
    """Fit weights to the differences within `pairs`, where a learner's own habits cancel out."""
    gaps = matrix[pairs[:, 1]] - matrix[pairs[:, 0]]
    model = LogisticRegression(alpha=1 / inverse_penalty, fit_intercept=False, max_iter=5000)
    return model.fit(sparse.vstack([gaps, -gaps]).tocsr(), np.repeat([1, 0], len(pairs))).coef_[0]


def _blend_scores(boosted: Array, linear: Array, ratio: float) -> Array:
    return ratio * boosted / (boosted.std() or 1) + (1 - ratio) * linear / (linear.std() or 1)


def _search_hyperparameters(
    matrix: Array, reduced: Array, pairs: Array
) -> tuple[int, float, float]:
    """Choose depth, inverse penalty and blend ratio by cross-validation over learners."""
    depths, inverse_penalties, ratios = (2, 4), (1.0, 10.0), (0.25, 0.5, 0.0, 0.75, 1.0)
    graph = _build_graph(pairs, len(reduced))
    learners = sparse.csgraph.connected_components(graph, directed=False)[1][pairs[:, 0]]
    distinct = np.unique(learners)
    correct_counts = dict.fromkeys(product(depths, inverse_penalties, ratios), 0)
    folds = KFold(_FOLD_COUNT, shuffle=True, random_state=0)
    for _, held_out in folds.split(distinct) if len(distinct) >= _FOLD_COUNT else ():
        is_held_out = np.isin(learners, distinct[held_out])
        train, test = pairs[~is_held_out], pairs[is_held_out]
        boosted = {depth: _predict_boosted(reduced, train, depth) for depth in depths}
        linear = {c: matrix @ _fit_linear(matrix, train, c) for c in inverse_penalties}
        for depth, inverse_penalty, ratio in correct_counts:
            earlier, later = _blend_scores(boosted[depth], linear[inverse_penalty], ratio)[test.T]
            correct_counts[depth, inverse_penalty, ratio] += int((earlier < later).sum())
    return max(correct_counts, key=correct_counts.__getitem__)


def _build_feature_matrix(
    texts: Sequence[str], tables: Sequence[Mapping[str, float]], training_rows: Array
) -> tuple[Array, list[str]]:
    """Return a row for each essay. The vocabulary and scales are fitted on `training_rows`."""
    min_count = 2 if len(training_rows) > 20 else 1
    words = TfidfVectorizer(
        analyzer=generate_ngrams, min_df=min_count, max_features=_MAX_NGRAM_COUNT, sublinear_tf=True
    )
    try:
        words.fit([texts[index] for index in training_rows])
    except ValueError:
        raise InputError("the training essays have no words in common") from None
    names = sorted({name for index in training_rows for name in tables[index]})
    numbers = np.array([[table.get(name, np.nan) for name in names] for table in tables])
    scaler = make_pipeline(SimpleImputer(), StandardScaler()).fit(numbers[training_rows])
    scaled = scaler.transform(numbers)
    matrix = sparse.hstack([words.transform(texts), _MEASURE_SCALE * scaled.clip(-4, 4)]).tocsr()
    return matrix, [*(f'"{ngram}"' for ngram in words.get_feature_names_out()), *names]


def order_essays(
    essays: Mapping[str, str],
    train: Sequence[Pair],
    pairs: Sequence[Pair],
    features: Mapping[str, Mapping[str, float]] | None = None,
    error_rates: bool = False,
) -> Ordering:
    """Put each of `pairs` in chronological order.

    `essays` maps ids to texts. `train` holds pairs of ids, the earlier first. `features` gives
    further numbers for each id, and `error_rates` adds the rates of diagnosed errors.
    """
    if not train:
        raise InputError("there are no ordered pairs to learn from")
    used_ids = dict.fromkeys(essay_id for pair in (*train, *pairs) for essay_id in pair)
    for essay_id in used_ids:
        if essay_id not in essays:
            raise InputError(f"no essay has the id {essay_id!r}")
        if features is not None and essay_id not in features:
            raise InputError(f"the features have no row for the essay {essay_id!r}")
    # Sorted by text, so that neither ids nor the order within a pair can leak into the answer.
    ids = sorted(used_ids, key=essays.__getitem__)
    rows, texts = {essay_id: row for row, essay_id in enumerate(ids)}, [essays[i] for i in ids]
    rates = compute_error_rates(texts) if error_rates else [{}] * len(ids)
    tables = [
        {**compute_measures(essays[i]), **rate, **(features[i] if features else {})}
        for i, rate in zip(ids, rates, strict=True)
    ]
    ordered = np.array([[rows[earlier], rows[later]] for earlier, later in train])
    training_rows = np.unique(ordered)
    matrix, names = _build_feature_matrix(texts, tables, training_rows)
    component_count = min(_COMPONENT_COUNT, len(training_rows), len(names) - 1)
    reducer = TruncatedSVD(component_count, random_state=0)
    reduced = reducer.fit(matrix[training_rows]).transform(matrix)

    depth, inverse_penalty, ratio = _search_hyperparameters(matrix, reduced, ordered)
    weights = _fit_linear(matrix, ordered, inverse_penalty)
    positions = _blend_scores(_predict_boosted(reduced, ordered, depth), matrix @ weights, ratio)
    effects = weights * np.sqrt(StandardScaler(with_mean=False).fit(matrix[training_rows]).var_)
    strongest = np.argsort(-abs(effects))[:_REPORTED_FEATURE_COUNT]
    sort_keys = {essay_id: (positions[row], row) for essay_id, row in rows.items()}
    return Ordering(
        [(a, b) if sort_keys[a] < sort_keys[b] else (b, a) for a, b in pairs],
        [(names[index], float(effects[index])) for index in strongest],
    )
