"""Training markup of every edition, and TOCFL essays. XML parsers refuse the real files."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from annotate.edits import ANSWERED_TYPES, ERROR_TYPES_BY_NAME, Edit
from cged.errors import InputError, log, make_line_error
from cged.formats.documents import Changes, Document, patch_file
from cged.formats.files import PathLike, TextFile
from cged.text.structure import Replacement, apply_replacements
from cged.text.units import TextUnit

_NAMES = "DOC|CJX|ESSAY|TEXT|SENTENCE|P|CORRECTION|ERROR|MISTAKE|TYPE|LEARNER|L1|CEFL"
_TAG = re.compile(rf"<(/?)({_NAMES})(?![A-Za-z0-9])([^<>]*)>?")
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"']+))""")
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);")
_ADVICE = "convert it to `ID<tab>text`, or pass --layout lines"


class _Element(NamedTuple):
    name: str
    attributes: dict[str, str]
    content: str
    line: int
    is_closed: bool
    bounds: tuple[int, int]  # of the content, in the joined lines


def is_markup(lines: Sequence[str]) -> bool:
    return any(_TAG.match(line.lstrip()) for line in lines[:10])


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _parse_elements(lines: Sequence[str]) -> list[_Element]:
    """Each opening tag, with the text up to the next. A <MISTAKE>'s children become attributes."""
    text, line, counted_offset = "\n".join([*lines, "</DOC>"]), 1, 0
    elements: list[_Element] = []
    for tag, next_tag in (pair for pair in pairwise(_TAG.finditer(text)) if not pair[0][1]):
        line, counted_offset = line + text.count("\n", counted_offset, tag.start()), tag.start()
        # Spaces count in offsets, so only the line breaks around the text go.
        leading = re.match(r"([ \t]*\n+)?", text[tag.end() : next_tag.start()])
        start = tag.end() + len(leading[0] if leading else "")
        content = text[start : next_tag.start()]
        if (trimmed := content.rstrip(" \t")).endswith("\n") or (start > tag.end() and not trimmed):
            content = trimmed.rstrip("\n")
        if tag[2] in ("TYPE", "CORRECTION") and elements and elements[-1].name == "MISTAKE":
            elements[-1].attributes.setdefault(tag[2].lower(), _unescape(content))
            continue
        attributes = {key: _unescape("".join(forms)) for key, *forms in _ATTRIBUTE.findall(tag[3])}
        is_closed, bounds = next_tag.group(1, 2) == ("/", tag[2]), (start, start + len(content))
        elements.append(_Element(tag[2], attributes, _unescape(content), line, is_closed, bounds))
    return elements


def _add_error(unit: TextUnit, element: _Element, source: PathLike) -> TextUnit:
    attributes, type_name = element.attributes, element.attributes.get("type", "").strip()
    answer, correction = attributes.get("answer", ""), attributes.get("correction", "")
    answers = tuple(filter(None, map(str.strip, re.split("(?<=.)[,，](?=.)", answer))))
    if "paragraph" not in attributes:  # in an essay, a correction is one error's answer
        unit, correction = unit._replace(corrected=correction or unit.corrected), ""
    # TOCFL essays add a subtype, as in `Radv`.
    names = type_name.lower(), type_name.lower()[:1]
    if not (error_type := next(filter(None, map(ERROR_TYPES_BY_NAME.get, names)), None)):
        log.warning("%s:%d: left out an error of unknown type %r", source, element.line, type_name)
        return unit._replace(unparsed_error_count=unit.unparsed_error_count + 1)
    default = "0" if "id" in attributes else ""  # only 2014 has no offsets
    start, end = (attributes.get(key, default).strip() for key in ("start_off", "end_off"))
    if not (start.isdecimal() and end.isdecimal()):
        log.warning("%s:%d: the offsets are not numbers; kept the type alone", source, element.line)
        start = end = "0"
    answers = answers if error_type in ANSWERED_TYPES else ()
    answers = (correction,) if error_type != "R" and correction not in ("null", "") else answers
    edit = Edit(int(start), int(end), error_type, answers)
    return unit._replace(edits=(*(unit.edits or ()), edit))


def _parse_units(lines: Sequence[str], source: PathLike) -> dict[tuple[int, int], TextUnit]:
    """Each record's unit by the bounds of its text. An essay's paragraphs are `ESSAY-N`."""
    units: dict[tuple[int, int], TextUnit] = {}
    bounds_by_id: dict[str, tuple[int, int]] = {}
    current, essay_id, paragraph_count = None, "", 0
    for element in _parse_elements(lines):
        name, attributes, content, line, is_closed, bounds = element
        unit_id = attributes.get("id", "").strip()
        if name in ("DOC", "CJX", "ESSAY"):
            current, essay_id, paragraph_count = None, unit_id, 0
        elif name in ("SENTENCE", "P") or (name == "TEXT" and (attributes or is_closed)):
            paragraph_count += 1
            unit_id = f"{essay_id}-{paragraph_count}" if name == "P" else unit_id
            if name == "P" and not essay_id:
                raise make_line_error(source, line, f"<P> stands outside an <ESSAY>: {_ADVICE}")
            if not is_closed or (content.strip() and not unit_id):
                problem = "has no id" if is_closed else "is not closed"
                raise make_line_error(source, line, f"<{name}> {problem}")
            current = bounds_by_id[unit_id] = bounds
            units[current] = TextUnit(unit_id, content, (), line=line)
        elif name == "CORRECTION" and current and is_closed and units[current].corrected is None:
            units[current] = units[current]._replace(corrected=content or None)
        elif name == "CORRECTION":
            record = f"the record {units[current].id}" if current else "a record with no <TEXT>"
            log.warning("%s:%d: left out %s, as its tags are broken", source, line, record)
            units[current := current or bounds] = TextUnit("", "")  # it takes the record's errors
        elif name in ("ERROR", "MISTAKE"):
            if "paragraph" in attributes:
                current = bounds_by_id.get(f"{essay_id}-{attributes['paragraph']}")
            elif name == "MISTAKE" and unit_id:
                current = bounds_by_id.get(unit_id)
            if current:
                units[current] = _add_error(units[current], element, source)
            else:
                log.warning("%s:%d: left out an error with no text", source, line)
    return {bounds: unit for bounds, unit in units.items() if unit.id}


def parse_markup(file: TextFile, source: PathLike) -> Document:
    if not (units := _parse_units(file.lines, source)):
        raise InputError(f"{source}: no <TEXT>, <SENTENCE> or <P> holds a text: {_ADVICE}")

    def make_patches(changes: Changes) -> Iterator[Replacement]:
        text, items = "\n".join(file.lines), list(units.items())
        for index, replacements in changes.items():
            (start, end), unit = items[index]
            new_text = apply_replacements(unit.text, replacements)
            for entity in sorted(set(_ENTITY.findall(text, start, end)), key="&amp;".__ne__):
                new_text = new_text.replace(html.unescape(entity), entity)  # as the file has them
            yield start, end, new_text

    records = list(units.values())
    return Document(source, "markup", records, lambda c: patch_file(file, make_patches(c)))


def parse_essay_levels(lines: Sequence[str]) -> dict[str, str]:
    """The CEFR level of each TOCFL essay in `lines`, by id."""
    pairs = pairwise(e for e in _parse_elements(lines) if e.name in ("ESSAY", "CEFL"))
    return {a.attributes.get("id", ""): b.content.strip() for a, b in pairs if b.name == "CEFL"}
