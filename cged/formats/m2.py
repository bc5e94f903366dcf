"""M2 files, by character as ChERRANT writes them, or by word."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import accumulate, islice, pairwise, product
from typing import NamedTuple

from annotate.edits import Edit, M, R, S, W, apply_edits
from annotate.segment import HAN, remove_whitespace, segment_words
from cged.errors import log, make_line_error
from cged.formats.files import PathLike
from cged.text.chinese_script import has_simplified, has_traditional, to_simplified
from cged.text.units import TextUnit, check_text

_SENTENCE = re.compile(r"S(?:[ \t]+(.*))?")
_TARGET = re.compile(r"T\d*(-A\d+)?(\s|$)")
_EDIT = re.compile(  # the correction may itself end in |
    r"A\s+(-1|\d{1,9})\s+(-1|\d{1,9})\s*\|\|\|([^|]*)\|\|\|(.*)"
    r"\|\|\|[^|]*\|\|\|([^|]*)\|\|\|\s*(\d+)"
)
_ID_COMMENT = re.compile(r'(?:id=|cged1:\{"id":")([^"]+)')  # release 0.2.0 wrote the second form
_ESCAPED_BAR = r"\u007c"
_TOKEN = re.compile(r"[^ \t]+")
_WORD = re.compile(f"[{HAN}]{{2}}")
_EXPECTED = "expected an S line, or `A start end|||type|||correction|||REQUIRED|||-NONE-|||0`"
_NONE, _UNKNOWN = "-NONE-", "-UNKNOWN-"
_MOVE_LABELS = ("W", "WO", "R:WO")
_MAX_COMBINATION_COUNT = 256  # of one annotator's alternatives
# Whitespace separates tokens, so that of the text is written as visible symbols.
_SYMBOLS = {" ": "␠", "\t": "␉", "\n": "␊", "\u3000": "␣", "\xa0": "⍽", "\x1d": "␝"}
_SYMBOL = re.compile("|".join(_SYMBOLS.values()))
_TO_SYMBOLS = str.maketrans(_SYMBOLS)
_FROM_SYMBOLS = str.maketrans({symbol: space for space, symbol in _SYMBOLS.items()})


class M2Edit(NamedTuple):
    """An A line: a slice of the tokens, and the tokens of each accepted replacement."""

    start: int
    end: int
    replacements: tuple[tuple[str, ...], ...]  # empty if the correction is unknown
    is_move: bool = False


@dataclass
class M2Block:
    """One sentence."""

    tokens: tuple[str, ...]
    line: int
    by_word: bool
    id: str | None = None
    # For each annotator, one or more alignments of the same correction.
    annotators: dict[str, list[list[M2Edit]]] = field(default_factory=dict)
    has_na: bool = False
    unparsed_error_count: int = 0

    @cached_property
    def text(self) -> str:
        return "".join(self.tokens)

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate(map(len, self.tokens), initial=0))

    @property
    def unscorable(self) -> bool:
        return self.has_na and not self.annotators

    @property
    def references(self) -> list[list[list[M2Edit]]]:
        """[annotator][alignment]. A sentence without A lines is correct."""
        return [] if self.unscorable else list(self.annotators.values()) or [[[]]]

    def to_character_edit(self, edit: M2Edit) -> Edit:
        """`edit` in the shared task's coordinates."""
        start, end = self._offsets[edit.start], self._offsets[edit.end]
        answers = tuple(map("".join, filter(None, edit.replacements)))
        if start == end:
            return Edit(start + 1, start + 1, M, answers)
        if edit.replacements and not edit.replacements[0]:
            return Edit(start + 1, end, R)
        return Edit(start + 1, end, W if edit.is_move else S, answers)

    def expand_alternatives(self, edits: Sequence[M2Edit]) -> Iterable[Sequence[Edit]]:
        """`edits` by character, once for each combination of alternatives such as `了||过`."""
        if all(len(edit.replacements) == 1 for edit in edits):
            return [list(map(self.to_character_edit, edits))]
        choices = (
            [self.to_character_edit(e._replace(replacements=(r,))) for r in e.replacements]
            for e in edits
            if e.replacements
        )
        return islice(product(*choices), _MAX_COMBINATION_COUNT)

    def get_edits(self) -> tuple[Edit, ...] | None:
        """The first annotator's first alignment."""
        return None if self.unscorable else (*map(self.to_character_edit, self.references[0][0]),)

    def get_corrections(self) -> tuple[str, ...]:
        """Every accepted correction."""
        return tuple(
            apply_edits(self.text, edits)
            for alignments in self.references
            for edits in self.expand_alternatives(alignments[0])
        )


def is_m2(lines: Sequence[str]) -> bool:
    """Whether there is an S line near the top, and an A line anywhere."""
    return any(_SENTENCE.fullmatch(line.strip()) for line in lines[:10]) and any(
        "|||" in line and line.lstrip().startswith("A") for line in lines
    )


def _split_tokens(text: str) -> tuple[str, ...]:
    tokens = _TOKEN.findall(text)
    if not _SYMBOL.search(text):
        return tuple(tokens)
    return tuple(token.translate(_FROM_SYMBOLS) for token in tokens)


@lru_cache(maxsize=4096)
def _parse_replacements(label: str, correction: str) -> tuple[tuple[str, ...], ...]:
    if label == "UNK":  # its field repeats the source
        return ()
    options = (option.strip() for option in correction.split("||"))
    return tuple(_split_tokens("" if o == _NONE else o) for o in options if o != _UNKNOWN)


