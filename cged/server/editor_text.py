"""An editor's annotated text, and marks as it takes them: one underline an error, in UTF-16."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field

from cged.text.passages import find_passages
from cged.text.prose import locate_replacements
from cged.text.structure import Region, Replacement, apply_replacements
from cged.text.units import TextUnit
from ensemble.runs import Prediction, Proposal, group_by_fix

_CLOSING_MARKUP = re.compile(r"</|[]})]")
_OPENING_MARKUP = re.compile(r"<[^/]|[\[{\\]")


class Part(BaseModel):
    """Text, or markup that is read as `interpretation`."""

    text: str = ""
    markup: str = ""
    interpretation: str = Field("", alias="interpretAs")


@dataclass
class Underline:
    """A slice of the checked text, and the whole fixes that may replace it, best first."""

    start: int
    end: int
    fixes: list[list[Replacement]]
    proposal: Proposal


def get_utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class EditorText:
    """`unit` is the text to check, in which each run of markup is an empty region."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._editor_bounds: list[tuple[int, int]] = []  # of each checked character
        self._markup: dict[int, list[str]] = {}  # by the offset of the character after it
        self._interpreted: set[int] = set()
        segments, regions, position = list[str](), list[Region](), 0
        for part in parts:
            for character in part.text:
                self._editor_bounds.append((position, position + get_utf16_length(character)))
                position += get_utf16_length(character)
            # Editors send spaces for markup that only separates words, which Chinese does not do.
            interpretation, start = part.interpretation.strip(" "), len(self._editor_bounds)
            end = start + len(interpretation)
            markup_end = position + get_utf16_length(part.markup)
            self._editor_bounds += [(position, markup_end)] * len(interpretation)
            position = markup_end
            self._interpreted.update(range(start, end))
            segments += part.text, interpretation
            if part.markup:
                self._markup.setdefault(start, []).append(part.markup)
                regions.append(Region(start, start, "open"))
            if interpretation.strip():
                regions.append(Region(start, end, "protected"))
        self.text = "".join(segments)
        self.unit = TextUnit("", self.text, passages=find_passages(self.text, regions))

    def get_editor_span(self, underline: Underline) -> tuple[int, int]:
        """Return the offset and length of `underline` in the editor's text, with its markup."""
        start = self._editor_bounds[underline.start][0]
        return start, self._editor_bounds[underline.end - 1][1] - start

    def format_fixes(self, underline: Underline) -> list[str]:
        """Return the texts to offer for `underline`. A fix outside it is not offered."""
        start, end = underline.start, underline.end
        return [
            apply_replacements(self.text[start:end], [(a - start, b - start, t) for a, b, t in fix])
            for fix in underline.fixes
            if all(start <= a and b <= end for a, b, _ in fix)
        ]

    def _is_plain(self, start: int, end: int) -> bool:
        has_markup = any(offset in self._markup for offset in range(start + 1, end))
        return not has_markup and self._interpreted.isdisjoint(range(start, end))

    def _make_underline(self, parts: Sequence[Proposal]) -> Underline:
        """A mark that is not applied, or that structure blocks, offers no fix."""
        first, fixes = parts[0], []
        edit_lists = [[part.edit for part in parts], *(edits for edits, _ in first.alternatives)]
        for edits in edit_lists if first.applied else ():
            replacements = locate_replacements(self.text, edits, self.unit.passages)
            if len(replacements) == len(edits):
                fixes.append(list(replacements.values()))
            elif not fixes:
                break
        spans = [r[:2] for r in fixes[0]] if fixes else [part.edit.bounds for part in parts]
        return Underline(min(a for a, _ in spans), max(b for _, b in spans), fixes, first)

    def _widen_insertion(self, underline: Underline, occupied: set[int]) -> Iterator[Underline]:
        """An editor cannot underline nothing, so an insertion takes in a neighbouring character."""
        gap, markup = underline.start, self._markup.get(underline.start, [])
        neighbours = [i for i in (gap - 1, gap) if 0 <= i < len(self.text)]
        neighbours.sort(key=lambda i: (self.text[i].isspace(), i in occupied))
        # The neighbour decides on which side of the markup the new text lands.
        if not markup:
            outside = neighbours
        elif all(map(_OPENING_MARKUP.match, markup)):
            outside = [gap - 1]
        elif all(map(_CLOSING_MARKUP.match, markup)):
            outside = [gap] if self.text[gap : gap + 1].strip() else [gap - 1]
        else:
            outside = []
        usable = [i for i in neighbours if i in outside and i not in self._interpreted]
        for index in (usable or neighbours)[:1]:
            occupied.add(index)
            yield Underline(index, index + 1, underline.fixes if usable else [], underline.proposal)

    def find_underlines(self, prediction: Prediction) -> list[Underline]:
        """Return one underline for each mark. Overlapping fixes are joined into one."""
        marks = [self._make_underline(parts) for parts in group_by_fix(prediction.chosen)]
        underlines = [mark for mark in marks if mark.start < mark.end]
        occupied = {i for line in underlines if line.fixes for i in range(line.start, line.end)}
        for mark in marks:
            if mark.start == mark.end:
                underlines += self._widen_insertion(mark, occupied)
        joined: list[Underline] = []
        previous = None
        for line in sorted(underlines, key=lambda line: (line.start, line.end)):
            if not self._is_plain(line.start, line.end):
                line.fixes = []
            if previous and line.fixes and line.start < previous.end:
                previous.end = max(previous.end, line.end)
                previous.fixes = [previous.fixes[0] + line.fixes[0]]
            else:
                joined.append(line)
                previous = line if line.fixes else previous
        return joined
