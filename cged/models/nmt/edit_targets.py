"""The edit decoder's teacher-forcing targets for a packed batch."""

from typing import NamedTuple

import numpy as np

from annotate.edits import Edit, M, W, find_pivot
from cged.models.layers.examples import Arrays, PackedExamples, TrainingExample, to_columns
from cged.models.layers.replacement_decoding import END_OF_REPLACEMENT, make_query
from cged.models.layers.replacement_inputs import ReplacementQuery
from cged.models.layers.replacement_targets import (
    ERROR_LOSS_WEIGHT,
    MASKED_WORD_LOSS_WEIGHT,
    encode_queries,
)
from cged.models.nmt.edit_sequence import (
    FIRST_SLOT,
    MAX_EXTENT_LENGTH,
    PIVOT,
    SLOT_COUNT,
    SLOT_TYPES,
    count_slots,
    get_decodable_replacement,
    get_next_cursor,
    get_slot_index,
    sort_disjoint_edits,
)


class Scan(NamedTuple):
    """The cursor passes the slots from `cursor` to before `stop`, where an edit may start.

    Tokens and slots are counted from the start of `row`.
    """

    row: int
    sequence: int
    time: int  # how many steps of the sequence are done
    last_edited: int  # the token on which the previous edit ended
    cursor: int
    stop: int
    ends_in_edit: int


class Extent(NamedTuple):
    extent_token: int  # the edit's start, in the flattened batch
    extent_column: int
    extent_label: int


class EditTargetBuilder:
    """A sequence holds the decoding steps of one example's edits, or of one masked word."""

    def __init__(self, packed: PackedExamples) -> None:
        self._packed = packed
        # The step indices of each sequence. Examples without edits share the first.
        self._sequences: list[list[int]] = [[]]
        self._steps: list[tuple[int, int, int]] = []
        self._queries: list[ReplacementQuery] = []
        self._labels: list[int] = []
        self._weights: list[float] = []
        self._scans: list[Scan] = []
        self._labelled_types: list[list[bool]] = []
        self._extents: list[Extent] = []
        for index, (offset, example) in enumerate(packed):
            self._add_example(index, offset, example)

    def _add_example(self, index: int, offset: int, example: TrainingExample) -> None:
        row, first_token = divmod(offset, self._packed.layout.row_length)
        edits = sort_disjoint_edits(example.edits)
        sequence = self._start_sequence() if edits else 0
        # Where errors may be unlabelled, only the labelled types are trained to pass.
        types = {edit.type for edit in example.edits}
        labelled_types = [not example.is_partial or each in types for each in SLOT_TYPES]
        last_edited, cursor = 0, FIRST_SLOT
        for edit in (*edits, None):
            stop = get_slot_index(edit) if edit else count_slots(example.text)
            slots = SLOT_COUNT * first_token + cursor, SLOT_COUNT * first_token + stop
            time, token = len(self._sequences[sequence]), first_token + last_edited
            self._scans.append(Scan(row, sequence, time, token, *slots, edit is not None))
            self._labelled_types.append(labelled_types)
            if edit:
                self._add_extents(offset, edit, edit.get_source_text(example.text))
                self._add_steps(index, sequence, edit, ERROR_LOSS_WEIGHT)
                last_edited, cursor = edit.bounds[1], get_next_cursor(edit)
        for word in example.masked_words:
            self._add_steps(index, self._start_sequence(), word, MASKED_WORD_LOSS_WEIGHT)

    def _start_sequence(self) -> int:
        self._sequences.append([])
        return len(self._sequences) - 1

    def _add_extents(self, offset: int, edit: Edit, source: str) -> None:
        if edit.type is M or len(source) > MAX_EXTENT_LENGTH:
            return
        token = offset + edit.start
        self._extents.append(Extent(token, SLOT_TYPES.index(edit.type), len(source) - 1))
        if edit.type is W and edit.answers:
            self._extents.append(Extent(token, PIVOT, find_pivot(source, edit.answers[0])))

    def _add_steps(self, index: int, sequence: int, edit: Edit, weight: float) -> None:
        """One step for each character of the replacement, and one for its end."""
        vocabulary, steps = self._packed.vocabulary, self._sequences[sequence]
        replacement = get_decodable_replacement(edit, vocabulary)
        labels = [*vocabulary.get_answer_indices(replacement), END_OF_REPLACEMENT]
        for prefix_length in range(len(labels)):
            steps.append(len(self._steps))
            self._steps.append((sequence, len(steps), SLOT_TYPES.index(edit.type)))
            self._queries.append(make_query(index, edit, replacement[:prefix_length]))
        self._labels += labels
        self._weights += [weight if replacement else 0.0] * len(labels)

    def build_arrays(self) -> Arrays:
        shape = len(self._sequences), max(1, *map(len, self._sequences))
        step_grid = np.full(shape, len(self._steps))  # padding is one index past the last step
        for row, steps in zip(step_grid, self._sequences, strict=True):
            row[: len(steps)] = steps
        return (
            encode_queries(self._packed, self._queries, self._labels, self._weights)
            | to_columns(("step_sequence", "step_time", "step_type"), self._steps)
            | to_columns(Scan._fields, self._scans)
            | to_columns(Extent._fields, self._extents)
            | {"step_grid": step_grid, "labelled_types": np.array(self._labelled_types, np.float32)}
        )
