"""Changes of punctuation, which stay apart from the words around them."""

import re
from collections.abc import Iterator

from annotate.align import Change, align_texts

_PUNCTUATION = re.compile(r"[\W_]+")
_CORE = re.compile(r"[^\W_](?:.*[^\W_])?")  # from the first alphanumeric character to the last


def is_punctuation(text: str) -> bool:
    return _PUNCTUATION.fullmatch(text) is not None


def split_off_punctuation(source: str, target: str, change: Change) -> list[Change]:
    """Split the punctuation at either end off `change`, a change from `source` to `target`.

    心 → 兴。 becomes 心 → 兴 and an insertion of 。.
    """
    old, new = change.get_texts(source, target)
    if (old + new).isalnum() or is_punctuation(old + new):
        return [change]
    old_core, new_core = _CORE.search(old), _CORE.search(new)
    if not (old_core and new_core):
        return [change]
    start, end, target_start, target_end = change
    core = Change(
        *(start + offset for offset in old_core.span()),
        *(target_start + offset for offset in new_core.span()),
    )
    before = Change(start, core.start, target_start, core.target_start)
    after = Change(core.end, end, core.target_end, target_end)
    return [part for part in (before, core, after) if any(part.get_texts(source, target))]


def _find_punctuation_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the slice before each alphanumeric character and after the last. Most are empty."""
    start = 0
    for index, character in enumerate(text):
        if character.isalnum():
            yield start, index
            start = index + 1
    yield start, len(text)


def find_punctuation_changes(source: str, target: str) -> list[Change] | None:
    """Return the changes from `source` to `target` if only punctuation differs, or else None.

    In 好，吧 → 好吧， the comma moves, and not 吧.
    """
    if _PUNCTUATION.sub("", source) != _PUNCTUATION.sub("", target):
        return None
    spans = zip(_find_punctuation_spans(source), _find_punctuation_spans(target), strict=True)
    return [
        Change(left + start, left + end, target_left + target_start, target_left + target_end)
        for (left, right), (target_left, target_right) in spans
        if source[left:right] != target[target_left:target_right]
        for start, end, target_start, target_end in align_texts(
            source[left:right], target[target_left:target_right]
        )
    ]
