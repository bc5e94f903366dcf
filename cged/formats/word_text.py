"""The visible text of a Word file, and its structure. A run is text in one format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cged.formats.archives import Element, get_attribute, get_name, is_enabled
from cged.text.structure import Region

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_OBJECT = "\ufffc"
# Deleted text, properties, duplicates for old programs, and marks that Word itself moves at will.
_SKIPPED = {"del", "moveFrom", "rt", "pPr", "rPr", "sdtPr", "sdtEndPr", "Fallback", "proofErr"}
_SKIPPED |= {"lastRenderedPageBreak", "softHyphen", "fldData"}
_CONTAINERS = {"hyperlink", "fldSimple", "sdt", "smartTag"}
_ANCHORS = {"bookmarkStart", "commentRangeStart", "permStart"}
_TRAILERS = {"bookmarkEnd", "commentRangeEnd", "permEnd", "footnoteReference", "endnoteReference"}
_HIDING_PROPERTIES = ("vanish", "strike", "dstrike")
# Pinyin from WPS and old Word: EQ \* jc0 \o \ad(\s \up 11(de),的)
_RUBY_FIELD = re.compile(r"(?is)\s*+EQ\b.{0,200}\\o.{0,200}\)\s*+[,;，]([^()]*+)\)\s*+")


class Leaf(NamedTuple):
    """Text, and the first and last element that hold it."""

    text: str
    first: Element
    last: Element


@dataclass
class Paragraph:
    element: Element
    leaves: list[Leaf] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)
    # By offset, the element that ends there. Inserted text follows it, outside a link.
    trailers: dict[int, Element] = field(default_factory=dict)
    length: int = 0

    @property
    def text(self) -> str:
        return "".join(leaf.text for leaf in self.leaves)


@dataclass
class _Field:
    begin: Element
    instruction: str = ""
    has_result: bool = False


def _is_link(instruction: str) -> bool:
    """Word recomputes the result of any other field, which would undo a fix."""
    return instruction.lstrip().upper().startswith("HYPERLINK")


class TextReader:
    """Reads paragraphs as they would be with all tracked changes accepted."""

    def __init__(self, styles: Sequence[Element]) -> None:
        self.paragraphs: list[Paragraph] = []
        self.side_texts: list[tuple[Element, int]] = []  # text boxes and notes, by paragraph number
        self._styles = {get_attribute(style, "styleId"): style for style in styles}
        self._fields: list[_Field] = []
        self._ignored_bookmarks: set[str] = set()
        self._open: Paragraph | None = None
        self._paragraph_style = ""

    def _is_hidden(self, run: Element) -> bool:
        holders = [run]
        for name in (get_attribute(run.find("{*}rPr/{*}rStyle"), "val"), self._paragraph_style):
            while (style := self._styles.get(name)) is not None and style not in holders:
                holders.append(style)
                name = get_attribute(style.find("{*}basedOn"), "val")
        switches = {get_name(p): p for h in reversed(holders) for p in h.iterfind("{*}rPr/*")}
        return any(is_enabled(switches.get(name)) for name in _HIDING_PROPERTIES)

    def _add_text(self, leaf: Leaf, is_protected: bool, is_placeholder: bool = False) -> None:
        paragraph = self._open
        if paragraph and leaf.text and all(open_field.has_result for open_field in self._fields):
            bounds = paragraph.length, paragraph.length + len(leaf.text)
            paragraph.leaves.append(leaf)
            paragraph.length = bounds[1]
            if is_protected or not all(_is_link(f.instruction) for f in self._fields):
                paragraph.regions.append(Region(*bounds, "protected"))
            if is_placeholder:
                paragraph.regions.append(Region(*bounds, "placeholder"))

    def _add_boundary(self, trailer: Element = None) -> None:
        if paragraph := self._open:
            paragraph.regions.append(Region(paragraph.length, paragraph.length, "close"))
            if trailer is not None:
                paragraph.trailers[paragraph.length] = trailer

    def _read_field_mark(self, element: Element, is_hidden: bool) -> None:
        mark_type = get_attribute(element, "fldCharType")
        if mark_type == "begin":
            self._add_boundary()
            self._fields.append(_Field(element))
        elif self._fields and mark_type == "separate":
            self._fields[-1].has_result = not _RUBY_FIELD.fullmatch(self._fields[-1].instruction)
        elif self._fields:
            closed = self._fields.pop()
            if closed.instruction.lstrip().upper().startswith("EQ") and not is_hidden:
                ruby = _RUBY_FIELD.fullmatch(closed.instruction)
                leaf = Leaf(ruby[1] if ruby else _OBJECT, closed.begin, element)
                self._add_text(leaf, is_protected=True, is_placeholder=not ruby)
            self._add_boundary(element)

    def _read_paragraph(self, element: Element, is_protected: bool) -> None:
        self.paragraphs.append(Paragraph(element))
        self._open = self._open or self.paragraphs[-1]
        self._paragraph_style = get_attribute(element.find("{*}pPr/{*}pStyle"), "val")
        self.read_children(element, is_protected)
        self._fields = [f for f in self._fields if f.has_result]  # an unclosed one would hide all
        # After a deleted paragraph mark, the next paragraph continues this one.
        mark_properties = set(map(get_name, element.iterfind("{*}pPr/{*}rPr/*")))
        if mark_properties & {"del", "moveFrom"} and element.getnext() is not None:
            self._add_boundary()
        else:
            self._open = None

    def _read_container(self, element: Element, is_protected: bool) -> None:
        if is_enabled(element.find("{*}sdtPr/{*}showingPlcHdr")):
            return
        instruction = get_attribute(element, "instr", "HYPERLINK")
        is_bound = element.find("{*}sdtPr/{*}dataBinding") is not None
        self._add_boundary()
        if ruby := _RUBY_FIELD.fullmatch(instruction):
            self._add_text(Leaf(ruby[1], element, element), is_protected=True)
        else:
            self.read_children(element, is_protected or is_bound or not _is_link(instruction))
        self._add_boundary(element)

    def _read_object(self, element: Element) -> None:
        """An equation or an inline picture is a word of its sentence; a floating one is not."""
        boxes = list(element.iter("{*}txbxContent"))
        self.side_texts += [(box, len(self.paragraphs)) for box in boxes if self._open]
        if boxes or element.find("{*}anchor") is not None:
            self._add_boundary()
        else:
            text = "".join(t.text or "" for t in element.iter("{*}t")).strip() or _OBJECT
            self._add_text(Leaf(text, element, element), is_protected=True, is_placeholder=True)

    def read_children(
        self, parent: Element, is_protected: bool = False, is_hidden: bool = False
    ) -> None:
        """Read the children of `parent`. Those of a hidden run still open and close fields."""
        for element in parent:
            name = get_name(element)
            if name == "fldChar":
                self._read_field_mark(element, is_hidden)
            elif name == "instrText" and self._fields:
                self._fields[-1].instruction += element.text or ""
            elif name in _SKIPPED or is_hidden:
                continue
            elif name == "p":
                self._read_paragraph(element, is_protected)
            elif name == "t" or name in _CHARACTERS:
                text = _CHARACTERS.get(name) or element.text or ""
                self._add_text(Leaf(text, element, element), is_protected)
            elif name == "ruby":
                text = "".join(t.text or "" for t in element.iterfind("{*}rubyBase/{*}r/{*}t"))
                self._add_text(Leaf(text, element, element), is_protected=True)
            elif name in ("oMath", "oMathPara", "drawing", "pict", "object", "sym"):
                self._read_object(element)
            elif name in _CONTAINERS:
                self._read_container(element, is_protected)
            elif name in _ANCHORS or name in _TRAILERS:
                self._read_anchor(element)
            else:
                self.read_children(element, is_protected, name == "r" and self._is_hidden(element))

    def _read_anchor(self, element: Element) -> None:
        name, anchor_id = get_name(element), get_attribute(element, "id")
        if get_attribute(element, "name") == "_GoBack":  # only the cursor's last position
            self._ignored_bookmarks.add(anchor_id)
        if not (name.startswith("bookmark") and anchor_id in self._ignored_bookmarks):
            self._add_boundary(element if name in _TRAILERS else None)
        if name.endswith("noteReference") and self._open:
            self.side_texts.append((element, len(self.paragraphs)))
