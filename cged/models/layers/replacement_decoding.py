"""Decoding whole replacements from the replacement head by beam search."""

from collections.abc import Sequence

import numpy as np

from annotate.edits import ANSWERED_TYPES, MAX_ANSWERS, Edit, M
from cged.models.layers.engine import Engine
from cged.models.layers.replacement_inputs import (
    ReplacementQuery,
    get_max_replacement_length,
    predict_next_characters,
)
from cged.models.layers.search import Hypothesis, beam_search
from cged.text.vocabulary import Array
from ensemble.runs import Proposal

END_OF_REPLACEMENT = 0
_MIN_JOINT_PROBABILITY = 0.04  # of an edit and its replacement together
_MAX_FLOOR = 0.25  # so that an improbable edit still gets its probable replacements


def make_query(row: int, edit: Edit, prefix: str) -> ReplacementQuery:
    return ReplacementQuery(row, edit.start, edit.end, edit.type is M, prefix)


def get_min_replacement_probability(edit_probability: float) -> float:
    """Return the probability below which a replacement is not decoded further."""
    return min(_MIN_JOINT_PROBABILITY / edit_probability, _MAX_FLOOR)


def decode_replacements(
    engine: Engine, texts: Sequence[str], states: Array, spans: Sequence[tuple[int, Proposal]]
) -> list[dict[str, float]]:
    """Return the best replacements with their probabilities, best first, for each of `spans`.

    Args:
        engine: Has a replacement head.
        texts: A batch.
        states: The encoder states of `texts`.
        spans: Proposals of type S or M, each with its text's row.
    """
    edits, get_text = [(row, p.edit) for row, p in spans], engine.vocabulary.decode_answer

    def step(active: Sequence[Hypothesis]) -> tuple[Array, Array]:
        queries = [make_query(*edits[h.search_index], get_text(h.symbols)) for h in active]
        probabilities = predict_next_characters(engine, texts, states, queries)
        if not active[0].symbols:
            probabilities[:, END_OF_REPLACEMENT] = 0
        return probabilities, np.zeros(len(active))  # the head keeps no state

    results = beam_search(
        step,
        list(np.zeros(len(spans))),
        end=END_OF_REPLACEMENT,
        beams=MAX_ANSWERS,
        max_length=get_max_replacement_length(engine.use_lexicon_features),
        floors=[get_min_replacement_probability(proposal.probability) for _, proposal in spans],
    )
    return [
        {
            replacement: hypothesis.probability
            for hypothesis in hypotheses
            if (replacement := get_text(hypothesis.symbols)) != edit.get_source_text(texts[row])
        }
        for (row, edit), hypotheses in zip(edits, results, strict=True)
    ]


def add_replacements(
    engine: Engine, texts: Sequence[str], states: Array, proposals: Sequence[Sequence[Proposal]]
) -> list[list[Proposal]]:
    """Return each text's `proposals`, with replacements for those of type S and M."""
    spans = [
        (row, proposal)
        for row, row_proposals in enumerate(proposals)
        for proposal in row_proposals
        if proposal.edit.type in ANSWERED_TYPES
    ]
    decoded = iter(decode_replacements(engine, texts, states, spans))

    def complete(proposal: Proposal) -> Proposal:
        if proposal.edit.type not in ANSWERED_TYPES or not (replacements := next(decoded)):
            return proposal
        edit = proposal.edit._replace(answers=tuple(replacements))
        return Proposal(edit, proposal.probability, tuple(replacements.values()))

    return [list(map(complete, row_proposals)) for row_proposals in proposals]
