"""GECToR's iterative decoding: tag, apply the tags, and tag again what has changed."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from annotate.edits import ANSWERED_TYPES, MAX_ANSWERS, Edit, M, W
from annotate.segment import is_han
from cged.models.correction.labels import Operation, Tag, build_character_query
from cged.models.layers.engine import Engine
from cged.models.layers.error_probability import MIN_PROPOSAL_PROBABILITY, compute_unit_probability
from cged.models.layers.replacement_inputs import predict_next_characters
from cged.parallel_text.annotator import annotate_pair
from cged.text.vocabulary import Array
from ensemble.runs import Prediction, Proposal, Rewrite

MAX_KEEP_THRESHOLD = 0.9
_LATER_KEEP_THRESHOLD = 0.5


def _select_top_candidates(probabilities: Array, count: int = 5) -> list[list[tuple[int, float]]]:
    """Return each row's best (column, probability) pairs, down to 1/50 of its maximum."""
    rows, columns = np.nonzero(probabilities >= probabilities.max(1, keepdims=True) / 50)
    candidates: list[list[tuple[int, float]]] = [[] for _ in probabilities]
    values = probabilities[rows, columns]
    for index in np.argsort(-values).tolist():
        candidates[rows[index]].append((int(columns[index]), float(values[index])))
    return [options[:count] for options in candidates]


class _PredictedTag(NamedTuple):
    token: int
    operation: Operation
    probability: float  # of anything but KEEP
    characters: Sequence[tuple[str, float]] = ()


class Tagging(NamedTuple):
    error_probability: float
    max_token_error: float
    tags: list[_PredictedTag]


def tag_texts(engine: Engine, texts: Sequence[str], keep_threshold: float) -> list[Tagging]:
    """Return one round's operations, wherever KEEP's probability is under `keep_threshold`."""
    vocabulary = engine.vocabulary

    def tag_batch(batch: list[str]) -> list[Tagging]:
        _, mask, states = engine.encode(batch)
        outputs = engine.run("predict_operations", states=states, mask=mask)
        head_probabilities = outputs["error_probability"].tolist()
        taggings, queries, pending = [], [], []
        for row, text in enumerate(batch):
            token_probabilities = outputs["operations"][row, : len(text) + 1]
            tags = []
            for token in np.flatnonzero(token_probabilities[:, 0] < keep_threshold).tolist():
                operation = Operation(1 + int(token_probabilities[token, 1:].argmax()))
                if operation is not Operation.APPEND and not is_han(text[token - 1 : token]):
                    continue
                characters: list[tuple[str, float]] = []
                change_probability = 1 - float(token_probabilities[token, 0])
                tags.append(_PredictedTag(token, operation, change_probability, characters))
                if operation is not Operation.DELETE:
                    queries.append(build_character_query(row, token, operation))
                    source = text[token - 1] if operation is Operation.REPLACE else ""
                    pending.append((characters, source))
            max_token_error = float(outputs["errors"][row, : len(text) + 1].max())
            changes = 1 - token_probabilities[:, 0]
            error_probabilities = changes[changes >= MIN_PROPOSAL_PROBABILITY].tolist()
            probability = compute_unit_probability(head_probabilities[row], error_probabilities)
            taggings.append(Tagging(probability, max_token_error, tags))
        if queries:
            distributions = predict_next_characters(engine, batch, states, queries)
            for (characters, source), options in zip(
                pending, _select_top_candidates(distributions), strict=True
            ):
                decoded = ((vocabulary.answers[index], p) for index, p in options if index)
                characters += [(character, p) for character, p in decoded if character != source]
        return taggings

    return engine.map_batches(tag_batch, texts)


class _Draft:
    """A text under correction, with the source offset of each change."""

    def __init__(self, source: str) -> None:
        self.source = self.text = source
        self._origins = list(range(len(source) + 1))
        self._applied: list[_PredictedTag] = []

    def apply(self, tags: Sequence[_PredictedTag]) -> None:
        parts = ["", *self.text]
        for predicted in tags:
            token, operation, _, characters = predicted
            tag = Tag(operation, characters[0][0] if characters else "")
            parts[token] = tag.apply_to(parts[token])
            self._applied.append(predicted._replace(token=self._origins[token]))
        origins = zip(self._origins, parts, strict=True)
        self._origins = [0, *(origin for origin, part in origins for _ in part)]
        self.text = "".join(parts)

    def _find_source_tags(self, edit: Edit, margin: int) -> list[_PredictedTag]:
        return [
            step
            for step in self._applied
            if edit.start - margin - (step.operation is Operation.APPEND)
            <= step.token
            <= edit.bounds[1] + margin
        ]

    def make_proposal(self, edit: Edit) -> Proposal:
        # The annotator may slide an edit along repeated characters.
        steps = self._find_source_tags(edit, 0) or self._find_source_tags(edit, 3) or self._applied
        first_steps = {step.token: step.probability for step in reversed(steps)}
        probability = float(np.mean(list(first_steps.values())))
        if edit.type not in ANSWERED_TYPES:
            return Proposal(edit, probability, (1.0,) * len(edit.answers) * (edit.type is W))
        answer = edit.answers[0]
        distributions = [
            s.characters for s in steps if s.characters and s.characters[0][0] in answer
        ]
        answers = {answer: prod(options[0][1] for options in distributions)}
        if len(distributions) == 1 and (edit.type is M or len(answer) == 1):
            best = distributions[0][0][0]
            answers = {answer.replace(best, c, 1): p for c, p in distributions[0][:MAX_ANSWERS]}
        return Proposal(edit._replace(answers=tuple(answers)), probability, tuple(answers.values()))


def decode_iteratively(
    engine: Engine,
    texts: Sequence[str],
    inference: Mapping[str, Any],
    cache: dict[str, Tagging] | None = None,
) -> list[Prediction]:
    """`cache` keeps taggings between calls, so that a search over `inference` reruns little."""
    keep_threshold = inference["keep_threshold"]
    tagging_threshold = keep_threshold if cache is None else MAX_KEEP_THRESHOLD
    cache = {} if cache is None else cache
    active = drafts = [_Draft(text) for text in texts]
    for round_index in range(max(1, int(inference["rounds"]))):
        new_texts = list({draft.text: None for draft in active if draft.text not in cache})
        cache.update(zip(new_texts, tag_texts(engine, new_texts, tagging_threshold), strict=True))
        # A later round reads the model's own output, so it applies only confident tags.
        min_probability = 1 - (
            min(keep_threshold, _LATER_KEEP_THRESHOLD) if round_index else keep_threshold
        )
        changed = []
        for draft in active:
            tagging = cache[draft.text]
            tags = [s for s in tagging.tags if s.probability > min_probability]
            if tags and tagging.max_token_error >= inference["min_error_probability"]:
                draft.apply(tags)
                # After deletions alone, no replacement is incomplete.
                if any(s.characters for s in tags) and len(draft.text) < 2 * len(draft.source) + 8:
                    changed.append(draft)
        active = changed
    predictions = []
    for draft in drafts:
        edits = annotate_pair(draft.source, draft.text)
        predictions.append(
            Prediction(
                stated_error_probability=cache[draft.source].error_probability,
                candidates=tuple(map(draft.make_proposal, edits)),
                rewrites=(Rewrite(draft.text, 1.0, tuple(edits)),),
            )
        )
    return predictions
