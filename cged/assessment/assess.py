"""Judging fill-in answers that differ from the key."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from annotate.segment import is_han
from cged.assessment.answer_scoring import (
    score_with_dropout,
    score_with_masked_lm,
    score_with_tagger,
)
from cged.assessment.exercises import Exercise as Exercise
from cged.bundled import PRETRAINED_DIRECTORY
from cged.errors import InputError, check_choice
from cged.formats.files import PathLike
from cged.models.model import load_engine
from cged.models.store.directory import ModelDirectory
from cged.models.store.references import BundledModelName
from cged.text.chinese_script import list_traditional_spellings, to_simplified
from cged.text.vocabulary import Array
from ensemble.logistic import sigmoid

METHODS = ("tagger", "masked", "masked-jointly")
_DEFAULT_MODEL = BundledModelName("student")
CALIBRATION_PATH = PRETRAINED_DIRECTORY / "assess.json"
# Calling a right answer wrong is the costly mistake, so `wrong` needs the wider margin.
_MIN_WRONG, _MAX_ALTERNATIVE = 0.6, 0.45
_MAX_SPREAD = 0.2


class Verdict(NamedTuple):
    label: Literal["expected", "alternative", "wrong", "unsure"]
    p_wrong: float
    spread: float | None = None  # the standard deviation over dropout passes

    def to_dict(self) -> dict[str, object]:
        return {key: value for key, value in self._asdict().items() if value is not None}


class AnswerScores(NamedTuple):
    calibration_name: str  # a key of assess.json
    answers: Array  # [passes, answers, features]; higher means more likely wrong
    keys: Array | None = None  # a masked LM's scores for the keys


def score_answers(
    exercises: Sequence[Exercise],
    method: str,
    model: PathLike | None = None,
    samples: int = 0,
    device: str = "auto",
    threads: int | None = None,
) -> AnswerScores:
    """Return uncalibrated scores for `exercises`. The parameters are those of `assess`."""
    check_choice("method", method, METHODS)
    if samples and method != "tagger":
        raise InputError(f"samples={samples} requires method='tagger'")
    directory = ModelDirectory(model or _DEFAULT_MODEL)
    if directory.group != "position":
        raise InputError(f"model={model!r} has group={directory.group!r}; expected 'position'")
    if method != "tagger":
        encoder = directory.metadata["encoder"]
        base_model = (encoder["name"], encoder["revision"]) if model and encoder["name"] else ()
        answers, keys = score_with_masked_lm(exercises, method == "masked-jointly", *base_model)
        return AnswerScores(method, answers[None, :, None], keys)
    if samples:
        scores = score_with_dropout(directory, exercises, samples)
    else:
        max_length = directory.metadata["max_length"]
        engine = load_engine(directory, device=device, threads=threads)
        scores = score_with_tagger(engine, max_length, exercises)[None]
    if directory.head["config"]["cloze_classifier"]:
        return AnswerScores("tags and cloze", scores)
    return AnswerScores("tags", scores[..., :1])


def _is_traditional_for(answer: str, key: str) -> bool:
    if to_simplified(answer) != key:
        return False
    # A key of one character does not say which of its traditional forms is meant.
    return len(key) == 1 or answer in list_traditional_spellings(key)


def _make_verdict(key: str, answer: str, probabilities: Array) -> Verdict:
    key, answer = (unicodedata.normalize("NFKC", text).strip() for text in (key, answer))
    # Only the traditional form in its context counts: 皇后 stays 皇后, though 以后 is 以後.
    if key and (key == answer or _is_traditional_for(answer, key) or answer == to_simplified(key)):
        return Verdict("expected", 0.0)
    if key and not answer:
        return Verdict("wrong", 1.0)
    # The models judge only Chinese, in simplified script, where 頭發 is as good as 頭髮.
    is_unsupported = answer and (
        not any(map(is_han, answer)) or to_simplified(key) == to_simplified(answer)
    )
    if is_unsupported or np.isnan(probabilities).any():
        return Verdict("unsure", 0.5)
    p_wrong = round(float(probabilities.mean()), 4)
    spread = round(float(probabilities.std()), 4) if len(probabilities) > 1 else None
    if _MAX_ALTERNATIVE <= p_wrong < _MIN_WRONG or (spread or 0) > _MAX_SPREAD:
        return Verdict("unsure", p_wrong, spread)
    return Verdict("wrong" if p_wrong >= _MIN_WRONG else "alternative", p_wrong, spread)


def assess(
    exercises: Iterable[Exercise],
    method: str = "tagger",
    model: PathLike | None = None,
    samples: int = 0,
    *,
    device: str = "auto",
    threads: int | None = None,
) -> list[list[Verdict]]:
    """Return a verdict on each answer of each of `exercises`.

    `method` is one of `METHODS`, `model` is a position tagger in place of the default, and
    `samples` is the number of Monte Carlo dropout passes. `device` and `threads` apply to the
    tagger without samples.
    """
    exercises = list(exercises)
    calibration_name, scores, key_scores = score_answers(
        exercises, method, model, samples, device, threads
    )
    calibrations = json.loads(CALIBRATION_PATH.read_bytes())["methods"]
    *slopes, intercept = calibrations[calibration_name]
    odds = scores @ slopes + intercept
    if key_scores is not None:  # the masked baseline: an answer as likely as the key is accepted
        odds = np.where(np.isnan(key_scores), odds, (scores - key_scores[:, None]) @ slopes)
    probabilities = iter(sigmoid(odds).T)
    return [
        [
            _make_verdict(key, answer, next(probabilities))
            for key, answer in zip(e.expected, e.answers, strict=True)
        ]
        for e in exercises
    ]
