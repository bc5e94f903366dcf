"""MaxMatch (Dahlmeier and Ng, 2012): the edits of a hypothesis that best match the reference's.

A vertex (i, j) stands between source[:i] and hypothesis[:j]. The lattice holds every
minimum-cost alignment. The paper adds an arc for each phrase and runs Bellman-Ford, which is cubic.
One pass in topological order finds the same path, as each vertex carries its open edit.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

MAX_UNCHANGED_TOKEN_COUNT = 2  # inside one edit, as in m2scorer
_MAX_CELL_COUNT = 4_000_000
_MAX_EXTRA_VERTEX_COUNT = 500  # beyond twice the number of tokens
_BAND_WIDTH = 6  # tokens
_CLOSED = MAX_UNCHANGED_TOKEN_COUNT + 1  # an `unchanged_count` at which no edit is open
_MOVES = (1, 1), (1, 0), (0, 1)  # keep or substitute, delete, insert

Tokens = tuple[str, ...]
Vertex = tuple[int, int]
Arcs = dict[Vertex, list[tuple[Vertex, bool]]]
"""Each successor of a vertex, and whether the arc keeps a token unchanged."""
ReferenceEdit = tuple[int, int, Sequence[Tokens]]
"""A slice of the source's tokens, and each accepted replacement."""


class PathEdit(NamedTuple):
    start: Vertex
    end: Vertex
    reference_index: int | None  # None for a false alarm


_Cost = tuple[int, int, int, int]
"""Minus the hit count; the step count; the false alarm count; the open edit's unchanged count."""
# A linked list of PathEdit, last first.
type _Path = tuple[Vertex, Vertex, int | None, _Path] | None


def _find_optimal_arcs(source: Tokens, hypothesis: Tokens) -> tuple[Arcs, bool]:
    """The arcs of all optimal alignments with substitution cost 1 or 2, and whether any is cut."""
    row_count, column_count = len(source) + 1, len(hypothesis) + 1
    if row_count * column_count > _MAX_CELL_COUNT:
        return _find_single_path_arcs(source, hypothesis), True
    token_ids = {token: index for index, token in enumerate(source)}
    differs = np.not_equal.outer(
        [token_ids[token] for token in source], [token_ids.get(token, -1) for token in hypothesis]
    )
    # A table holds distance - i - j, so that insertions and deletions add nothing.
    # Its axes are [direction, substitution cost, i, j].
    diagonal = np.array([differs, 2 * differs], np.int16) - 2
    diagonals = np.array([diagonal, diagonal[:, ::-1, ::-1]])
    tables = np.zeros((2, 2, row_count, column_count), np.int16)
    for i in range(1, row_count):
        above = tables[:, :, i - 1]
        row = np.minimum(above[..., 1:], above[..., :-1] + diagonals[:, :, i - 1])
        np.minimum.accumulate(row, axis=-1, out=tables[:, :, i, 1:])
    forward = tables[0]
    required = forward[:, -1:, -1:] - tables[1, :, ::-1, ::-1]
    is_kept = (forward == required).any(axis=0)
    is_pruned = bool(is_kept.sum() > _MAX_EXTRA_VERTEX_COUNT + 2 * (row_count + column_count))
    if is_pruned:  # keep a band along the path that inserts as late as possible
        limits = np.append(is_kept.argmax(axis=1)[1:] + _BAND_WIDTH, column_count)
        is_kept &= np.arange(column_count) <= limits[:, None]
    masks = (
        forward[:, :-1, :-1] + diagonal == required[:, 1:, 1:],
        forward[:, :-1] == required[:, 1:],
        forward[:, :, :-1] == required[:, :, 1:],
    )
    arcs: Arcs = defaultdict(list)
    for (down, right), mask in zip(_MOVES, masks, strict=True):
        for i, j in np.argwhere(mask.any(axis=0) & is_kept[down:, right:]).tolist():
            arcs[i, j].append(((i + down, j + right), down == right and source[i] == hypothesis[j]))
    return arcs, is_pruned


