"""The character tokenizer: one character is one token, for any Hugging Face vocabulary."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annotate.segment import is_han
from cged.text.chinese_script import is_traditional_only
from cged.text.standard_forms import EDITABLE_PUNCTUATION

Array = NDArray[Any]

SPECIAL_TOKEN_COUNT = 2  # the start and end tokens around each text
MASK_CHARACTER = "\0"  # stands for the mask token; models never see a user's control characters

# Chinese BERT vocabularies lack curly quotes, the ellipsis and the dash.
_SUBSTITUTES = dict(zip("“”‘’…—", "「」『』⋯-", strict=True))


@dataclass(frozen=True)
class Vocabulary:
    ids: dict[str, int]
    answers: str  # the characters that a correction may use; index 0 is the end symbol
    start: int
    end: int
    unknown: int
    padding: int
    mask: int | None = field(default=None, compare=False)  # only for masked training

    @classmethod
    def from_tokenizer(cls, tokenizer: Any) -> Vocabulary:
        tokens = sorted(tokenizer.get_vocab().items(), key=lambda item: item[1])
        ids = {token: index for token, index in tokens if len(token) == 1}
        answers = "".join(c for c in ids if is_han(c) and not is_traditional_only(c))
        answers += "".join(mark for mark in EDITABLE_PUNCTUATION if mark in ids)
        specials = (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.unk_token_id)
        return cls(ids, " " + answers, *specials, tokenizer.pad_token_id, tokenizer.mask_token_id)

    def list_token_ids(self) -> list[int]:
        """Return every token id that `encode` can emit, in ascending order."""
        special_ids = (self.start, self.end, self.unknown, self.padding, self.mask)
        return sorted({*self.ids.values(), *(index for index in special_ids if index is not None)})

    def compact(self) -> Vocabulary:
        """Return this vocabulary with each id replaced by its index in `list_token_ids`."""
        new_ids = {old: new for new, old in enumerate(self.list_token_ids())}
        return replace(
            self,
            ids={character: new_ids[index] for character, index in self.ids.items()},
            mask=None if self.mask is None else new_ids[self.mask],
            **{
                name: new_ids[getattr(self, name)]
                for name in ("start", "end", "unknown", "padding")
            },  # type: ignore[arg-type]
        )

    def get_token_id(self, character: str) -> int:
        if character == MASK_CHARACTER and self.mask is not None:
            return self.mask
        if character in self.ids:
            return self.ids[character]
        plain = _SUBSTITUTES.get(character) or unicodedata.normalize("NFKC", character).lower()
        return self.ids.get(plain, self.unknown)

    @cached_property
    def _answer_index(self) -> dict[str, int]:
        return {character: index for index, character in enumerate(self.answers)}

    def get_answer_indices(self, text: str) -> list[int]:
        """0 stands for a character that no correction may use."""
        return [self._answer_index.get(character, 0) for character in text]

    def decode_answer(self, indices: Iterable[int]) -> str:
        return "".join([self.answers[index] for index in indices])

    def get_answer_token_ids(self) -> list[int]:
        return [self.end, *(self.ids[character] for character in self.answers[1:])]

    def encode(self, texts: Sequence[str]) -> tuple[Array, Array]:
        """Token ids and mask, [texts, longest + 2]. Character p of a text is token p."""
        rows = [[self.start, *map(self.get_token_id, text), self.end] for text in texts]
        ids = np.full((len(rows), max(map(len, rows))), self.padding, dtype=np.int64)
        mask = np.zeros_like(ids)
        for index, row in enumerate(rows):
            ids[index, : len(row)], mask[index, : len(row)] = row, 1
        return ids, mask


def batch_by_length(lengths: Sequence[int], max_tokens: int) -> list[list[int]]:
    """Group the indices of `lengths` by similar length, up to `max_tokens` with padding."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        row_length = lengths[index] + SPECIAL_TOKEN_COUNT
        if not batches or (len(batches[-1]) + 1) * row_length > max_tokens:
            batches.append([])
        batches[-1].append(index)
    return batches
