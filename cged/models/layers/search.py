"""Beam search, for any decoder that emits one symbol at a time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cged.text.vocabulary import Array


class Hypothesis(NamedTuple):
    search_index: int  # which of the batched searches it belongs to
    symbols: tuple[int, ...]  # without the end symbol
    probability: float
    state: Array  # the decoder's, after its last step


type StepFunction = Callable[[Sequence[Hypothesis]], tuple[Array, Array]]
"""Maps N hypotheses to next-symbol probabilities [N, symbols] and N new states.

The search overwrites the probabilities.
"""


def _expand_hypotheses(
    step: StepFunction, active: Sequence[Hypothesis], count: int, floors: Sequence[float]
) -> list[Hypothesis]:
    """Extend each hypothesis by up to `count` symbols that keep it above its floor, best first."""
    probabilities, states = step(active)
    rows, expanded = np.arange(len(active)), []
    for _ in range(count):  # a few argmax passes are many times faster than a partial sort
        symbols = probabilities.argmax(1)
        best = zip(
            active, states, symbols.tolist(), probabilities[rows, symbols].tolist(), strict=True
        )
        extensions = [
            Hypothesis(old.search_index, (*old.symbols, symbol), joint, state)
            for old, state, symbol, probability in best
            if (joint := old.probability * probability) > floors[old.search_index]
        ]
        if not extensions:
            break
        expanded += extensions
        probabilities[rows, symbols] = 0
    return sorted(expanded, key=lambda hypothesis: -hypothesis.probability)


def beam_search(
    step: StepFunction,
    states: Sequence[Array],
    *,
    end: int,
    beams: int,
    max_length: int,
    floors: Sequence[float] | None = None,
) -> list[list[Hypothesis]]:
    """Return for each initial state up to `beams` finished hypotheses, best first.

    Args:
        step: Advances all active hypotheses by one symbol.
        states: The decoder's initial state for each search.
        end: The symbol that finishes a hypothesis.
        beams: The beam width; 1 is greedy decoding.
        max_length: A hypothesis with more symbols is dropped.
        floors: For each search, the probability at or below which a hypothesis is dropped.
    """
    floors = [0.0] * len(states) if floors is None else list(floors)
    finished: list[list[Hypothesis]] = [[] for _ in states]
    active = [Hypothesis(index, (), 1.0, state) for index, state in enumerate(states)]
    for _ in range(max_length + 1):
        if not active:
            break
        # One more than the beam width, since one of them may be the end symbol.
        expanded, active = _expand_hypotheses(step, active, beams + 1, floors), []
        ranks, active_counts = [0] * len(states), [0] * len(states)
        for hypothesis in expanded:
            index = hypothesis.search_index
            if hypothesis.probability <= floors[index]:
                continue
            ranks[index] += 1
            if hypothesis.symbols[-1] != end:
                active_counts[index] += 1
                if active_counts[index] <= beams:
                    active.append(hypothesis)
            elif ranks[index] <= beams:
                best = finished[index]
                best.append(hypothesis._replace(symbols=hypothesis.symbols[:-1]))
                best.sort(key=lambda other: -other.probability)
                del best[beams:]
                if len(best) == beams:  # a further symbol only lowers a probability
                    floors[index] = best[-1].probability
    return finished
