"""The settings of a vote, which are also the schema of its TOML file (docs/voting.md)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar

from annotate.edits import MAX_ANSWERS, ErrorType
from annotate.errors import InputError
from ensemble.runs import Run, Use

IDENTITY_CALIBRATION = (1.0, 0.0, 0.0)


def _make_range(minimum: float, maximum: float | None = None) -> object:
    from annotated_types import Interval

    return Interval(ge=minimum, le=maximum)


# A `type` statement is evaluated only by the validation, which bundled settings skip.
type Weight = Annotated[float, _make_range(0)]
type Probability = Annotated[float, _make_range(0, 1)]
type Coefficient = Annotated[float, _make_range(-1000, 1000)]
type Count = Annotated[int, _make_range(0)]
type AnswerCount = Annotated[int, _make_range(0, MAX_ANSWERS)]


class _Table:
    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}


@dataclass(frozen=True)
class RunWeights(_Table):
    weight: Weight = 1.0
    gate_weight: Weight = 1.0
    group: str | None = None
    model: str | None = None
    fix_weight: Weight | None = None  # in marks and corrected text; None: `weight`

    @property
    def weight_in_fixes(self) -> float:
        return self.weight if self.fix_weight is None else self.fix_weight

    @property
    def is_enabled(self) -> bool:
        return bool(self.weight or self.gate_weight or self.fix_weight)


@dataclass(frozen=True)
class Classifier(_Table):
    """A logistic regression over named features, and its decision threshold."""

    threshold: Probability
    coefficients: dict[str, Coefficient]


DEFAULT_CLASSIFIERS = {
    "fix": Classifier(0.3, {"vote_alone": 1.0}),
    "mark": Classifier(0.5, {"location_vote": 1.0}),
    # Fitted on two language models' rewrites of the first 500 sentences of NLPCC 2018.
    "external": Classifier(
        0.32,
        {
            "bias": -1.76,
            "typo": 2.2,
            "size": -0.45,
            "own_probability": 0.6,
            "external_count": 0.7,
            "external_ratio": 0.7,
            "external_elsewhere": -0.25,
        },
    ),
}
_SHAPE_FEATURES = (
    *("bias", "removes", "inserts", "reorders", "several_parts", "punctuation", "typo", "size"),
    *("long_sentence", "long_typo"),
)
_OWN_FEATURES = (
    *(*_SHAPE_FEATURES, "unterminated", "rich_punctuation"),
    *("vote", "vote_alone", "span_vote", "location_vote", "elsewhere", "text_errors"),
)
_EXTERNAL_FEATURES = ("own_probability", "external_count", "external_ratio", "external_elsewhere")
FEATURE_NAMES = {
    "fix": _OWN_FEATURES,
    "mark": _OWN_FEATURES,
    "external": _SHAPE_FEATURES + _EXTERNAL_FEATURES,
}


@dataclass(frozen=True)
class SpanThresholds(_Table):
    """What a span and its answers need to enter a submission."""

    thresholds: dict[ErrorType, Weight] = field(
        default_factory=lambda: dict.fromkeys(ErrorType, 0.5)
    )
    type_threshold: Weight | None = None
    answers: AnswerCount = MAX_ANSWERS
    answer_threshold: Weight = 0.0
    answer_weight: Weight = 0.0
    calibration: tuple[Coefficient, Coefficient, Coefficient] = IDENTITY_CALIBRATION


@dataclass(frozen=True)
class VoteSettings(SpanThresholds):
    groups: dict[str, Weight] = field(default_factory=dict)
    runs: dict[str, RunWeights] = field(default_factory=dict)
    gate: Probability = 0.0
    insist: Probability | None = None
    nbest: Count = 0
    never_flag: tuple[str, ...] = ()
    only_fixes: bool = False
    char: SpanThresholds | None = None
    fix: Classifier | None = None
    mark: Classifier | None = None
    external: Classifier | None = None

    def get_classifier(self, name: str) -> Classifier:
        """The classifier `name` ("fix", "mark" or "external"), or its default."""
        classifier: Classifier = getattr(self, name) or DEFAULT_CLASSIFIERS[name]
        return classifier

    def needs_fixes(self, use: Use, has_external_runs: bool) -> bool:
        """Only a plain submission consists of spans alone."""
        return use != "submission" or self.only_fixes or has_external_runs

    def match_runs(self, runs: Sequence[Run]) -> list[str | None]:
        """Each run's key in `self.runs`: its name, or the only unmatched key of its group."""
        unmatched = {n: w for n, w in self.runs.items() if all(run.name != n for run in runs)}
        names: list[str | None] = []
        for run in runs:
            peers = [name for name, w in unmatched.items() if run.group and w.group == run.group]
            if run.name not in self.runs and len(peers) == 1:
                del unmatched[peers[0]]
                names.append(peers[0])
            else:
                names.append(run.name if run.name in self.runs else None)
        return names

    def get_run_weights(self, runs: Sequence[Run]) -> list[RunWeights]:
        """The weights of each of `runs`, multiplied by its group's. Mismatches raise InputError."""
        groups = {run.group or run.name for run in runs} | {w.group for w in self.runs.values()}
        if unknown := self.groups.keys() - groups:
            raise InputError(f"the settings weight the group {min(unknown)}, which no run has")
        names, weights = self.match_runs(runs), []
        for run, name in zip(runs, names, strict=True):
            if name is None and self.runs:
                known = ", ".join(self.runs)
                raise InputError(f"the settings know the runs {known}, but not {run.name}")
            stored = self.runs.get(name or "", RunWeights())
            factor = self.groups.get(stored.group or run.group or run.name, 1.0)
            weights.append(replace(stored, weight=stored.weight * factor))
        if missing := [n for n, w in self.runs.items() if w.is_enabled and n not in names]:
            raise InputError(f"the settings also need the runs {', '.join(missing)}")
        return weights
