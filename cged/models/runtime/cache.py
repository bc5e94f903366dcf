"""The cache of 8-bit graphs: one entry for each encoder, and one for the heads of each model."""

import hashlib
import json
import os
import shutil
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_GRAPH_VERSION = 9  # increment it when the same weights would give other graphs
_MANIFEST, _LOCK = "checksums", "lock"
_NAME_LENGTH = 24
_RETENTION_SECONDS = 30 * 24 * 3600


def _compute_checksum(path: Path) -> int:
    """Reads small blocks: allocating memory for a whole graph takes longer than the CRC."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 16):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _get_file_stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _is_intact(entry: Path) -> bool:
    """Recomputes the checksum only of files whose size or modification time has changed."""
    try:
        files = json.loads((entry / _MANIFEST).read_bytes())
        return bool(files) and all(
            _get_file_stamp(entry / name) == stamp or _compute_checksum(entry / name) == checksum
            for name, (stamp, checksum) in files.items()
        )
    except OSError, ValueError, TypeError, AttributeError:
        return False


def _list_files(entry: Path) -> list[Path]:
    return [path for path in sorted(entry.iterdir()) if path.name != _LOCK]


def _write_entry(entry: Path, write: Callable[[Path], None]) -> None:
    for stale_path in _list_files(entry):  # damaged, or left by a process that was killed
        stale_path.unlink()
    try:
        write(entry)
    except BaseException:
        for partial_path in _list_files(entry):
            partial_path.unlink()
        raise
    files = {}
    for path in _list_files(entry):
        with path.open("r+b") as file:
            os.fsync(file.fileno())  # the manifest must not reach the disk before the file
        files[path.name] = _get_file_stamp(path), _compute_checksum(path)
    (entry / _MANIFEST).write_text(json.dumps(files), "utf-8")


def _remove_unused_entries(root: Path) -> None:
    for entry in list(root.glob("[0-9a-f]" * _NAME_LENGTH)):
        with suppress(OSError):  # another process may be removing it too
            markers = [entry / name for name in (_MANIFEST, _LOCK) if (entry / name).exists()]
            if markers and all(
                time.time() - marker.stat().st_mtime > _RETENTION_SECONDS for marker in markers
            ):
                shutil.rmtree(entry)


def get_cache_entry(key: str, write: Callable[[Path], None]) -> Path:
    """Return the directory for `key`. `write` fills it, unless it exists and is intact."""
    name = hashlib.sha256(ascii((_GRAPH_VERSION, key)).encode()).hexdigest()[:_NAME_LENGTH]
    entry = Path(os.environ.get("CGED_CACHE") or user_cache_path("cged"), name)
    with suppress(OSError):  # it may be absent, or read-only
        os.utime(entry / _MANIFEST)
    if not _is_intact(entry):
        from filelock import FileLock

        entry.mkdir(parents=True, exist_ok=True)
        with FileLock(entry / _LOCK):
            if not _is_intact(entry):
                _write_entry(entry, write)
                _remove_unused_entries(entry.parent)
    return entry