def parse_blocks(lines: Sequence[str], source: PathLike) -> list[M2Block]:
    """Parse the `lines` of the file named `source`. An edit outside its sentence is left out."""
    blocks: list[M2Block] = []
    starts_alignment = False
    for number, line in enumerate(map(str.strip, lines), 1):
        if blocks and (fields := _EDIT.fullmatch(line)):
            block, start, end = blocks[-1], int(fields[1]), int(fields[2])
            label = fields[3].strip().upper()
            if comment := _ID_COMMENT.match(fields[5]):
                block.id = comment[1].replace(_ESCAPED_BAR, "|")
            if label == "NA":
                block.has_na = True
                continue
            alignments = block.annotators.setdefault(fields[6], [])
            if starts_alignment or not alignments:
                alignments.append([])
            starts_alignment = False
            if label == "NOOP" or start == -1:
                continue
            if start <= end <= len(block.tokens):
                replacements = _parse_replacements(label, fields[4])
                alignments[-1].append(M2Edit(start, end, replacements, label in _MOVE_LABELS))
            else:
                notice = "%s:%d: left out an edit: tokens %d to %d lie outside the sentence"
                log.warning(notice, source, number, start, end)
                block.unparsed_error_count += 1
        elif sentence := _SENTENCE.fullmatch(line):
            tokens, by_word = _split_tokens(sentence[1] or ""), bool(_WORD.search(line))
            blocks.append(M2Block(tokens, number, by_word))
            check_text(blocks[-1].text, source, number)
        elif blocks and _TARGET.match(line):
            starts_alignment = True
        elif line:
            raise make_line_error(source, number, _EXPECTED)
    return blocks


def parse_m2(lines: Sequence[str], source: PathLike) -> list[TextUnit]:
    """A unit for each sentence in the `lines` of the file named `source`."""
    units = []
    for number, block in enumerate(parse_blocks(lines, source), 1):
        corrections = block.get_corrections()
        unit = TextUnit(
            block.id or str(number),
            block.text,
            edits=block.get_edits(),
            corrected=next(iter(corrections), None),
            line=block.line,
            unparsed_error_count=block.unparsed_error_count,
            numbered=not block.id,
            references=corrections,
            unscorable=block.unscorable,
        )
        units.append(unit)
    return units


def is_written_in_traditional(text: str) -> bool:
    """Whether `text` is exempt from ChERRANT's rule that a traditional form is an error."""
    traditional_count = sum(map(has_traditional, text)) if has_traditional(text) else 0
    return traditional_count > 1 and not has_simplified(text)


def _remove_nested_edits(edits: Sequence[Edit]) -> Iterator[Edit]:
    """M2 has no nested edits, and the answer of a W includes those inside it."""
    move_end = 0
    for edit in sorted(edits, key=lambda e: (e.start, e.type is not M, e.type is not W)):
        start, end = edit.bounds
        if edit.type is W:
            move_end = max(move_end, end)
        if edit.type is W or start >= move_end:
            yield edit


def _join_tokens(tokens: Iterable[str]) -> str:
    return " ".join(token.translate(_TO_SYMBOLS) for token in tokens)


def _format_edit(edit: Edit, boundaries: Sequence[int], by_word: bool) -> str:
    start, end = (bisect_left(boundaries, offset) for offset in edit.bounds)
    new = edit.replacement
    tokens = (segment_words(new) if by_word else new) if new else [_NONE if new == "" else _UNKNOWN]
    return f"{start} {end}|||{edit.type}|||{_join_tokens(tokens)}"


def format_m2_block(
    text: str, edits: Sequence[Edit], by_word: bool = False, unit_id: str | None = None
) -> Iterator[str]:
    """The lines of one sentence.

    Args:
        text: The source.
        edits: The edits to apply.
        by_word: Write words and `edits` as they are. Otherwise write characters and the edits
            that ChERRANT would extract, since it credits no others.
        unit_id: Goes into the comment field. Needed where it is not the block's number.
    """
    corrected = apply_edits(text, edits)
    boundaries: Sequence[int]
    if by_word:
        alignments = [tuple(_remove_nested_edits(edits))]
        offsets = {*accumulate(map(len, segment_words(text)), initial=0)}
        boundaries = sorted(offsets.union(*(edit.bounds for edit in alignments[0])))
    else:
        from annotate.cherrant import extract_character_edits

        text, corrected = remove_whitespace(text), remove_whitespace(corrected)
        if not is_written_in_traditional(text):
            corrected = to_simplified(corrected)
        alignments, boundaries = extract_character_edits(text, corrected), range(len(text) + 1)
    comment = "id=" + unit_id.replace("|", _ESCAPED_BAR) if unit_id else _NONE
    yield "S " + _join_tokens(text[start:end] for start, end in pairwise(boundaries))
    for number, alignment in enumerate(alignments):
        if len(alignments) > 1:
            yield f"T0-A{number} {_join_tokens(corrected)}"
        formatted = [_format_edit(edit, boundaries, by_word) for edit in alignment]
        for fields in formatted or [f"-1 -1|||noop|||{_NONE}"]:
            yield f"A {fields}|||REQUIRED|||{comment}|||0"
            comment = _NONE
    yield ""
