"""From the Transformer's best rewrites to edits."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cged.models.layers.engine import Engine
from cged.models.layers.search import Hypothesis, beam_search
from cged.models.nmt.symbols import END, START, Alphabet
from cged.parallel_text.annotator import annotate_pair
from cged.text.vocabulary import Array
from ensemble.runs import Prediction, Rewrite, pool_rewrites

_MAX_LENGTH_GROWTH = 11  # symbols; a rewrite that grows by more is in a loop


def search_rewrites(
    engine: Engine, texts: Sequence[str], source: Array, inference: Mapping[str, Any]
) -> list[list[Hypothesis]]:
    """Return the best rewrites of each of `texts`, whose symbols are `source`."""
    bert_inputs = {"states": engine.encode(texts).states} if inference["fused"] else {}
    encoded = engine.run("encode_source", source=source, **bert_inputs)
    past = encoded["past"]

    def step(active: Sequence[Hypothesis]) -> tuple[Array, Array]:
        """A hypothesis's state is its row index in `past`, which may be on a GPU."""
        nonlocal past
        rows = [hypothesis.search_index for hypothesis in active]
        outputs = engine.run(
            "predict_next_symbol",
            written=np.array([[START, *hypothesis.symbols] for hypothesis in active]),
            past=past[[int(hypothesis.state) for hypothesis in active]],
            source=source[rows],
            memories=encoded["memories"][rows],
        )
        past = outputs["new_past"]
        return outputs["symbols"], np.arange(len(active))

    beams, max_length = int(inference["beams"]), source.shape[1] - 2 + _MAX_LENGTH_GROWTH
    return beam_search(
        step, list(np.arange(len(texts))), end=END, beams=beams, max_length=max_length
    )


def _make_prediction(source: str, hypotheses: Sequence[tuple[str, float]]) -> Prediction:
    total = sum(probability for _, probability in hypotheses)
    rewrites = tuple(
        Rewrite(text, probability / total, tuple(annotate_pair(source, text)))
        for text, probability in hypotheses
    )
    error_probability = min(1.0, sum(rewrite.probability for rewrite in rewrites if rewrite.edits))
    return Prediction(
        stated_error_probability=error_probability,
        candidates=pool_rewrites(rewrites),
        rewrites=rewrites,
    )


def decode_rewrites(
    engine: Engine, texts: Sequence[str], inference: Mapping[str, Any]
) -> list[Prediction]:
    alphabet = Alphabet(engine.vocabulary)

    def decode_batch(batch: list[str]) -> list[Prediction]:
        source, predictions = alphabet.encode(batch), []
        for symbols, best in zip(
            source, search_rewrites(engine, batch, source, inference), strict=True
        ):
            text = alphabet.decode(symbols.tolist())
            hypotheses = [(alphabet.decode(h.symbols), h.probability) for h in best]
            predictions.append(_make_prediction(text, hypotheses or [(text, 1.0)]))
        return predictions

    return engine.map_batches(decode_batch, texts)
