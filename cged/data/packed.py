"""Packed corpora: annotated units in a shuffled order, in one memory-mapped file.

The file holds the units as JSON arrays, then an int64 index [columns, units + 1], then a JSON
footer, and last the footer's size in eight bytes. The index has each unit's byte range, and for
each view the count of tokens before the unit, so a range of tokens is found by binary search.
"""

import json
from array import array
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotate.edits import Edit
from cged.formats.files import compute_file_digest, write_file_atomically
from cged.text.units import TextUnit, Word
from cged.text.vocabulary import SPECIAL_TOKEN_COUNT

PACKED_VERSION = 1
_SUFFIX = ".packed"
_FOOTER_SIZE_BYTES = 8

# Every unit; the units with edits; the corrections of those.
type View = Literal["all", "erroneous", "corrected"]
_COLUMNS = ("start", "stop", "all", "erroneous", "corrected")


class PackedRecord(NamedTuple):
    content: bytes
    token_counts: tuple[int, int, int]  # in each view; 0 if the view leaves the unit out


def encode_unit(unit: TextUnit) -> PackedRecord:
    """`unit` must be annotated, and in simplified script."""
    fields = unit.text, unit.edits or (), unit.corrected, unit.label, unit.words
    content = json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()
    count = len(unit.text) + SPECIAL_TOKEN_COUNT
    corrected_count = len(unit.corrected) + SPECIAL_TOKEN_COUNT if unit.corrected else 0
    return PackedRecord(content, (count, count, corrected_count) if unit.edits else (count, 0, 0))


def _decode_unit(content: bytes) -> TextUnit:
    text, edits, corrected, label, words = json.loads(content)
    edits, words = tuple(Edit(*edit) for edit in edits), tuple(Word(*word) for word in words)
    return TextUnit("", text, edits, corrected, label=label, words=words)


def get_packed_path(source_path: Path) -> Path:
    return source_path.with_name(source_path.name + _SUFFIX)


def write_packed_corpus(path: Path, records: Iterable[PackedRecord], source_path: Path) -> None:
    """Write `records` to `path`. `source_path` is hashed once they are consumed."""
    values, size = array("q"), 0
    with write_file_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        for content, token_counts in records:
            values.extend((size, size + len(content), *token_counts))
            size += file.write(content)
        size += file.write(bytes(-size % 8))
        rows = np.random.default_rng(0).permutation(np.reshape(values, (-1, len(_COLUMNS))))
        index = np.zeros((len(_COLUMNS), len(rows) + 1), "<i8")
        index[:2, :-1], index[2:, 1:] = rows.T[:2], rows.T[2:].cumsum(1)
        footer = {"version": PACKED_VERSION, "index_offset": size, "unit_count": len(rows)}
        content = json.dumps(footer | {"source_sha256": compute_file_digest(source_path)}).encode()
        file.writelines((index.tobytes(), content, len(content).to_bytes(_FOOTER_SIZE_BYTES)))


class PackedCorpus:
    """Raises ValueError if `path` is not a packed corpus of this version."""

    def __init__(self, path: Path) -> None:
        self.path = path
        data = self._data[:-_FOOTER_SIZE_BYTES]
        footer_size = int.from_bytes(self._data[-_FOOTER_SIZE_BYTES:].tobytes())
        footer = json.loads(data[-min(footer_size, 1024) :].tobytes())
        if footer["version"] != PACKED_VERSION:
            raise ValueError(f"version={footer['version']}; expected {PACKED_VERSION}")
        self.source_digest: str = footer["source_sha256"]
        self.unit_count: int = footer["unit_count"]
        self._index_offset: int = footer["index_offset"]

    def __getstate__(self) -> dict[str, Any]:
        """A data loader process maps the file itself."""
        return {key: value for key, value in vars(self).items() if key not in ("_data", "_index")}

    @cached_property
    def _data(self) -> NDArray[np.uint8]:
        return np.asarray(np.memmap(self.path, np.uint8, "r"))

    @cached_property
    def _index(self) -> dict[str, NDArray[np.int64]]:
        shape = len(_COLUMNS), self.unit_count + 1
        columns = np.ndarray(shape, "<i8", self._data, self._index_offset)
        return dict(zip(_COLUMNS, columns, strict=True))

    def count_tokens(self, view: View) -> int:
        return int(self._index[view][-1])

    def read_units(self, view: View, start: int, stop: int) -> Iterator[TextUnit]:
        """The units whose first token lies from `start` to before `stop`, in repeated epochs."""
        totals, epoch_size = self._index[view], self.count_tokens(view)
        for epoch_start in range(start - start % epoch_size, stop, epoch_size):
            bounds = start - epoch_start, min(stop - epoch_start, epoch_size)
            for index in range(*totals.searchsorted(bounds)):
                if totals[index + 1] > totals[index]:
                    content = self._data[self._index["start"][index] : self._index["stop"][index]]
                    yield _decode_unit(content.tobytes())
