"""The document model: which characters of a text are prose, and where its structure lies.

Markdown, Word, Excel and an editor's annotated text each describe their structure as `Region`s.
Hidden content is left out by each reader, so it is never part of the text.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

PLACEHOLDER = "X"  # read in place of code or a URL, so that the sentence around it lacks no word

Bounds = tuple[int, int]
"""The start and the exclusive end of a slice."""

Replacement = tuple[int, int, str]
"""The bounds of a slice, and its new text."""


class Region(NamedTuple):
    """A slice of a text that is not plain prose.

    `open`, `close`: markup, which may be empty. It is not read, and no fix crosses it.
    `break`: markup that also ends a passage.
    `placeholder`: read as one word, and never marked.
    `protected`: read and marked, but never changed.
    """

    start: int
    end: int
    kind: Literal["open", "close", "break", "placeholder", "protected"]


class Passage(NamedTuple):
    """A paragraph's prose, without its markup and line wraps. Indices count in `text`."""

    text: str
    offsets: Sequence[int]  # of each character in the unit's text
    # For each index that follows markup, the offset at which an insertion lies outside that markup.
    boundaries: Mapping[int, int] = {}
    protected: frozenset[int] = frozenset()
    placeholders: frozenset[int] = frozenset()

    def shift_offsets(self, shift: int) -> Passage:
        boundaries = {index: offset + shift for index, offset in self.boundaries.items()}
        return self._replace(offsets=[o + shift for o in self.offsets], boundaries=boundaries)

    def get_slice(self, start: int, end: int) -> Passage:
        indices = range(start, end + 1)
        return Passage(
            self.text[start:end],
            self.offsets[start:end],
            {i - start: self.boundaries[i] for i in indices if i in self.boundaries},
            frozenset(i - start for i in indices[:-1] if i in self.protected),
            frozenset(i - start for i in indices[:-1] if i in self.placeholders),
        )

    def get_insertion_offset(self, index: int) -> int:
        return self.boundaries.get(index, self.offsets[index - 1] + 1 if index else self.offsets[0])

    def is_editable(self, start: int, end: int) -> bool:
        """Whether replacing `self.text[start:end]` neither crosses nor enters structure."""
        if start == end:
            return not self.protected >= {max(start - 1, 0), min(start, len(self.text) - 1)}
        crosses_markup = any(index in self.boundaries for index in range(start + 1, end))
        return not crosses_markup and self.protected.isdisjoint(range(start, end))

    def is_markup_emptied(self, offset: int, deleted_offsets: set[int]) -> bool:
        """Whether no prose is left between the markup on both sides of `offset`, as in `****`."""
        index = bisect_left(self.offsets, offset)
        start = max((i for i in self.boundaries if i <= index), default=None)
        end = min((i for i in self.boundaries if i > index), default=None)
        return None not in (start, end) and deleted_offsets.issuperset(self.offsets[start:end])


class Structure:
    """A text and its regions, from which passages are extracted."""

    def __init__(self, text: str, regions: Iterable[Region]) -> None:
        self._text, regions = text, sorted(regions)
        markup = [r for r in regions if r.kind in ("open", "close", "break")]
        self._skipped = {offset for start, end, _ in markup for offset in range(start, end)}
        self._protected = {o for r in regions if r.kind == "protected" for o in range(*r[:2])}
        self._placeholder_ends: dict[int, int] = {}
        for start, end, kind in regions:
            if kind == "placeholder" and not self._skipped.issuperset(range(start, end)):
                self._placeholder_ends[start] = end
                self._skipped.update(range(start, end))
        self._skipped -= self._placeholder_ends.keys()
        self._breaks = [region.start for region in markup if region.kind == "break"]
        self._boundaries = sorted([*(r.start for r in markup), *self._placeholder_ends.values()])
        self._close_ends = {r.start: r.end for r in markup if r.kind == "close" and r.start < r.end}
        self._open_starts = {r.end: r.start for r in markup if r.kind == "open" and r.start < r.end}

    def _find_insertion_offset(self, offsets: Sequence[int], index: int) -> int:
        if index:
            previous = offsets[index - 1]
            offset, steps = self._placeholder_ends.get(previous, previous + 1), self._close_ends
        else:
            offset, steps = offsets[0], self._open_starts
        while offset in steps:
            offset = steps[offset]
        return offset

    def extract_passages(self, lines: Sequence[Bounds]) -> Iterator[Passage]:
        """The prose of `lines`, which form one paragraph, split at each `break`."""
        start, end = lines[0][0], lines[-1][1]
        visible = [o for line in lines for o in range(*line) if o not in self._skipped]
        for left, right in pairwise([start, *_select_range(self._breaks, start, end), end]):
            offsets = _select_range(visible, left, right - 1)
            prose = [PLACEHOLDER if o in self._placeholder_ends else self._text[o] for o in offsets]
            if not any(map(str.strip, prose)):
                continue
            boundaries = _select_range(self._boundaries, left, right)
            indices = {bisect_left(offsets, offset) for offset in boundaries}
            yield Passage(
                "".join(prose),
                offsets,
                {index: self._find_insertion_offset(offsets, index) for index in indices},
                frozenset(i for i, o in enumerate(offsets) if o in self._protected),
                frozenset(i for i, o in enumerate(offsets) if o in self._placeholder_ends),
            )


def _select_range(sorted_values: list[int], minimum: int, maximum: int) -> list[int]:
    return sorted_values[bisect_left(sorted_values, minimum) : bisect_right(sorted_values, maximum)]


def drop_nested(replacements: Iterable[Replacement]) -> Iterator[Replacement]:
    """`replacements` from left to right. Of overlapping ones, only the outer is kept."""
    previous_end = 0
    for start, end, new_text in sorted(replacements, key=lambda r: (r[0], r[0] < r[1], -r[1])):
        if start >= previous_end:
            yield start, end, new_text
            previous_end = end


def apply_replacements(text: str, replacements: Iterable[Replacement]) -> str:
    parts, previous_end = [], 0
    for start, end, new_text in drop_nested(replacements):
        parts += [text[previous_end:start], new_text]
        previous_end = end
    return "".join(parts) + text[previous_end:]
