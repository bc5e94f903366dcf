"""Word files: a unit for each paragraph."""

from collections import Counter
from collections.abc import Iterator

from cged.formats import archives
from cged.formats.archives import Element, Package, get_attribute, get_name, is_enabled
from cged.formats.documents import Changes, Document
from cged.formats.files import PathLike
from cged.formats.word_editor import ElementFactory, ParagraphEditor
from cged.formats.word_text import Paragraph, TextReader
from cged.text.checkability import has_han
from cged.text.passages import find_passages
from cged.text.units import TextUnit, check_text

_ID_PREFIXES = {"txbxContent": "textbox", "hdr": "header", "ftr": "footer"}


class WordFile:
    """The visible paragraphs of `file`, a path or a file's content. `source` names it.

    Text boxes, notes, headers and footers are read but never changed. Their units' `line` is the
    number of the body's paragraph that they belong to.
    """

    def __init__(self, file: PathLike | bytes, source: PathLike = "the Word file") -> None:
        self.units: list[TextUnit] = []
        with archives.explain_damage(source, "a Word document"):
            self.package = Package(file, source)
            [body] = self.package.root.findall("{*}body")
            styles = [style for root in self.package.parse_related("styles") for style in root]
            (reader := TextReader(styles)).read_children(body)
            side_texts = list(self._iterate_side_texts(reader))
        self.paragraphs = reader.paragraphs
        for number, paragraph in enumerate(reader.paragraphs, 1):
            self._add_unit(str(number), number, paragraph)
        counts: Counter[str] = Counter()
        for element, host_number in side_texts:
            (reader := TextReader(styles)).read_children(element, is_protected=True)
            for paragraph in reader.paragraphs:
                counts[prefix := _ID_PREFIXES.get(get_name(element), "note")] += 1
                self._add_unit(f"{prefix}-{counts[prefix]}", host_number, paragraph)

    def _iterate_side_texts(self, reader: TextReader) -> Iterator[tuple[Element, int]]:
        """Each text outside the body, and the number of the paragraph that it belongs to."""
        package = self.package
        roots = (*package.parse_related("footnotes"), *package.parse_related("endnotes"))
        notes = {(f"{get_name(n)}Reference", get_attribute(n, "id")): n for r in roots for n in r}
        for element, number in reader.side_texts:
            yield notes.pop((get_name(element), get_attribute(element, "id")), element), number
        part_names = {item.id: item.part_name for item in package.list_relationships()}
        for reference in package.root.iter("{*}headerReference", "{*}footerReference"):
            has_title_page = is_enabled(reference.getparent().find("{*}titlePg"))
            is_shown = has_title_page or get_attribute(reference, "type") != "first"
            name = part_names.pop(get_attribute(reference, "id"), "") if is_shown else ""
            if name and reader.paragraphs:
                yield package.parse_part(name), 1

    def _add_unit(self, unit_id: str, number: int, paragraph: Paragraph) -> None:
        check_text(text := paragraph.text, self.package.source, number)
        if text.strip() and (unit_id.isdecimal() or has_han(text)):  # a page number is no unit
            passages = find_passages(text, paragraph.regions) if paragraph.regions else None
            unit = TextUnit(unit_id, text, line=number, numbered=True, passages=passages)
            self.units.append(unit)

    def write_texts(self, changes: Changes) -> bytes:
        """The file with `changes` made, and no trace of them. Call it once."""
        factory = ElementFactory(self.package.root)
        for index, replacements in changes.items():
            if (unit := self.units[index]).id.isdecimal():
                paragraph = self.paragraphs[unit.line - 1]
                ParagraphEditor(paragraph, replacements, factory).accept_revisions()
        return self.package.save(self.package.main.part_name)


def read_word(path: PathLike) -> Document:
    units = WordFile(path, path).units
    return Document(path, "docx", units, lambda changes: WordFile(path, path).write_texts(changes))
