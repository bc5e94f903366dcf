"""Several files, or a directory of them, read as one input."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from cged.errors import InputError, abbreviate_list, log
from cged.formats.documents import INPUT_SUFFIXES, Document, InputOptions, make_list_document
from cged.formats.files import PathLike, get_suffix
from cged.text.units import TextUnit

# A file with such a name tells nothing of its writer, so its subdirectory names the pupil.
_GENERIC_STEM = re.compile(r"(?i)(作[文业業]|第.{1,3}[课課周週次篇]|essay|draft|homework)?[\d\W_]*")


def _make_sort_key(path: Path) -> list[tuple[int, str]]:
    """essay2 comes before essay10."""
    parts = re.findall(r"[0-9]+|[^0-9]+", path.as_posix())
    return [(len(part) * part.isdecimal(), part) for part in parts]


def _list_directory(directory: Path) -> list[Path]:
    """Hidden files, and the lock files of Word and Excel, are not listed."""
    names = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    visible = (n for n in names if not any(part.startswith((".", "~$")) for part in n.parts))
    paths = [directory / name for name in sorted(visible, key=_make_sort_key)]
    if others := [path.name for path in paths if get_suffix(path) not in INPUT_SUFFIXES]:
        log.warning("%s: left out, by their suffixes: %s", directory, abbreviate_list(others))
    if len(others) == len(paths):
        raise InputError(f"{directory} holds no file that ends in {', '.join(INPUT_SUFFIXES)}")
    return [path for path in paths if get_suffix(path) in INPUT_SUFFIXES]


def _name_input_files(sources: Sequence[PathLike]) -> dict[str, Path]:
    """Each file by its path within its source, or where those collide, within all `sources`."""
    files = [
        (path.relative_to(source if source.is_dir() else source.parent), path)
        for source in map(Path, sources)
        for path in (_list_directory(source) if source.is_dir() else [source])
    ]
    if len(dict(files)) < len(files):
        root = os.path.commonpath([os.path.abspath(path.parent) for _, path in files])
        files = [(Path(os.path.relpath(path, root)), path) for _, path in files]
    if len({os.path.abspath(path) for _, path in files}) < len(files):
        raise InputError(f"a file is given twice among {abbreviate_list([*map(str, sources)])}")
    return {name.as_posix(): path for name, path in files}


def qualify_id(file_name: str, unit_id: str) -> str:
    """`王明.txt:3`. Characters that an id cannot hold are percent-encoded, as in a URL."""
    unsafe = r'[\s,"%<[{\udc80-\udcff]'  # the surrogates stand for a name's undecodable bytes
    name = re.sub(unsafe, lambda m: "%" + os.fsencode(m[0]).hex("%").upper(), file_name)
    return f"{name}:{unit_id}"


def _get_author(file_name: str) -> str:
    path = PurePosixPath(os.fsencode(file_name).decode(errors="backslashreplace"))
    is_class = re.search(r"(?i)班$|class", path.parent.name)
    is_pupil_directory = path.parent.name and _GENERIC_STEM.fullmatch(path.stem) and not is_class
    return str(path.parent if is_pupil_directory else path.with_suffix(""))


def read_sources(sources: Sequence[PathLike], options: InputOptions) -> Document:
    """Read `sources`, which are files or directories. Of several files, a bad one is left out."""
    from cged.formats.inputs import read_document  # slow, and --text needs no reader

    if len(sources) == 1 and not os.path.isdir(sources[0]):
        return read_document(sources[0], options)
    parts: dict[str, Document] = {}
    units, files = [], _name_input_files(sources)
    for name, path in files.items():
        try:
            part_units = (part := read_document(path, options)).units
        except (InputError, PermissionError) as error:
            if not parts and name == next(reversed(files)):
                raise
            log.warning("left out a file: %s", error)
            continue
        parts[name] = part
        for unit in part_units or [TextUnit("1", "")]:  # so that an empty file is "not checked"
            author = unit.author or _get_author(name)
            units.append(unit._replace(id=qualify_id(name, unit.id), numbered=False, author=author))
    return replace(make_list_document(abbreviate_list([*parts]), units, "files"), parts=parts)
