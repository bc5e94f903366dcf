"""A user's file: its units, and how to write it back with only their texts changed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from cged.errors import make_line_error
from cged.formats.files import PathLike, TextFile
from cged.text.structure import Replacement, apply_replacements
from cged.text.units import TextUnit

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
OFFICE_SUFFIXES = (".docx", *WORKBOOK_SUFFIXES)
DOCUMENT_SUFFIXES = (".md", ".markdown", ".csv", ".tsv", ".json", ".jsonl", *OFFICE_SUFFIXES)
INPUT_SUFFIXES = (".txt", *DOCUMENT_SUFFIXES)  # of the files that are read from a directory

ReadMode = Literal["text", "lines", "pairs", "output"]
"""What a command expects of a file.

text: anything. lines: running text is one unit a line, as in a corpus. pairs: as `lines`, and
Chinese columns after the text correct it. output: as `pairs`, for a system's output.
"""

Changes = Mapping[int, Sequence[Replacement]]
"""The replacements in each record's text, by the record's index."""


class InputOptions(NamedTuple):
    """How to read an input. Each is detected when it is None."""

    layout: str | None = None
    text_column: str | None = None  # a heading, a column number from 1, or a JSON key
    name_column: str | None = None
    encoding: str | None = None


DEFAULT_OPTIONS = InputOptions()


@dataclass(frozen=True)
class Document:
    source: PathLike
    layout: str
    records: list[TextUnit]  # in file order, repeats included
    write_back: Callable[[Changes], bytes]
    parts: Mapping[str, Document] = field(default_factory=dict)  # several files, by name

    @cached_property
    def units(self) -> list[TextUnit]:
        return deduplicate_units(self.records, self.source)

    def apply_changes(self, replacements: Mapping[str, Sequence[Replacement]]) -> bytes:
        """The file's content after `replacements`, which are listed by unit id."""
        by_record = enumerate(replacements.get(unit.id) for unit in self.records)
        return self.write_back({index: changes for index, changes in by_record if changes})


def make_list_document(source: PathLike, units: list[TextUnit], layout: str = "lines") -> Document:
    """A document for `units` that have no file to patch: they are written back one a line."""

    def write_back(changes: Changes) -> bytes:
        texts = (apply_replacements(u.text, changes.get(i, ())) for i, u in enumerate(units))
        return "".join(text + "\n" for text in texts).encode()

    return Document(source, layout, units, write_back)


def deduplicate_units(records: Iterable[TextUnit], source: PathLike) -> list[TextUnit]:
    """Records with one id and one text are one unit. One id with two texts is an error."""
    units: dict[str, TextUnit] = {}
    for unit in records:
        first = units.setdefault(unit.id, unit)
        if (first.text, first.author) != (unit.text, unit.author):
            noun = "writer" if first.text == unit.text else "text"
            problem = f"the id {unit.id} has a different {noun} on line {first.line}"
            raise make_line_error(source, unit.line, problem)
        if first is not unit and first.references:
            references = dict.fromkeys(first.references + unit.references)
            units[unit.id] = first._replace(references=tuple(references))
    return list(units.values())


def compute_line_offsets(lines: Sequence[str]) -> list[int]:
    """The offset of each of `lines` once they are joined by line feeds."""
    return list(accumulate((len(line) + 1 for line in lines), initial=0))


def patch_file(file: TextFile, patches: Iterable[Replacement], is_csv: bool = False) -> bytes:
    """`file` in UTF-8 with its own line ends, after `patches` to its joined lines."""
    lines = apply_replacements("\n".join(file.lines), patches).split("\n")
    line_ends = file.line_ends
    if len(lines) != len(line_ends):
        line_ends = [*[line_ends[0] or "\n"] * (len(lines) - 1), line_ends[-1]]
    # Excel reads a CSV file as UTF-8 only if it has a byte-order mark.
    has_bom = file.encoding in ("utf-8-sig", "utf-16") or (is_csv and file.encoding != "utf-8")
    text = "".join(line + end for line, end in zip(lines, line_ends, strict=True))
    return text.encode("utf-8-sig" if has_bom else "utf-8")
