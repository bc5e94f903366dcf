"""Detecting a gold that the bundled models were trained or tuned on, by checksums."""

import re
from collections.abc import Iterable, Sequence
from zlib import crc32

import numpy as np

from annotate.edits import Edit
from annotate.segment import HAN
from cged.bundled import PRETRAINED_DIRECTORY
from cged.errors import log
from cged.parallel_text.corpus import Corpus
from cged.scoring.known_sets import format_spans
from cged.scoring.statistics import Array

INDEX_PATH = PRETRAINED_DIRECTORY / "seen_sets.npz"
"""Sorted checksums under keys such as `trained:the CGED 2017 test set`."""

_NOT_HAN = re.compile(f"[^{HAN}]+")
_MIN_TEXT_LENGTH = 8  # Chinese characters; shorter sentences recur by chance
_MIN_OVERLAP_COUNT = 3
_MIN_OVERLAP_RATIO = 0.1
_SAMPLE_SIZE = 2000
# Run files of release 0.2.0 give these names.
_FORMER_MODELS = ("student", "correction", "nmt", "position", "position2", "position3")


def hash_texts(texts: Iterable[str]) -> list[int]:
    """A checksum of the Chinese characters of each of `texts` that is long enough."""
    stripped = (_NOT_HAN.sub("", text) for text in texts)
    return [crc32(text.encode()) for text in stripped if len(text) >= _MIN_TEXT_LENGTH]


def hash_labels(labels: Iterable[tuple[str, Sequence[Edit] | None]]) -> list[int]:
    """A checksum of the id and the spans of each erroneous unit, for a gold without text."""
    return [crc32(format_spans(unit_id, edits).encode()) for unit_id, edits in labels if edits]


def _count_members(values: Array, sorted_set: Array) -> int:
    return int((sorted_set.take(sorted_set.searchsorted(values), mode="clip") == values).sum())


def find_overlaps(gold: Corpus) -> dict[str, float]:
    """The fraction of `gold` in each set of the index that holds a tenth of it or more."""
    entries = list(gold.entries.values())
    sample = entries[:: len(entries) // _SAMPLE_SIZE or 1]
    checksums = hash_texts(entry.source or "" for entry in sample)
    checksums = checksums or hash_labels((entry.id, entry.edits) for entry in sample)
    if len(checksums) < _MIN_OVERLAP_COUNT:
        return {}
    with np.load(INDEX_PATH) as index:
        counts = {key: _count_members(np.array(checksums), index[key]) for key in index}
    min_count = max(_MIN_OVERLAP_COUNT, _MIN_OVERLAP_RATIO * len(checksums))
    return {key: count / len(checksums) for key, count in counts.items() if count >= min_count}


def _is_bundled(model: str) -> bool:
    names = {path.stem for path in PRETRAINED_DIRECTORY.glob("*/")}.union(
        _FORMER_MODELS, (path.stem for path in PRETRAINED_DIRECTORY.glob("votes/*.toml"))
    )
    return any(part.partition(":")[0] in names for part in model.split("+"))


def warn_of_contamination(runs: Iterable[tuple[str, str | None]], gold: Corpus) -> None:
    """Log a notice if the bundled models have seen `gold` and may have made one of `runs`.

    Args:
        runs: Each run's name, and the model that its file names. A submission names none.
        gold: The references.
    """
    bundled, unknown = [], []
    for name, model in runs:
        if model is None:
            unknown.append(name)
        elif _is_bundled(model):
            bundled.append(name)
    if not (bundled or unknown) or not (overlaps := find_overlaps(gold)):
        return
    key = max(overlaps, key=lambda key: (overlaps[key], key.startswith("trained")))
    use, _, set_name = key.partition(":")
    cause = f"{overlaps[key]:.0%} of {gold.name} is in {set_name}, which the bundled models were"
    if bundled:
        log.warning("the scores of %s are inflated: %s %s on", ", ".join(bundled), cause, use)
    if unknown:
        notice = "if cged's models made %s, the scores are inflated: %s %s on"
        log.warning(notice, ", ".join(unknown), cause, use)
