"""Training examples, and their layout in the rows of a batch."""

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from annotate.edits import Edit
from cged.text.units import Word
from cged.text.vocabulary import MASK_CHARACTER, SPECIAL_TOKEN_COUNT, Array, Vocabulary

IGNORED_CLASS = -1

type Arrays = dict[str, Array]


class TrainingExample(NamedTuple):
    text: str
    edits: tuple[Edit, ...]
    target: str  # the corrected text
    has_error: bool
    words: tuple[Word, ...] = ()  # a dependency parse
    is_partial: bool = False  # errors other than `edits` may be unlabelled
    use_distillation: bool = False
    precorrected_spans: tuple[Edit, ...] = ()  # where augmentation corrected an S error
    masked_words: tuple[Edit, ...] = ()  # S edits whose answer is the masked word

    @property
    def token_count(self) -> int:
        return len(self.text) + SPECIAL_TOKEN_COUNT

    @property
    def input_text(self) -> str:
        """`text` as the encoder reads it, with MASK_CHARACTER in the masked words."""
        text = self.text
        for start, end, *_ in self.masked_words:
            text = text[: start - 1] + MASK_CHARACTER * (end - start + 1) + text[end:]
        return text


class RowLayout(NamedTuple):
    """Character p of example i is token `offsets[i] + p` of the flattened [rows, row_length]."""

    offsets: list[int]
    row_count: int
    row_length: int


def pad_rows(token_counts: Sequence[int]) -> RowLayout:
    """Give each example a row of its own."""
    row_length = max(token_counts)
    offsets = [index * row_length for index in range(len(token_counts))]
    return RowLayout(offsets, len(offsets), row_length)


def pack_rows(token_counts: Sequence[int], row_count: int, min_row_length: int = 0) -> RowLayout:
    """Best-fit decreasing bin packing into `row_count` rows of at least `min_row_length` tokens.

    An example that fits no row goes into the emptiest one, which lengthens every row.
    """
    capacity = max(min_row_length, -(-sum(token_counts) // row_count), *token_counts)
    rows = [(capacity, row) for row in range(row_count)]  # sorted by free token count
    positions = {}
    for index in sorted(range(len(token_counts)), key=lambda index: -token_counts[index]):
        best_fit = bisect_left(rows, (token_counts[index], 0))
        free_count, row = rows.pop(min(best_fit, row_count - 1))
        positions[index] = row, capacity - free_count
        insort(rows, (free_count - token_counts[index], row))
    row_length = capacity - min(rows[0][0], 0)
    offsets = [row * row_length + column for _, (row, column) in sorted(positions.items())]
    return RowLayout(offsets, row_count, row_length)


class PackedExamples:
    """A batch before tensors are built. Iterating gives each example with its token offset."""

    def __init__(
        self,
        examples: Sequence[TrainingExample],
        layout: RowLayout,
        vocabulary: Vocabulary,
        use_lexicon_features: bool,
    ) -> None:
        self.examples, self.layout, self.vocabulary = examples, layout, vocabulary
        self.use_lexicon_features = use_lexicon_features
        self.input_texts = [example.input_text for example in examples]

    def __iter__(self) -> Iterator[tuple[int, TrainingExample]]:
        return zip(self.layout.offsets, self.examples, strict=True)

    def allocate_array(self, dtype: Any, *shape: int, fill_value: int = 0) -> Array:
        """An array [tokens, *shape] over the flattened batch."""
        token_count = self.layout.row_count * self.layout.row_length
        return np.full((token_count, *shape), fill_value, dtype)


def to_columns(names: Sequence[str], records: Sequence[Sequence[int]]) -> Arrays:
    """One int64 array for each of `names`, from `records` that hold one value a name."""
    columns = np.array(records, np.int64).reshape(-1, len(names)).T.copy()
    return dict(zip(names, columns, strict=True))
