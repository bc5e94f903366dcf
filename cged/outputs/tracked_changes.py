"""Predictions as a Word file: a tracked change for each fix, and one comment for each error."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from io import BytesIO

from cged.errors import InputError
from cged.formats.archives import Package, explain_damage, get_attribute, get_name
from cged.formats.files import PathLike
from cged.formats.word import WordFile
from cged.formats.word_editor import ElementFactory, ParagraphEditor, make_xml_safe
from cged.outputs.mark_text import describe_marks
from cged.text.checkability import describe_unchecked_reason
from cged.text.prose import compute_replacements
from cged.text.structure import Replacement
from cged.text.units import TextUnit
from ensemble.runs import Prediction

_CONTENT_TYPES = "[Content_Types].xml"
_COMMENTS_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.comments+xml"


def _list_comments(unit: TextUnit, prediction: Prediction, language: str) -> list[Replacement]:
    """The bounds of each commented slice of `unit`, and the comment's text."""
    comments = []
    if reason := prediction.unchecked_reason:
        comments.append((0, len(unit.text), describe_unchecked_reason(reason, language)))
    for mark in describe_marks(unit, prediction, language):
        # Where no tracked change shows the fix, the comment must.
        action = "" if mark.proposals[0].applied else f"{mark.action}\n"
        comments.append((*mark.bounds, action + mark.comment))
    return comments


def _ensure_comments_part(package: Package) -> str:
    """The name of the part that holds the comments, which is created if there is none."""
    if existing := package.list_relationships("comments"):
        return existing[0].part_name
    name = posixpath.join(posixpath.dirname(package.main.part_name), "comments.xml")
    namespace = package.root.tag[1:].partition("}")[0]
    package.contents[name] = f'<w:comments xmlns:w="{namespace}"/>'.encode()
    relationship = {"Id": "cged", "Target": "comments.xml"}
    relationship["Type"] = package.main.type.removesuffix("officeDocument") + "comments"
    for part_name, tag, attributes in (
        (_CONTENT_TYPES, "Override", {"PartName": f"/{name}", "ContentType": _COMMENTS_TYPE}),
        (package.relationships_name, "Relationship", relationship),
    ):
        root = package.parse_part(part_name)
        root.append(root.makeelement(root.tag.removesuffix(get_name(root)) + tag, attributes))
    return name


def _write_marks(
    word_file: WordFile, marked: Iterable[tuple[int, TextUnit, Prediction]], language: str
) -> bytes:
    """`word_file` with each prediction in `marked` at the paragraph of that number."""
    changes: dict[int, list[Replacement]] = {}
    comments: dict[int, list[Replacement]] = defaultdict(list)
    outside_ids = {unit.id for unit in word_file.units if not unit.id.isdecimal()}
    for number, unit, prediction in marked:
        anchored = _list_comments(unit, prediction, language)
        if unit.id in outside_ids:  # Word allows no comment in a header or a text box
            comments[number] += [(0, 0, f"[{unit.id}] {text}") for *_, text in anchored]
        elif anchored:
            comments[number] += anchored
            changes[number] = compute_replacements(unit.text, prediction.fix, unit.passages)
    package = word_file.package
    with explain_damage(package.source, "a Word document"):
        comments_root = package.parse_part(comments_name := _ensure_comments_part(package))
    factory = ElementFactory(package.root, comments_root)
    for number, anchored in comments.items():
        paragraph = word_file.paragraphs[number - 1]
        editor = ParagraphEditor(paragraph, changes.get(number, ()), factory, anchored)
        for start, end, text in anchored:
            comments_root.append(comment := factory.make_comment(text))
            editor.anchor_comment(start, end, get_attribute(comment, "id"))
    names = package.main.part_name, package.relationships_name, comments_name, _CONTENT_TYPES
    return package.save(*names)


def mark_word_file(
    file: PathLike | bytes,
    predictions: Iterable[Prediction],
    language: str = "en",
    source: PathLike = "the Word file",
) -> bytes:
    """`file`, a path or its content, with `predictions` on its `WordFile.units` marked in it."""
    word_file = WordFile(file, source)
    units, marked = {unit.id: unit for unit in word_file.units}, []
    for prediction in predictions:
        unit = units.get(prediction.id)
        if unit is None or prediction.text not in (None, unit.text):
            raise InputError(f"{source}: paragraph {prediction.id} is not the text that was marked")
        marked.append((unit.line, unit, prediction))
    return _write_marks(word_file, marked, language)


def _create_word_file(units: Iterable[TextUnit]) -> tuple[WordFile, list[int]]:
    """A file with a paragraph for each of `units` and a page for each author, and their numbers."""
    import docx
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    document, author, numbers = docx.Document(), "", []
    language = {qn("w:eastAsia"): "zh-CN"}  # or Word may pick a Japanese font
    document.styles["Normal"].element.get_or_add_rPr().append(OxmlElement("w:lang", language))
    document.core_properties.author = document.core_properties.comments = ""
    last_paragraph, count = document.add_paragraph(), 0
    for unit in units:
        if unit.author != author:
            author = unit.author
            heading = last_paragraph.insert_paragraph_before(make_xml_safe(author), "Heading 1")
            heading.paragraph_format.page_break_before = count > 0
            count += 1
        last_paragraph.insert_paragraph_before(make_xml_safe(unit.text))
        numbers.append(count := count + 1)
    document.save(stream := BytesIO())
    return WordFile(stream.getvalue(), "the new Word file"), numbers


def create_marked_word_file(
    diagnosed: Iterable[tuple[TextUnit, Prediction]], language: str = "en"
) -> bytes:
    """A new Word file of the units in `diagnosed`, with comments in `language`."""
    by_author: dict[str, list[tuple[TextUnit, Prediction]]] = defaultdict(list)
    for unit, prediction in diagnosed:
        by_author[unit.author].append((unit, prediction))
    pairs = [pair for group in by_author.values() for pair in group]
    word_file, numbers = _create_word_file(unit for unit, _ in pairs)
    marked = ((number, *pair) for number, pair in zip(numbers, pairs, strict=True))
    return _write_marks(word_file, marked, language)