def _find_single_path_arcs(source: Tokens, hypothesis: Tokens) -> Arcs:
    arcs: Arcs = {}
    for tag, i, end, j, hypothesis_end in Levenshtein.opcodes(source, hypothesis).as_list():
        while i < end or j < hypothesis_end:
            successor = i + (i < end), j + (j < hypothesis_end)
            arcs[i, j] = [(successor, tag == "equal")]
            i, j = successor
    return arcs


class EditLattice:
    """The alignments of `source` with `hypothesis`.

    `is_pruned` is set where the lattice would exceed its size limit, and so lacks some.
    """

    def __init__(self, source: Tokens, hypothesis: Tokens) -> None:
        self._source, self._hypothesis = source, hypothesis
        self._arcs: Arcs = {}
        self.is_pruned = False
        if source != hypothesis:
            self._arcs, self.is_pruned = _find_optimal_arcs(source, hypothesis)

    def _count_steps(self, start: Vertex, end: Vertex) -> int | None:
        """The length of the shortest path that may be one edit, or None if there is none."""
        frontier, step_count = {(start, 0)}, 0
        while frontier:
            step_count += 1
            frontier = {
                (successor, count)
                for vertex, unchanged_count in frontier
                for successor, is_unchanged in self._arcs.get(vertex, ())
                if successor[0] <= end[0] and successor[1] <= end[1]
                if (count := unchanged_count + is_unchanged) < _CLOSED
            }
            if any(vertex == end for vertex, _ in frontier):
                return step_count
        return None

    def _find_hit_arcs(self, start: Vertex, edit: ReferenceEdit) -> Iterator[tuple[Vertex, int]]:
        """The end vertex and the step count of each way to make `edit` from `start`."""
        (i, j), (_, source_end, replacements) = start, edit
        for tokens in replacements:
            end = source_end, j + len(tokens)
            is_made = tokens == self._hypothesis[j : end[1]] != self._source[i:source_end]
            if is_made and (step_count := self._count_steps(start, end)):
                yield end, step_count

    def find_best_edits(self, reference: Sequence[ReferenceEdit]) -> list[PathEdit]:
        """The edits of the path with the most hits, then the fewest steps, then the fewest edits.

        Args:
            reference: One annotator's edits. Insertions at one offset match in this order.
        """
        if not self._arcs:
            return []
        indices_by_start = defaultdict(list)
        for index, (start, _, _) in enumerate(reference):
            indices_by_start[start].append(index)
        # The inner key is the last insertion that was a hit at offset i, so none matches twice.
        best: dict[Vertex, dict[int, tuple[_Cost, _Path]]] = defaultdict(dict)

        def relax(vertex: Vertex, last_insertion: int, cost: _Cost, path: _Path) -> None:
            states = best[vertex]
            if last_insertion not in states or cost < states[last_insertion][0]:
                states[last_insertion] = cost, path

        relax((0, 0), -1, (0, 0, 0, _CLOSED), None)
        for vertex in sorted(self._arcs):
            for last_insertion, (cost, path) in best.pop(vertex, {}).items():
                hits, steps, false_alarms, unchanged = cost
                for end, is_unchanged in self._arcs[vertex]:
                    key = last_insertion if end[0] == vertex[0] else -1
                    if is_unchanged:
                        cost = hits, steps + 1, false_alarms, unchanged + (unchanged < _CLOSED)
                        relax(end, key, cost, path)
                    elif path and unchanged < _CLOSED:
                        cost = hits, steps + 1, false_alarms, unchanged
                        relax(end, key, cost, (path[0], end, None, path[3]))
                    else:
                        cost = hits, steps + 1, false_alarms + 1, 0
                        relax(end, key, cost, (vertex, end, None, path))
                for index in indices_by_start.get(vertex[0], ()):
                    for end, step_count in self._find_hit_arcs(vertex, reference[index]):
                        is_insertion = end[0] == vertex[0]
                        if not is_insertion or index > last_insertion:
                            cost = hits - 1, steps + step_count, false_alarms, _CLOSED
                            hit = vertex, end, index, path
                            relax(end, index if is_insertion else -1, cost, hit)
        final_states = best[len(self._source), len(self._hypothesis)]
        _, path = min(final_states.values(), key=lambda state: state[0])
        edits = []
        while path:
            edits.append(PathEdit(*path[:3]))
            path = path[3]
        return edits[::-1]
