"""Dependency parses in CoNLL-U."""

import re
from collections.abc import Iterator, Sequence

from cged.errors import make_line_error
from cged.formats.files import PathLike
from cged.text.units import TextUnit, Word

_UNIVERSAL = """acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj dep det
discourse dislocated expl fixed flat goeswith iobj list mark nmod nsubj nummod obj obl orphan
parataxis punct reparandum root vocative xcomp"""
_LTP = "sbv vob iob fob dbl att adv cmp coo pob lad rad is hed wp"
RELATIONS = (*_UNIVERSAL.split(), *_LTP.split())
_MULTIWORD_OR_EMPTY = re.compile(r"\d+[-.]\d+")
_COLUMN_COUNT = 10


def _parse_sentence(rows: list[tuple[int, list[str]]], source: PathLike) -> TextUnit:
    text, words = "", []
    for index, (number, cells) in enumerate(rows):
        form, head = "".join(cells[1].split()), cells[6]
        relation = cells[7].partition(":")[0].lower()
        if cells[0] != str(index + 1):
            raise make_line_error(source, number, f"expected word {index + 1}, not {cells[0]!r}")
        if not head.isdecimal() or int(head) > len(rows) or int(head) == index + 1:
            raise make_line_error(source, number, f"the head {head!r} is not another word's number")
        if relation not in RELATIONS:
            raise make_line_error(source, number, f"{cells[7]!r} is no relation of UD or LTP")
        if not form:
            raise make_line_error(source, number, "the word is empty")
        words.append(Word(len(text), len(text) + len(form), int(head) - 1, relation))
        text += form
    return TextUnit(str(rows[0][0]), text, line=rows[0][0], words=tuple(words))


def parse_conllu(lines: Sequence[str], source: PathLike) -> Iterator[TextUnit]:
    """A multiword token stands as its words. An empty node has no text, so it is skipped."""
    rows: list[tuple[int, list[str]]] = []
    for number, line in enumerate([*lines, ""], 1):
        if not line.strip():
            if rows:
                yield _parse_sentence(rows, source)
            rows = []
        elif not line.startswith("#"):
            cells = [cell.strip() for cell in line.strip().split("\t")]
            if len(cells) != _COLUMN_COUNT:
                problem = f"expected {_COLUMN_COUNT} tab-separated columns, not {len(cells)}"
                raise make_line_error(source, number, problem)
            if not _MULTIWORD_OR_EMPTY.fullmatch(cells[0]):
                rows.append((number, cells))
