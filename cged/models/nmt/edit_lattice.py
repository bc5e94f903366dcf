"""All probable edit sequences of one text, searched from left to right.

A text with five uncertain spans has dozens of probable rewrites, so an n-best list would miss most
edits and understate the rest. Here the sequences that reach the same edit are merged into one
*path*, which keeps their summed probability, its *mass*, and the decoder state of the most
probable. So an edit gets its marginal probability, and is decoded only once. Only probable
alternatives stay separate, since what follows may differ: 是我买的, but 我买了.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from annotate.edits import (
    ANSWERED_TYPES,
    MAX_ANSWERS,
    Edit,
    M,
    R,
    Span,
    W,
    apply_edits,
    swap_blocks,
)
from cged.models.nmt.edit_sequence import (
    FIRST_SLOT,
    PIVOT,
    SLOT_COUNT,
    SLOT_TYPES,
    count_slots,
    get_next_cursor,
)
from cged.text.vocabulary import Array
from ensemble.runs import Proposal, Rewrite

_MIN_BRANCH_PROBABILITY = 0.08  # twice a tagger's, since each edit here costs further calls
_NEGLIGIBLE_PROBABILITY = 1e-3
_MIN_SEPARATE_FRACTION = 0.3  # of the paths into an edit, or of its replacements


class Replacement(NamedTuple):
    """What the decoder emitted for a span; "" for an R or a W."""

    text: str
    probability: float
    history: Array  # the decoder's state after it


class Path(NamedTuple):
    path_index: int
    history: Array
    last_edited: int  # the token that its edit ends on
    cursor: int


class _Sequence(NamedTuple):
    probability: float
    path: int  # the one that it ends on
    edits: tuple[Edit, ...]


@dataclass
class Branch:
    """An edit at which some paths fork. New paths start once its replacements are decoded."""

    edit: Edit
    extent_probability: float  # given that an edit starts at its slot
    parents: list[int]
    mass: float
    history: Array  # the decoder's state before it
    fixes: list[_Sequence] = field(default_factory=list)  # the edit with each of its answers


def _group_alternatives(weights: Sequence[float]) -> dict[int, list[int]]:
    """Group indices by representative: itself if its weight is high, else the highest."""
    best, min_weight = weights.index(max(weights)), _MIN_SEPARATE_FRACTION * sum(weights)
    groups: dict[int, list[int]] = {}
    for index, weight in enumerate(weights):
        groups.setdefault(index if weight >= min_weight else best, []).append(index)
    return groups


class EditLattice:
    """Call `find_next_branches`, decode them, `start_paths`, `set_hazards`, and repeat.

    A slot's *hazard* is the probability that an edit starts there, if the cursor gets there.
    """

    def __init__(self, text: str, extents: Array, history: Array, hazards: Array) -> None:
        """`extents` is [tokens, slots, extents]. `history` and `hazards` precede any edit."""
        self._text, self._extents = text, extents
        self._cursor, self._slot_count = FIRST_SLOT, count_slots(text)
        self._paths: list[Path] = []
        self._masses = np.zeros(0)  # [paths]: the probability of being on each at the cursor
        self._hazards = np.zeros((0, self._slot_count))  # [paths, slots]
        self._forks: dict[int, list[Branch]] = {}
        self.set_hazards(self._add_path(1.0, history, 0, FIRST_SLOT), hazards)
        # The most probable edit is always kept, for a vote that must output one.
        slot = int(self._hazards.argmax())
        max_probability = self._hazards[0, slot] * max(
            self._list_edits(slot, 0).values(), default=0
        )
        self._floor = min(
            _MIN_BRANCH_PROBABILITY, max(0.9 * max_probability, _NEGLIGIBLE_PROBABILITY)
        )

    def _add_path(self, mass: float, history: Array, last_edited: int, cursor: int) -> Path:
        self._paths.append(Path(len(self._paths), history, last_edited, cursor))
        self._masses = np.concatenate([self._masses, [mass]])
        self._hazards = np.concatenate([self._hazards, np.zeros((1, self._slot_count))])
        return self._paths[-1]

    def set_hazards(self, path: Path, hazards: Array) -> None:
        """`hazards` [tokens, slots] are the decoder's on that path."""
        self._hazards[path.path_index, path.cursor :] = hazards.ravel()[
            path.cursor : self._slot_count
        ]

    def _list_edits(self, slot: int, min_probability: float) -> dict[Edit, float]:
        """Return the edits that start at `slot`, with their conditional probabilities."""
        start, column = divmod(slot, SLOT_COUNT)
        edit_type = SLOT_TYPES[column]
        if edit_type is M:
            return {Edit(start, start, M): 1.0}
        probabilities = self._extents[start, column, : len(self._text) - start + 1]
        return {
            Edit(start, start + extent, edit_type): float(probabilities[extent])
            for extent in np.flatnonzero(
                probabilities >= max(min_probability, _NEGLIGIBLE_PROBABILITY)
            ).tolist()
            if extent or edit_type is not W
        }

    def find_next_branches(self) -> list[Branch]:
        """Return the next probable edits, up to the end of the first: later ones depend on it."""
        branches: list[Branch] = []
        stop = self._slot_count
        while self._cursor < stop:
            marginals = self._masses @ self._hazards[:, self._cursor : stop]
            offsets = np.flatnonzero(marginals >= self._floor)
            if not offsets.size:
                break
            slot = self._cursor + int(offsets[0])
            branches += self._fork(slot)
            self._cursor = slot + 1
            stop = min([stop, *(get_next_cursor(branch.edit) for branch in branches)])
        self._cursor = stop
        return branches

    def _fork(self, slot: int) -> list[Branch]:
        leaving = self._masses * self._hazards[:, slot]
        flows, spans = leaving.tolist(), self._list_edits(slot, self._floor / leaving.sum())
        # An edit below the threshold counts as no edit, so the masses still add up to 1.
        self._masses -= leaving * min(sum(spans.values()), 1.0)
        self._forks[slot] = [
            Branch(
                edit,
                fraction,
                parents,
                fraction * sum(flows[parent] for parent in parents),
                self._paths[representative].history,
            )
            for representative, parents in _group_alternatives(flows).items()
            for edit, fraction in spans.items()
        ]
        return self._forks[slot]

    def start_paths(self, branch: Branch, replacements: Sequence[Replacement]) -> list[Path]:
        """Return the paths that continue from `branch`. Each then needs `set_hazards`."""
        position = branch.edit.bounds[1], get_next_cursor(branch.edit)
        if not replacements:
            return [self._add_path(branch.mass, branch.history, *position)]
        weights, paths = [answer.probability for answer in replacements], []
        for representative, members in _group_alternatives(weights).items():
            fraction = sum(weights[member] for member in members) / sum(weights)
            paths.append(
                self._add_path(
                    branch.mass * fraction, replacements[representative].history, *position
                )
            )
            for member in members:
                edit, probability = self._complete_edit(branch.edit, replacements[member])
                branch.fixes.append(_Sequence(probability, paths[-1].path_index, (edit,)))
        return paths

    def _complete_edit(self, edit: Edit, answer: Replacement) -> tuple[Edit, float]:
        if edit.type is R:
            return edit, 1.0
        if edit.type in ANSWERED_TYPES:
            return edit._replace(answers=(answer.text,)), answer.probability
        source = edit.get_source_text(self._text)
        pivots = self._extents[edit.start, PIVOT, : len(source)]
        pivot = int(pivots[1:].argmax()) + 1
        probability = float(pivots[pivot] / (pivots.sum() or 1.0))
        return edit._replace(answers=(swap_blocks(source, pivot),)), probability

    def list_proposals(self) -> list[Proposal]:
        """Return each edit with its marginal probability and its best replacements."""
        masses: dict[Span, float] = {}
        answers: dict[Span, dict[str, float]] = {}
        for branch in (branch for branches in self._forks.values() for branch in branches):
            span = branch.edit.span
            masses[span] = masses.get(span, 0.0) + branch.mass
            votes = answers.setdefault(span, {})
            for probability, _, (edit,) in branch.fixes:
                for answer in edit.answers:
                    votes[answer] = votes.get(answer, 0.0) + branch.mass * probability
        proposals = []
        for span, mass in masses.items():
            best = dict(Counter(answers[span]).most_common(MAX_ANSWERS))
            probabilities = tuple(joint / mass for joint in best.values())
            proposals.append(Proposal(Edit(*span, tuple(best)), min(mass, 1.0), probabilities))
        return proposals

    def list_rewrites(self, count: int) -> list[Rewrite]:
        """Return the `count` most probable sequences, with probabilities normalized among them."""
        best = [_Sequence(1.0, 0, ())]
        for slot, branches in self._forks.items():
            hazards, extended = self._hazards[:, slot].tolist(), []
            for probability, path, edits in best:
                reachable = [branch for branch in branches if path in branch.parents]
                leaving = probability * hazards[path]
                staying = probability - leaving * sum(
                    branch.extent_probability for branch in reachable
                )
                extended.append(_Sequence(staying, path, edits))
                extended += [
                    _Sequence(
                        leaving * branch.extent_probability * fix.probability,
                        fix.path,
                        edits + fix.edits,
                    )
                    for branch in reachable
                    for fix in branch.fixes
                ]
            possible = (sequence for sequence in extended if sequence.probability > 0)
            best = sorted(possible, key=lambda sequence: -sequence.probability)[:count] or best
        total = sum(sequence.probability for sequence in best)
        return [
            Rewrite(apply_edits(self._text, edits), probability / total, edits)
            for probability, _, edits in best
        ]
