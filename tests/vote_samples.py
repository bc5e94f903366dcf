"""Small runs and settings for the tests of the vote."""

from dataclasses import replace

from annotate.edits import ErrorType, apply_edits
from cged.voting.options import DecisionOptions
from cged.voting.selection import select_edits
from ensemble.runs import Prediction, Proposal, Rewrite, Run
from ensemble.settings import DEFAULT_CLASSIFIERS, VoteSettings

BOOK = "我买了一个书。"


def make_settings(threshold, **fields):
    return VoteSettings(dict.fromkeys(ErrorType, threshold), **fields)


UNTUNED = make_settings(0.2)
TUNED = replace(UNTUNED, fix=DEFAULT_CLASSIFIERS["fix"])


def make_prediction(text, probabilities, error_probability=None, rewrites=(), unit_id="1"):
    """`probabilities` maps edits to numbers; `rewrites` holds (probability, edits) pairs."""
    proposals = tuple(Proposal(e, p, (1.0,) * len(e.answers)) for e, p in probabilities.items())
    rewrites = tuple(Rewrite(apply_edits(text, edits), p, edits) for p, edits in rewrites)
    return Prediction(unit_id, text, error_probability, (), proposals, rewrites)


def make_run(*arguments, name="a", **keywords):
    return Run(name, {"1": make_prediction(*arguments, **keywords)})


def select_one(runs, settings=TUNED, use="marks", external_runs=(), **options):
    return select_edits(runs, settings, use, DecisionOptions(**options), external_runs)[0]


def correct_text(*arguments, **keywords):
    prediction = select_one(*arguments, **keywords)
    return apply_edits(prediction.text, prediction.fix)
