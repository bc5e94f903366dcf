"""Scoring each head on the development set, by the measure that suits its architecture."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from random import Random
from typing import Any

import torch
from accelerate.utils import send_to_device

from cged.config.recipe import Recipe
from cged.models.architectures import ARCHITECTURES
from cged.models.model import propose_edits
from cged.models.multitask import MultiTaskModel
from cged.models.runtime.hardware import has_fast_bf16
from cged.models.runtime.torch_engine import TorchEngine
from cged.scoring.binary import compute_binary_scores
from cged.text.units import TextUnit
from cged.text.vocabulary import batch_by_length
from cged.training.collator import Collator
from cged.training.dataset import make_example
from cged.voting.tuning import tune
from ensemble.runs import Prediction, Run
from ensemble.settings import VoteSettings

_ROUND_PENALTY = 0.001  # a further round takes a further encoder pass, so it must gain this much


@dataclass
class Evaluation:
    criterion: float = 0.0  # training keeps the weights for which this is highest
    scores: dict[str, float] = field(default_factory=dict)
    settings: VoteSettings = field(default_factory=VoteSettings)
    inference: dict[str, Any] = field(default_factory=dict)


class Evaluator:
    """Scores the head `head_name` of `model` on `units`."""

    def __init__(
        self, recipe: Recipe, model: MultiTaskModel, head_name: str, units: Sequence[TextUnit]
    ) -> None:
        self._recipe, self._model, self._head_name, self._units = recipe, model, head_name, units
        self._architecture = model.metadata["heads"][head_name]["architecture"]

    def _predict(self, decode: Any, inference: dict[str, Any]) -> list[Prediction]:
        engine = TorchEngine(self._model, self._head_name, has_fast_bf16(self._model.device.type))
        return propose_edits(decode, engine, inference, self._recipe.max_length, self._units)

    def _score_units(self, predictions: Sequence[Prediction]) -> dict[str, float]:
        probabilities = [prediction.error_probability for prediction in predictions]
        return compute_binary_scores(probabilities, [unit.has_error for unit in self._units])

    def _score_edits(self, decode: Any, inference: dict[str, Any], fixes: bool) -> Evaluation:
        """Tune the thresholds, and with `fixes` also the rule for corrected text."""
        predictions = self._predict(decode, inference)
        run = Run("model", {prediction.id: prediction for prediction in predictions})
        result = tune([run], self._units, fold_count=0, fixes=fixes)
        scores = result.measures | {"auc": self._score_units(predictions)["auc"]}
        return Evaluation(scores["com"], scores, replace(result.settings, runs={}), inference)

    def _score_rounds(self, decode: Any) -> Evaluation:
        """Also choose the multi-round tagger's inference settings."""
        decode = partial(decode, cache={})
        keys = "rounds", "keep_threshold", "min_error_probability"
        grid = product((1, 2, 3), (0.7, 0.85), (0.3, 0.0))
        best = max(
            (self._score_edits(decode, dict(zip(keys, v, strict=True)), False) for v in grid),
            key=lambda each: each.criterion - _ROUND_PENALTY * each.inference["rounds"],
        )
        return self._score_edits(decode, best.inference, True)

    def _score_syntax(self) -> Evaluation:
        """The accuracy of each task."""
        recipe, model, name = self._recipe, self._model, self._head_name
        examples = [make_example(u) for u in self._units if len(u.text) <= recipe.max_length]
        collator, rng = Collator(recipe, [model], [name]), Random(0)
        hits = defaultdict[str, list[bool]](list)
        for indices in batch_by_length([len(e.text) for e in examples], recipe.batch_tokens):
            for batches in collator([examples[index] for index in indices], rng):
                batch = send_to_device(batches[0], model.device)
                states = model.encode_batch(batch)[-1]
                terms = model.heads[name].compute_loss_terms(states, batch, batch.targets[name])
                for task, term in terms.items():
                    hits[task] += (term.logits.argmax(-1) == term.labels).tolist()
        scores = {str(t): sum(hits[t]) / len(hits[t]) for t in recipe.heads.syntax_tasks if hits[t]}
        return Evaluation(sum(scores.values()), scores)

    @torch.no_grad()
    def evaluate_head(self) -> Evaluation:
        self._model.eval()
        decode = ARCHITECTURES[self._architecture].decode
        match self._architecture:
            case "syntax":
                return self._score_syntax()
            case "unit_classifier":
                scores = self._score_units(self._predict(decode, {}))
                return Evaluation(scores["auc"], scores)
            case "character_tagger":
                return self._score_rounds(decode)
        return self._score_edits(decode, self._model.heads[self._head_name].inference, True)
