"""Tracked changes and comment anchors in a Word paragraph."""

import re
from collections.abc import Sequence
from copy import deepcopy
from datetime import UTC, datetime
from itertools import count, groupby, pairwise

from cged.formats.archives import Element, get_name, set_text
from cged.formats.word_text import Paragraph
from cged.text.structure import Replacement, drop_nested

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_INSERTIONS = ("ins", "moveTo")


def make_xml_safe(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)


class ElementFactory:
    """Makes elements in the namespace of `root`, with ids that neither it nor `others` use."""

    def __init__(self, root: Element, *others: Element) -> None:
        self._root, self._prefix = root, root.tag.removesuffix(get_name(root))
        self._id_attribute = f"{self._prefix}id"
        used = {e.get(self._id_attribute) for tree in (root, *others) for e in tree.iter("{*}*")}
        self._ids = (str(number) for number in count() if str(number) not in used)
        self._signature = {"author": "cged", "date": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}

    def make_element(self, name: str, *children: Element, **attributes: str) -> Element:
        qualified = {self._prefix + key: value for key, value in attributes.items()}
        element = self._root.makeelement(self._prefix + name, qualified)
        element.extend(children)
        return element

    def make_revision(self, name: str, *children: Element) -> Element:
        return self.make_element(name, *children, id=next(self._ids), **self._signature)

    def make_text(self, text: str) -> list[Element]:
        """The content of a run that shows `text`."""
        elements = []
        for part in filter(None, re.split("([\t\n])", make_xml_safe(text))):
            elements.append(element := self.make_element({"\t": "tab", "\n": "br"}.get(part, "t")))
            if part not in "\t\n":
                set_text(element, part)
        return elements

    def make_comment(self, text: str) -> Element:
        runs = (self.make_element("r", *self.make_text(line)) for line in text.split("\n"))
        return self.make_revision("comment", *(self.make_element("p", run) for run in runs))

    def copy_empty(self, element: Element) -> Element:
        """An empty run or insertion with the format and history of `element`."""
        duplicate = element.makeelement(element.tag, element.attrib)
        duplicate.extend(map(deepcopy, element.findall("{*}rPr")))
        for descendant in duplicate.iter("{*}*"):
            if descendant.get(self._id_attribute) is not None:
                descendant.set(self._id_attribute, next(self._ids))
        return duplicate


class ParagraphEditor:
    """Makes `changes` in `paragraph` as tracked changes, and can then anchor `comments`.

    Every offset counts in the paragraph's text as it was read.
    """

    def __init__(
        self,
        paragraph: Paragraph,
        changes: Sequence[Replacement],
        factory: ElementFactory,
        comments: Sequence[Replacement] = (),
    ) -> None:
        split_offsets = {offset for item in (*changes, *comments) for offset in item[:2]}
        self._factory, self._paragraph, self._text = factory, paragraph, paragraph.text
        # For each character, the first and the last element that now stand for it.
        self._firsts: list[Element] = []
        self._lasts: list[Element] = []
        for text, first, last in paragraph.leaves:
            start, indices = len(self._firsts), range(1, len(text) * (get_name(first) == "t"))
            splits = [index for index in indices if start + index in split_offsets]
            for left, right in pairwise([0, *splits, len(text)]):
                if left:
                    last.addnext(first := deepcopy(last))
                if splits:
                    set_text(last := first, text[left:right])
                self._firsts += [self._isolate(first)] * (right - left)
                self._lasts += [self._isolate(last)] * (right - left)
        self._runs = list(self._firsts)
        self._insertions: dict[int, Element] = {}
        self._revisions: list[Element] = []
        for replacement in drop_nested(changes):
            self._replace_text(*replacement)

    def _isolate(self, element: Element) -> Element:
        """The run that holds `element`, split so that each child has a run of its own."""
        if get_name(run := element.getparent()) != "r":
            return element
        for child in [child for child in run if get_name(child) != "rPr"][:0:-1]:
            run.addnext(duplicate := self._factory.copy_empty(run))
            duplicate.append(child)
        return element.getparent()

    def _move_out_of_insertion(self, element: Element) -> None:
        """Move a new `element` out of another author's tracked insertion, by splitting that."""
        while get_name(parent := element.getparent()) in _INSERTIONS:
            if siblings := list(element.itersiblings()):
                parent.addnext(duplicate := self._factory.copy_empty(parent))
                duplicate.extend(siblings)
            parent.addnext(element)
            if not len(parent):
                parent.getparent().remove(parent)

    def _delete(self, start: int, end: int) -> None:
        for run, offsets in groupby(range(start, end), self._runs.__getitem__):
            run.addprevious(deletion := self._factory.make_revision("del"))
            deletion.append(run)
            self._revisions.append(deletion)
            for element in run.iterfind("{*}t"):
                element.tag = element.tag.removesuffix("t") + "delText"
            for offset in offsets:
                self._firsts[offset] = self._lasts[offset] = deletion

    def _make_insertion(self, start: int, end: int, new_text: str) -> Element:
        """A moved character keeps its format. A new one takes its neighbour's, but not a link's."""
        is_after_structure = start == end and start in self._paragraph.trailers
        index = start if start < end or is_after_structure else max(start - 1, 0)
        old_runs = dict(zip(self._text[start:end], self._runs[start:end], strict=True))
        default = self._runs[index] if index < len(self._runs) else None
        insertion = self._factory.make_revision("ins")
        for template, characters in groupby(new_text, lambda c: old_runs.get(c, default)):
            is_run = template is not None and get_name(template) == "r"
            run = self._factory.copy_empty(template) if is_run else self._factory.make_element("r")
            for earlier_format in list(run.iter("{*}rPrChange")):
                earlier_format.getparent().remove(earlier_format)
            run.extend(self._factory.make_text("".join(characters)))
            insertion.append(run)
        return insertion

    def _replace_text(self, start: int, end: int, new_text: str) -> None:
        self._delete(start, end)
        if not new_text:
            return
        insertion = self._make_insertion(start, end, new_text)
        trailer = self._paragraph.trailers.get(end) if start == end else None
        if start == end and start in self._insertions:
            self._insertions[start].addnext(insertion)
        elif trailer is not None:
            self._isolate(trailer).addnext(insertion)
        elif end:
            self._lasts[end - 1].addnext(insertion)
            self._lasts[end - 1] = insertion
        else:
            element = self._paragraph.element
            element.insert(element.find("{*}pPr") is not None, insertion)
        self._move_out_of_insertion(insertion)
        self._revisions.append(insertion)
        if start == end:
            self._insertions[start] = insertion

    def accept_revisions(self) -> None:
        for revision in self._revisions:
            for run in list(revision) if get_name(revision) == "ins" else ():
                revision.addprevious(run)
            revision.getparent().remove(revision)

    def anchor_comment(self, start: int, end: int, comment_id: str) -> None:
        """An empty slice stands for the text inserted there, or else for its neighbours."""
        if start == end and start not in self._insertions:
            start, end = max(start - 1, 0), min(end + 1, len(self._runs))
        make_element = self._factory.make_element
        range_start = make_element("commentRangeStart", id=comment_id)
        range_end = make_element("commentRangeEnd", id=comment_id)
        reference = make_element("r", make_element("commentReference", id=comment_id))
        if not self._runs:
            self._paragraph.element.extend([range_start, range_end])
        else:
            insertion: Element = self._insertions.get(start)
            (self._firsts[start] if start < end else insertion).addprevious(range_start)
            (self._lasts[end - 1] if start < end else insertion).addnext(range_end)
        range_end.addnext(reference)
        for element in (range_start, range_end, reference):
            self._move_out_of_insertion(element)
