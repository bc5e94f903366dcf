"""Plain text and Markdown. A unit is a line, or the lines of a wrapped paragraph."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

from cged.formats.documents import Changes, Document, compute_line_offsets, patch_file
from cged.formats.files import PathLike, TextFile, warn_of_lines
from cged.text.passages import find_passages
from cged.text.structure import Passage, Replacement
from cged.text.units import TextUnit, check_text


def _parse_paragraphs(lines: Sequence[str], source: PathLike, layout: str) -> Iterator[TextUnit]:
    """Each unit's id is the number of its first line."""
    from cged.text.markdown import HIDDEN_CONTENT  # slow to import, and no table needs it

    for number, line in enumerate(lines, 1):
        check_text(line, source, number)
    # Spaces stand for hidden content, which keeps the offsets.
    lines = HIDDEN_CONTENT.sub(lambda m: re.sub(".", " ", m[0]), "\n".join(lines)).split("\n")
    passages: dict[int, list[Passage]] = defaultdict(list)  # by the first line of their unit
    last_lines: dict[int, int] = {}
    line_offsets, first_line, last_line = compute_line_offsets(lines), 0, 0
    flags = {"is_wrapped": layout == "wrapped", "is_markdown": layout == "markdown"}
    for passage in find_passages("\n".join(lines), (), **flags):
        if passage.text.strip():
            # An insertion goes outside markup, which may lie on another line than its words.
            start, end = map(passage.get_insertion_offset, (0, len(passage.text)))
            if (number := bisect_right(line_offsets, start)) > last_lines.get(first_line, 0):
                first_line = number
            last_lines[first_line] = bisect_right(line_offsets, end)
            passages[first_line].append(passage.shift_offsets(-line_offsets[first_line - 1]))
    for number, line in enumerate(lines, 1):
        if number > last_line and (number in passages or any(map(str.isalnum, line))):
            last_line = last_lines.get(number, number)
            text, prose = "\n".join(lines[number - 1 : last_line]), tuple(passages.get(number, ()))
            yield TextUnit(str(number), text, line=number, numbered=True, passages=prose)


def parse_running_text(file: TextFile, source: PathLike, layout: str) -> Document:
    """`layout` is text, lines, wrapped or markdown."""
    if layout == "lines":
        filled = ((number, line) for number, line in enumerate(file.lines, 1) if line.strip())
        units = [TextUnit(str(number), line, line=number, numbered=True) for number, line in filled]
    else:
        units = list(_parse_paragraphs(file.lines, source, layout))
    joined = (unit.line for unit in units if layout == "text" and "\n" in unit.text)
    warn_of_lines(source, joined, "read as wrapped paragraphs; --layout lines reads each alone")

    def make_patches(changes: Changes) -> Iterator[Replacement]:
        line_offsets = compute_line_offsets(file.lines)
        for index, replacements in changes.items():
            offset = line_offsets[units[index].line - 1]
            yield from ((offset + start, offset + end, new) for start, end, new in replacements)

    return Document(source, layout, units, lambda changes: patch_file(file, make_patches(changes)))
