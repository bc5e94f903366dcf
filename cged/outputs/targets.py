"""Which files a command writes for an input, and whether it may."""

import os
from collections.abc import Iterable
from pathlib import Path

from cged.errors import InputError, make_line_error
from cged.formats.documents import INPUT_SUFFIXES, WORKBOOK_SUFFIXES, Document
from cged.formats.files import PathLike, get_suffix, is_stdout
from cged.formats.output_files import check_output_path, is_directory
from cged.formats.submission import check_submission_id

_FORMAT_SUFFIXES = (*INPUT_SUFFIXES, ".xml")
# The suffixes under which corrected text may be written, besides .txt and the input's own.
_SUFFIXES_BY_LAYOUT = {
    **dict.fromkeys(("text", "lines", "wrapped", "markdown"), (".md", ".markdown")),
    **dict.fromkeys(("ids", "pairs"), (".tsv",)),
    "docx": (".docx", ".md", ".markdown"),
    "xlsx": WORKBOOK_SUFFIXES,
    "json": (".json", ".jsonl"),
    "markup": (".xml",),
}


def list_targets(
    output_format: str, output: PathLike | None, document: Document | None
) -> dict[str, Path]:
    """The output file of each input file by its name, if `output` is a directory. Else empty."""
    if document is None or output_format not in ("corrected", "docx") or is_stdout(output):
        return {}
    is_new_directory = document.parts and get_suffix(output) not in _FORMAT_SUFFIXES
    if not (is_directory(output) or is_new_directory):
        return {}
    names = list(document.parts or [Path(document.source).name])
    targets, used_names = {}, {name.casefold() for name in names}
    for name in names:
        file_name, count = name, 1
        needs_suffix = output_format == "docx" and get_suffix(name) != ".docx"
        while needs_suffix and file_name.casefold() in used_names:
            file_name = f"{name}.docx" if count == 1 else f"{name} ({count}).docx"
            count += 1
        used_names.add(file_name.casefold())
        targets[name] = Path(output or "", file_name)
    return targets


def _check_corrected_suffix(output: PathLike | None, document: Document | None) -> None:
    """The format `corrected` is the input's own, so `output` must not name another."""
    suffix, layout = get_suffix(output), document.layout if document else "lines"
    if layout == "files":
        raise InputError("several corrected files need a directory: pass `-o DIRECTORY`")
    if layout == "xlsx" and suffix not in WORKBOOK_SUFFIXES:
        raise InputError("a corrected workbook needs `-o NAME.xlsx`")
    allowed = {".txt", *_SUFFIXES_BY_LAYOUT.get(layout, ())}
    if document and layout != "m2":  # M2 comes back as plain text
        allowed.add(get_suffix(document.source))
    if suffix in _FORMAT_SUFFIXES and suffix not in allowed:
        problem = f"--format corrected keeps the input's format, which is not {suffix}"
        raise InputError(f"{output}: {problem}")


def check_output(
    output_format: str,
    output: PathLike | None,
    document: Document | None,
    inputs: Iterable[object] = (),
    *,
    force: bool = False,
) -> None:
    """Refuse, before any work, an `output` that cannot hold `document` or would destroy a file.

    `inputs` are the command's input files and directories. See `check_output_path` for `force`.
    """
    targets: list[PathLike] = list(list_targets(output_format, output, document).values())
    if targets and os.path.isfile(str(output)):
        raise InputError(f"{output} is a file, but several outputs need a directory")
    if not targets and output_format == "corrected":
        _check_corrected_suffix(output, document)
    if not targets and output_format == "docx" and get_suffix(output) != ".docx":
        raise InputError("the format docx needs `-o NAME.docx`, or `-o DIRECTORY/`")
    inputs = [*inputs, *(part.source for part in (document.parts.values() if document else ()))]
    directories = [Path(p).resolve() for p in map(str, filter(None, inputs)) if os.path.isdir(p)]
    for path in targets or [output or "-"]:
        check_output_path(path, inputs, force=force)
        parents = Path(path).resolve().parents if get_suffix(path) in INPUT_SUFFIXES else ()
        if directory := next((d for d in directories if d in parents), None):
            raise InputError(f"{path} is inside the input {directory}, and would be read next time")
    for unit in document.units if document and output_format == "cged" else ():
        try:
            check_submission_id(unit.id)
        except InputError as error:
            raise make_line_error(document and document.source, unit.line, str(error)) from None
