"""The rules for a command's output file: its suffix, and what it may replace."""

import hashlib
import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from cged.errors import InputError
from cged.formats.files import (
    PathLike,
    compute_file_digest,
    get_suffix,
    is_stdout,
    write_file_atomically,
    write_lines,
    write_text,
)

# Suffixes that name a format, beside those that `mimetypes` knows.
_FORMAT_SUFFIXES = {".jsonl", ".ndjson", ".m2", ".toml", ".xlsm", ".wps", ".gz", ".bz2", ".xz"}


def choose_format(
    requested: str | None, output: PathLike | None, suffixes: Mapping[str, Sequence[str]]
) -> str:
    """The format of `output`: the `requested` one, or else the one that its suffix names.

    `suffixes` lists each format's suffixes, and its first format is the default. A suffix that
    names no format, such as `.txt` or `.out`, fits any format.
    """
    if requested is not None and requested not in suffixes:
        raise InputError(f"unknown format {requested!r}: choose from {', '.join(suffixes)}")
    suffix = get_suffix(output)
    matching = [name for name in suffixes if suffix in suffixes[name]]
    if matching and requested in (None, *matching):
        return requested or matching[0]
    if suffix not in ("", ".txt"):
        from mimetypes import types_map

        if matching or suffix in types_map or suffix in _FORMAT_SUFFIXES:
            names = [requested] if requested else suffixes
            expected = dict.fromkeys([".txt", *(s for name in names for s in suffixes[name])])
            problem = f"the format {requested} is not" if requested else "no format is"
            raise InputError(f"{output}: {problem} written as {suffix}; use {', '.join(expected)}")
    return requested or next(iter(suffixes))


def is_directory(output: PathLike | None) -> bool:
    """Whether `output` is a directory, or is written as one, with a closing slash."""
    name = "" if is_stdout(output) else str(output)
    return name.endswith(("/", os.sep)) or os.path.isdir(name)


def _stat_regular_file(path: object, dash_descriptor: int) -> os.stat_result | None:
    with suppress(OSError, ValueError):
        status = os.stat(dash_descriptor if str(path) == "-" else str(path))
        return status if stat.S_ISREG(status.st_mode) else None
    return None


def _get_record_path(output: PathLike) -> Path:
    """The file in the cache that holds the fingerprint of `output` as cged last wrote it."""
    from platformdirs import user_cache_path

    name = hashlib.sha256(os.fsencode(Path(output).resolve())).hexdigest()
    return Path(os.environ.get("CGED_CACHE") or user_cache_path("cged"), "outputs", name)


def record_output(output: PathLike) -> None:
    """Let later commands replace `output` without --force, for as long as it is unchanged."""
    if not is_stdout(output) and Path(output).is_file():
        with suppress(OSError):  # with no record, replacing it needs --force
            write_text(_get_record_path(output), [compute_file_digest(output)])


def check_output_path(
    output: PathLike | None, inputs: Iterable[object] = (), *, force: bool = False
) -> None:
    """Refuse, before any work, an `output` that would destroy a user's file.

    It is never one of `inputs`, where `-` is the file behind standard input. Unless `force`, it is
    not a file that cged did not write, or that has changed since.
    """
    if is_directory(output):
        raise InputError(f"{output} is a directory: name a file")
    if (status := _stat_regular_file(output or "-", dash_descriptor=1)) is None:
        return
    input_statuses = (_stat_regular_file(path, dash_descriptor=0) for path in inputs if path)
    if any(other and os.path.samestat(status, other) for other in input_statuses):
        name = "standard output" if is_stdout(output) else output
        raise InputError(f"{name} is also an input, and would be overwritten")
    if output is None or is_stdout(output) or force or not status.st_size:
        return
    with suppress(OSError):
        if _get_record_path(output).read_text() == compute_file_digest(output):
            return
    problem = "cged did not write it, or it has changed since"
    raise InputError(f"{output} exists, and {problem}. Pass --force to replace it")


def write_output(output: PathLike | None, content: Iterable[str] | bytes) -> None:
    """Write `content`, as lines or as bytes, to `output`, or to standard output for None."""
    if not isinstance(content, bytes):
        write_lines(output, content)
    elif output is None or is_stdout(output) or Path(output).is_char_device():
        write_text(output, [content.decode()])  # it may be a terminal, which takes only text
    else:
        with write_file_atomically(output) as temporary_path:
            temporary_path.write_bytes(content)
    record_output(output or "-")


def escape_formula(cell: str) -> str:
    """`cell` as a CSV or TSV file must hold it, so that no spreadsheet evaluates it."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
