"""Reading text files in the encodings that users have, and writing files atomically."""

import codecs
import errno
import hashlib
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from cged.errors import InputError, abbreviate_list, escape_control_characters, log, make_line_error
from cged.text.chinese_script import is_plausible_chinese

PathLike = str | os.PathLike[str]

_UNICODE_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_ENCODINGS = [*_UNICODE_ENCODINGS, "gb18030", "big5hkscs", "cp932", "cp949"]
_COMPRESSION_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_BLOCK_BYTES = 1 << 20
_MAX_INVALID_BYTE_RATIO = 1e-4  # ten official files are UTF-8 with a few invalid bytes
_ENCODING_ADVICE = "Save it as UTF-8, or name its encoding with --encoding"
# Not splitlines(): official inputs hold U+001D inside sentences. Joined files leave a BOM inside.
_LINE_END = re.compile("((?:\r\n?|\n)\ufeff?)")
_UTF8_CHINESE = re.compile(rb"(?:[\xe4-\xe9][\x80-\xbf]{2}){4}")


class TextFile(NamedTuple):
    """A decoded file, with all that it takes to write it back."""

    lines: list[str]
    line_ends: list[str]
    encoding: str = "utf-8"

    @classmethod
    def from_lines(cls, lines: Sequence[str]) -> TextFile:
        return cls(list(lines), ["\n"] * len(lines))


def warn_of_lines(source: PathLike, line_numbers: Iterable[object], message: str) -> None:
    if numbers := list(map(str, line_numbers)):
        log.warning("%s:%s: %s", source, abbreviate_list(numbers), message)


def _choose_encoding(data: bytes, source: PathLike, encoding: str | None) -> str:
    import chardet

    result = chardet.detect(
        data, include_encodings=_ENCODINGS, no_match_encoding="utf-8", max_bytes=len(data) + 1
    )
    if data.startswith(b"{\\rtf") or not (encoding := encoding or result["encoding"]):
        mime_type = result["mime_type"] if result["encoding"] is None else "application/rtf"
        raise InputError(f"{source} is not text but {mime_type}: save it as .docx, .xlsx or .txt")
    encoding = "cp950" if encoding == "Big5" else encoding  # as Windows saves Big5
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}: expected a name such as gbk") from None
    name = codecs.lookup(encoding).name
    return "utf-8-sig" if name == "utf-8" and data.startswith(codecs.BOM_UTF8) else name


def _is_garbled(data: bytes, text: str, codec: str) -> bool:
    if codec.startswith("utf"):  # GBK 谢谢 is also valid UTF-8, for лл
        return bool(re.fullmatch("[\0-@\xa0-\u07ff]+", text))
    return bool(_UTF8_CHINESE.search(data)) or not is_plausible_chinese(text)


def decode_text(
    data: bytes, source: PathLike, encoding: str | None = None, first_line: int = 1
) -> TextFile:
    """Decode `data`, detecting its `encoding` if none is given. `source` names it in messages."""
    codec = _choose_encoding(data, source, encoding)
    text = data.decode(codec, "replace")
    parts = _LINE_END.split(text)
    lines, line_ends = parts[::2], [*parts[1::2], ""]
    if len(lines) > 1 and not lines[-1]:
        del lines[-1], line_ends[-1]
    if (invalid_count := text.count("\ufffd") - data.count("\ufffd".encode())) > 0:
        numbers = [number for number, line in enumerate(lines, first_line) if "\ufffd" in line]
        if invalid_count > _MAX_INVALID_BYTE_RATIO * len(data):
            raise make_line_error(source, numbers[0], f"not valid {codec}. {_ENCODING_ADVICE}")
        warn_of_lines(source, numbers, "invalid bytes are read as U+FFFD")
    if not (encoding or text.isascii()) and _is_garbled(data, text, codec):
        raise InputError(f"{source} is garbled or not Chinese as {codec}. {_ENCODING_ADVICE}")
    return TextFile(lines, line_ends, codec)


def get_suffix(path: PathLike | None) -> str:
    return Path(path or "").suffix.lower()


def get_format_suffix(path: PathLike) -> str:
    """The suffix of `path` that names its format: `.tsv` for `pairs.TSV.xz`."""
    name = Path(str(path).lower())
    return (name.with_suffix("") if name.suffix in _COMPRESSION_MODULES else name).suffix


@contextmanager
def _open_binary(path: PathLike) -> Iterator[BinaryIO]:
    if str(path) == "-":
        yield sys.stdin.buffer
        return
    with open(path, "rb") as file:
        if not (module := _COMPRESSION_MODULES.get(get_suffix(path))):
            yield file
            return
        import lzma
        import zlib

        try:
            yield import_module(module).open(file)
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise InputError(f"{path} is damaged: {error}") from None


def read_bytes(path: PathLike) -> bytes:
    """The content of `path`, decompressed, or of standard input for `-`."""
    with _open_binary(path) as file:
        return file.read()


def read_text_file(path: PathLike, encoding: str | None = None) -> TextFile:
    return decode_text(read_bytes(path), path, encoding)


def read_lines(path: PathLike, encoding: str | None = None) -> list[str]:
    return read_text_file(path, encoding).lines


def stream_lines(path: PathLike, encoding: str | None = None) -> Iterator[str]:
    """The lines of `path` one at a time, for files that are larger than memory."""
    with _open_binary(path) as file:
        block = file.read(_BLOCK_BYTES) + file.readline()
        if b"\0" in block:  # in UTF-16, a line does not end at the byte 10
            block += file.read()
        line_count = 0
        while block:
            lines, _, encoding = decode_text(block, path, encoding, line_count + 1)
            yield from lines
            line_count += len(lines)
            block = file.read(_BLOCK_BYTES) + file.readline()


def is_stdout(path: PathLike | None) -> bool:
    return path is None or str(path) == "-"


@contextmanager
def write_file_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block succeeds."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
        yield Path(path)
        return
    target = Path(path).resolve()
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    temporary_path = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.partial")
    try:
        with suppress(FileExistsError):  # a file in the way gives a clearer error below
            target.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.touch(0o600 if target.exists() else 0o666)
        mode = stat.S_IMODE((target if target.exists() else temporary_path).stat().st_mode)
        yield temporary_path
        temporary_path.chmod(mode)
        temporary_path.replace(target)
    except OSError as error:
        # The message must name `path`, and a full disk names no file at all.
        if str(error.filename) == str(temporary_path) or error.errno in (errno.ENOSPC, errno.EFBIG):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def write_text(path: PathLike | None, parts: Iterable[str]) -> None:
    """Write `parts` as UTF-8 to `path`, or to standard output for None or `-`."""
    if path is None or is_stdout(path):
        sys.stdout.writelines(parts)
        return
    options: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    with write_file_atomically(path) as temporary_path, temporary_path.open("w", **options) as file:
        file.writelines(map(escape_control_characters, parts) if file.isatty() else parts)


def write_lines(path: PathLike | None, lines: Iterable[str]) -> None:
    write_text(path, (line + "\n" for line in lines))


def compute_file_digest(path: PathLike) -> str:
    """Return the SHA-256 of the file at `path`, in hexadecimal."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
