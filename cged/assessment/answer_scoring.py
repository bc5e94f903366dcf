"""Uncalibrated scores that an exercise answer is wrong, from a tagger or a masked LM."""

from collections.abc import Sequence
from itertools import chain, groupby

import numpy as np

from cged.assessment.exercises import Exercise
from cged.extras import require_training
from cged.models.layers.engine import Engine
from cged.models.layers.hub import DEFAULT_BASE_MODEL, DEFAULT_BASE_REVISION
from cged.models.layers.replacement_inputs import get_span_tokens
from cged.models.position.tags import TAGS
from cged.models.position.typo_features import predict_spans
from cged.models.runtime.hardware import has_fast_bf16
from cged.models.store.directory import ModelDirectory
from cged.text.chinese_script import to_simplified
from cged.text.normalized import NormalizedText
from cged.text.vocabulary import Array, Vocabulary, batch_by_length

_DROPOUT = 0.1
_CONTEXT_LENGTH = 60  # characters on each side of a blank that the masked LM reads
_ERROR_TAG_IDS = [TAGS.index(tag) for tag in ("B-S", "I-S", "B-R", "I-R")]

_Blank = tuple[str, int, int]  # a segment, and the first and last token of an answer in it


def _locate_answers(exercise: Exercise, engine: Engine, max_length: int) -> list[list[_Blank]]:
    """Return the tokens of each answer in the filled text. An answer may span segments."""
    text, blanks = exercise.fill_blanks(exercise.answers)
    view = NormalizedText(text, max_length, engine.vocabulary.ids)
    numbers = {i: n for n, blank in enumerate(blanks) for i in range(blank.start, blank.stop)}
    located: list[list[_Blank]] = [[] for _ in blanks]
    for segment, offsets in zip(view.segments, view.get_segment_offsets(), strict=True):
        for number, group in groupby(enumerate(offsets, 1), lambda pair: numbers.get(pair[1])):
            if number is not None:
                tokens = [token for token, _ in group]
                located[number].append((segment, tokens[0], tokens[-1]))
    return located


def score_with_tagger(engine: Engine, max_length: int, exercises: Sequence[Exercise]) -> Array:
    """Score the answers of `exercises` with `engine`, on segments of up to `max_length`.

    Returns [answers, 2]: the highest log-odds of an error tag, and the cloze classifier's or NaN.
    """
    answers = [parts for e in exercises for parts in _locate_answers(e, engine, max_length)]
    by_segment: dict[str, list[_Blank]] = {}
    for blank in chain(*answers):
        by_segment.setdefault(blank[0], []).append(blank)

    def score_batch(batch: list[str]) -> list[dict[_Blank, Array]]:
        encoded = engine.encode(batch)
        states, tags = encoded.states, predict_spans(engine, batch, encoded)["tags"]
        error_probabilities = tags[..., _ERROR_TAG_IDS].sum(-1).clip(1e-5, 1 - 1e-5)
        tag_odds, results = np.log(error_probabilities / (1 - error_probabilities)), []
        for row, segment in enumerate(batch):
            blanks = by_segment[segment]
            odds = np.full((len(blanks), 2), np.nan)
            odds[:, 0] = [tag_odds[row, start : end + 1].max() for _, start, end in blanks]
            if engine.config["cloze_classifier"]:
                tokens = [get_span_tokens(start, end) for _, start, end in blanks]
                spans = states[row, np.array(tokens)]
                odds[:, 1] = engine.run("score_cloze_spans", states=spans)["log_odds"]
            results.append(dict(zip(blanks, odds, strict=True)))
        return results

    results = engine.map_batches(score_batch, list(by_segment))
    odds = {blank: values for result in results for blank, values in result.items()}
    missing = [np.full(2, np.nan)]
    maxima = [np.max([odds[blank] for blank in parts] or missing, 0) for parts in answers]
    return np.reshape(maxima, (-1, 2))


def score_with_dropout(
    directory: ModelDirectory, exercises: Sequence[Exercise], samples: int
) -> Array:
    """Return `samples` results of `score_with_tagger` for `exercises`, with dropout on."""
    require_training("--samples")
    import torch

    from cged.models.loading import load_network
    from cged.models.runtime.torch_engine import TorchEngine

    engine = TorchEngine(load_network(directory), directory.head_name, has_fast_bf16("cpu"))
    for module in engine.network.train().modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = _DROPOUT
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        max_length = directory.metadata["max_length"]
        return np.array([score_with_tagger(engine, max_length, exercises) for _ in range(samples)])


def _build_masked_query(
    exercise: Exercise, index: int, filler: str, jointly: bool
) -> tuple[str, slice, list[slice]]:
    """Return the text around blank `index`, the tokens of `filler` in it, and those to mask."""
    fillers = [*exercise.answers[:index], filler, *exercise.answers[index + 1 :]]
    text, spans = exercise.fill_blanks(fillers)
    start = max(0, spans[index].start - _CONTEXT_LENGTH)
    stop = min(spans[index].stop + _CONTEXT_LENGTH, start + 4 * _CONTEXT_LENGTH)
    tokens = [slice(max(s.start - start, 0) + 1, max(s.stop - start, 0) + 1) for s in spans]
    return to_simplified(text[start:stop]), tokens[index], tokens if jointly else [tokens[index]]


def score_with_masked_lm(
    exercises: Sequence[Exercise],
    jointly: bool,
    name: str = DEFAULT_BASE_MODEL,
    revision: str | None = DEFAULT_BASE_REVISION,
) -> Array:
    """Return [2, answers]: a masked LM's loss on each answer of `exercises`, and on its key.

    `jointly` masks all blanks at once. `name` and `revision` select the LM. An empty key gives NaN.
    """
    require_training("a masked method")
    import torch

    from cged.models.layers.encoder import load_masked_lm, load_tokenizer

    model, mask_id = load_masked_lm(name, revision)
    vocabulary = Vocabulary.from_tokenizer(load_tokenizer(name, revision))
    queries = [
        _build_masked_query(exercise, index, filler, jointly)
        for field in ("answers", "expected")
        for exercise in exercises
        for index, filler in enumerate(getattr(exercise, field))
    ]
    indices = [i for i, (_, answer, _) in enumerate(queries) if answer.start < answer.stop]
    losses = np.full(len(queries), np.nan)
    for group in batch_by_length([len(queries[i][0]) for i in indices], 1024):
        batch = [queries[indices[index]] for index in group]
        ids, mask = map(torch.as_tensor, vocabulary.encode([text for text, _, _ in batch]))
        masked_ids = ids.clone()
        for row, (_, _, blanks) in enumerate(batch):
            for blank in blanks:
                masked_ids[row, blank] = mask_id
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bf16("cpu")):
            logits = model(input_ids=masked_ids, attention_mask=mask).logits
        for row, (index, (_, answer, _)) in enumerate(zip(group, batch, strict=True)):
            loss = torch.nn.functional.cross_entropy(logits[row, answer].float(), ids[row, answer])
            losses[indices[index]] = float(loss)
    return losses.reshape(2, -1)
