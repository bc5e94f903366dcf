"""GECToR's edit tags: one for the start of the text, then one for each character."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from annotate.align import align_texts
from cged.models.layers.replacement_inputs import ReplacementQuery


class Operation(IntEnum):
    KEEP = 0
    DELETE = 1
    APPEND = 2
    REPLACE = 3


class Tag(NamedTuple):
    operation: Operation = Operation.KEEP
    character: str = ""

    def __str__(self) -> str:
        return "_".join(filter(None, (self.operation.name, self.character)))

    def apply_to(self, old: str) -> str:
        kept = self.operation in (Operation.KEEP, Operation.APPEND)
        return old * kept + self.character


def build_tags(source: str, target: str) -> list[Tag]:
    """Each character's first step towards the target. Later rounds do the rest."""
    tags = [Tag()] * (len(source) + 1)
    for a, b, c, d in align_texts(source, target):
        if a == b:
            tags[a] = Tag(Operation.APPEND, target[c])
        for offset in range(b - a):
            replaced = c + offset < d
            tags[a + 1 + offset] = (
                Tag(Operation.REPLACE, target[c + offset]) if replaced else Tag(Operation.DELETE)
            )
    return tags


def apply_tags(source: str, tags: Sequence[Tag]) -> str:
    return "".join(tag.apply_to(old) for old, tag in zip(["", *source], tags, strict=True))


def build_character_query(row: int, token: int, operation: int) -> ReplacementQuery:
    """The replacement head's query for the character of an APPEND or a REPLACE."""
    if operation == Operation.APPEND:
        return ReplacementQuery(row, token + 1, token + 1, is_insertion=True)
    return ReplacementQuery(row, token, token, is_insertion=False)
