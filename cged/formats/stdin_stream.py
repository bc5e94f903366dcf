"""Standard input from a person or a program, answered line by line where the lines allow it.

Only the content decides how it is read. Self-contained lines are parsed one at a time. From the
first line that is not, the rest is parsed as one file.
"""

import io
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise

from cged.errors import InputError, make_line_error
from cged.formats.documents import Changes, Document, InputOptions
from cged.formats.files import TextFile, decode_text
from cged.formats.inputs import parse_document, read_document

_READ_BYTES = 1 << 20
_SELF_CONTAINED = {
    "json": re.compile(r'\s*\{.*"\s*:.*\}\s*'),
    "ids": re.compile(r'(?:(?a:[\w-]*\d[\w-]*)\t|\(\w*id=[\w-]+\)[\t ])[^\t"]*', re.IGNORECASE),
    "text": re.compile(r"[\s\u3000]{0,3}[^\s!-~][^\t,;|]*[。！？!?…][”’」』）\s]*"),
    "lines": re.compile(".*"),
}


def _parse_line(raw_line: bytes, number: int, options: InputOptions) -> Document | None:
    """The document of one line, or None if later lines could change how it is read."""
    with suppress(InputError, UnicodeError, LookupError):
        line = raw_line.decode(options.encoding or "utf-8")
        text = line.removesuffix("\n").removesuffix("\r")
        file = TextFile([text], [line[len(text) :]])
        if not text.strip():
            return parse_document(file, "-", InputOptions("lines"))
        for layout, pattern in _SELF_CONTAINED.items():
            is_allowed = layout == options.layout or (options.layout is None and layout != "lines")
            if is_allowed and pattern.fullmatch(text) and not re.search("[\0\r\ufeff]", text):
                document = parse_document(file, "-", options._replace(layout=layout))
                [unit] = document.records
                unit_id = str(number) if unit.numbered else unit.id
                records = [unit._replace(id=unit_id, line=number)]
                return Document("-", layout, records, document.write_back)
    return None


def _concatenate(documents: Sequence[Document]) -> Document:
    def write_back(changes: Changes) -> bytes:
        bounds = pairwise(accumulate((len(d.records) for d in documents), initial=0))
        return b"".join(
            document.write_back({i - start: changes[i] for i in range(start, end) if i in changes})
            for document, (start, end) in zip(documents, bounds, strict=True)
        )

    records = [unit for document in documents for unit in document.records]
    return Document("-", documents[-1].layout, records, write_back)


def _iterate_batches(options: InputOptions) -> Iterator[Document]:
    stdin, pending, line_count = sys.stdin.buffer, b"", 0
    assert isinstance(stdin, io.BufferedReader)
    line_options = options
    while data := stdin.read1(_READ_BYTES):
        *raw_lines, pending = (pending + data).split(b"\n")
        batch: list[Document] = []
        for raw_line in raw_lines:
            if not (document := _parse_line(raw_line + b"\n", line_count + 1, line_options)):
                break
            batch.append(document)
            line_count += 1
            if document.records:
                line_options = line_options._replace(layout=document.layout)
        if batch:
            yield _concatenate(batch)
        if len(batch) < len(raw_lines):
            pending = b"\n".join([*raw_lines[len(batch) :], pending]) + stdin.read()
            break
    if pending or not line_count:  # empty lines stand for those that are already answered
        lines, line_ends, encoding = decode_text(pending, "-", options.encoding, line_count + 1)
        file = TextFile([""] * line_count + lines, [""] * line_count + line_ends, encoding)
        # Running text may have been the title of a table.
        yield parse_document(file, "-", options if line_options.layout == "text" else line_options)


def stream_documents(options: InputOptions) -> Iterator[Document]:
    """Standard input in batches, as it arrives. From a terminal, each line is a unit."""
    with suppress(io.UnsupportedOperation):
        is_stream = not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
        if is_stream and options.text_column is None:
            if sys.stdin.isatty() and options.layout is None:
                options = options._replace(layout="lines")
            texts: dict[str, int] = {}
            for document in _iterate_batches(options):
                for unit in document.records:
                    if texts.setdefault(unit.id, hash(unit.text)) != hash(unit.text):
                        problem = f"the id {unit.id} has a different text on an earlier line"
                        raise make_line_error("-", unit.line, problem)
                yield document
            return
    yield read_document("-", options)
