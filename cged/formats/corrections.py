"""Corrections as annotators write them, with MuCGEC's two markers."""

from collections.abc import Iterable

from cged.text.units import TextUnit

_NO_ERROR = ("没有错误", "沒有錯誤")
_UNSCORABLE = ("无法标注", "無法標註", "無法標注")


def resolve_correction(source: str, cell: str) -> str | None:
    """The corrected text that `cell` stands for, or None if `source` could not be corrected."""
    marker, text = ("".join(value.split()).removesuffix("。") for value in (cell, source))
    if marker not in _NO_ERROR + _UNSCORABLE or marker == text:
        return cell
    return source if marker in _NO_ERROR else None


def attach_corrections(unit: TextUnit, cells: Iterable[str]) -> TextUnit:
    """`unit` with the corrections in `cells`. An empty cell is no correction."""
    if not (resolved := [resolve_correction(unit.text, cell) for cell in cells if cell.strip()]):
        return unit
    references = tuple(text for text in resolved if text is not None)
    first = next(iter(references), None)
    return unit._replace(corrected=first, references=references, unscorable=not references)
