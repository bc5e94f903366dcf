"""Zip archives and Office packages, with limits that are checked before anything is parsed."""

import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from io import BytesIO
from typing import Any, NamedTuple

from cged.errors import InputError
from cged.formats.files import PathLike

Element = Any  # lxml's

MAX_ARCHIVE_FILES = 10_000
MAX_ARCHIVE_BYTES = 200_000_000  # unpacked, pictures included
MAX_ARCHIVE_TEXT_BYTES = 30_000_000
MAX_XML_TAGS = 1_000_000

_READ_BYTES = 1 << 16
_RELATIONSHIPS = "http://schemas.openxmlformats.org/package/2006/relationships"


def check_limit(count: int, limit: int, noun: str, source: object) -> None:
    if count > limit:
        raise InputError(f"{source} holds {count:,} {noun}; the limit is {limit:,}")


def read_archive(file: PathLike | bytes, source: object = None) -> dict[str, bytes]:
    """The members of `file`, a path or the content of a zip, by name. `source` names it."""
    source, contents = source or file, {}
    try:
        with zipfile.ZipFile(BytesIO(file) if isinstance(file, bytes) else file) as archive:
            members = archive.infolist()
            sizes = [m.file_size for m in members if m.filename.endswith((".txt", ".xml", ".rels"))]
            check_limit(len(members), MAX_ARCHIVE_FILES, "files", source)
            check_limit(sum(sizes), MAX_ARCHIVE_TEXT_BYTES, "bytes of text", source)
            check_limit(sum(m.file_size for m in members), MAX_ARCHIVE_BYTES, "bytes", source)
            for member in map(copy, members):
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InputError(f"{source}: only a zip's usual compression (deflate) is read")
                member.file_size += 1  # so that a member longer than it claims fails its checksum
                with archive.open(member) as stream:
                    content = b"".join(iter(lambda: stream.read(_READ_BYTES), b""))
                contents[member.filename] = content
                if len(content) == member.file_size:
                    raise zipfile.BadZipFile
    except zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, UnicodeError:
        raise InputError(f"{source} is damaged, locked by a password, or not a zip") from None
    return contents


def write_archive(contents: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(stream := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return stream.getvalue()


@contextmanager
def explain_damage(source: PathLike, description: str) -> Iterator[None]:
    """Report a package that lacks the parts or values of `description` as bad input."""
    try:
        yield
    except InputError:
        raise
    except LookupError, TypeError, ValueError, AttributeError:
        raise InputError(f"{source} is damaged, or not {description}: save it again") from None


def get_name(element: Element) -> str:
    """The tag of `element` without its namespace, which differs in Strict Open XML."""
    return str(element.tag).rpartition("}")[2]


def get_attribute(element: Element, name: str, default: str = "") -> str:
    """The attribute `name` of `element`, in any namespace. `element` may be None."""
    items = () if element is None else element.items()
    return next((value for key, value in items if key.rpartition("}")[2] == name), default)


def is_enabled(element: Element, attribute: str = "val", default: str = "1") -> bool:
    """The value of an Open XML switch, such as `<w:vanish/>`. `element` may be None."""
    value = get_attribute(element, attribute, default)
    return element is not None and value not in ("0", "false", "off")


def set_text(element: Element, text: str) -> None:
    element.text = text
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


class Relationship(NamedTuple):
    id: str
    type: str  # a URI
    part_name: str


class Package:
    """The .docx or .xlsx `file`, a path or its content, in which only saved parts change."""

    def __init__(self, file: PathLike | bytes, source: PathLike) -> None:
        self.contents, self.source = read_archive(file, source), source
        self._roots: dict[str, Element] = {}
        self._tag_count = 0
        self.main = Relationship("", "", "")  # the package itself, whose relationships name it
        [self.main] = self.list_relationships("officeDocument")
        self.root = self.parse_part(self.main.part_name)

    @property
    def relationships_name(self) -> str:
        directory, name = posixpath.split(self.main.part_name)
        return posixpath.join(directory, "_rels", f"{name}.rels")

    def parse_part(self, name: str) -> Element:
        """The root element of the part `name`. Raises KeyError if there is none."""
        from lxml import etree

        if name not in self._roots:
            self._tag_count += self.contents[name].count(b"<")
            check_limit(self._tag_count, MAX_XML_TAGS, "XML tags", self.source)
            parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
            try:
                self._roots[name] = etree.fromstring(self.contents[name], parser)
            except etree.XMLSyntaxError as error:
                raise InputError(f"{self.source}: {name}: damaged XML ({error.msg})") from None
            if self._roots[name].getroottree().docinfo.doctype:
                raise InputError(f"{self.source}: {name}: XML that declares entities is not read")
        return self._roots[name]

    def list_relationships(self, type_name: str = "") -> list[Relationship]:
        """The existing parts that the main part refers to, or those of one `type_name`."""
        empty = f'<Relationships xmlns="{_RELATIONSHIPS}"/>'.encode()
        self.contents.setdefault(self.relationships_name, empty)
        directory, relationships = posixpath.dirname(f"/{self.main.part_name}"), []
        for item in self.parse_part(self.relationships_name):
            name = posixpath.normpath(posixpath.join(directory, item.get("Target", "")))[1:]
            if name in self.contents and type_name in ("", posixpath.basename(item.get("Type"))):
                relationships.append(Relationship(item.get("Id"), item.get("Type"), name))
        return relationships

    def parse_related(self, type_name: str) -> list[Element]:
        return [self.parse_part(item.part_name) for item in self.list_relationships(type_name)]

    def save(self, *changed_names: str) -> bytes:
        from lxml import etree

        options = {"xml_declaration": True, "encoding": "UTF-8", "standalone": True}
        changed = {name: etree.tostring(self.parse_part(name), **options) for name in changed_names}
        return write_archive(self.contents | changed)
