"""The annotator's features. Each is a string: the key of one weight in annotator.json."""

from typing import NamedTuple

from annotate.align import Change
from annotate.edits import ErrorType, W
from annotate.moves import Move
from annotate.pair import SentencePair, WordBoundaries, measure_to_boundary
from annotate.segment import is_han
from annotate.span_candidates import SpanCandidate

# The symbols of a role, which encodes how a span candidate was derived.
_MERGED = "m"  # then the number of unchanged characters that it bridges
_SHIFTED_LEFTMOST, _SHIFTED_RIGHT = "<", ">"
_WIDENED_LEFT, _WIDENED_RIGHT = "[", "]"
_ALTERED = "+"  # in a split's part: the change was merged, shifted or widened first
_ONLY_ORDER = "swap"

_MAX_SPAN_LENGTH = 5  # lengths and counts are clipped to these limits
_MAX_WORD_COUNT = 3
_MAX_MOVE_COUNT = 2
_MAX_MOVED_LENGTH = 3
_MOVE_SIZE_STEP = 4
# Substitutes for the word count when a span starts or ends inside a word.
_CUT_LEFT, _CUT_RIGHT, _CUT_BOTH = -1, -2, -3


class Shape(NamedTuple):
    """An edit's non-lexical properties. 幸富 → 幸福 is S, `[`, 2, 2, 2, 1, True."""

    type: ErrorType
    role: str
    old_size: int  # for a W, of the moved text
    new_size: int  # for a W, of the whole span
    old_words: int
    new_words: int
    is_plain: bool  # all Chinese characters; for a W, no comma

    def list_features(self) -> list[str]:
        """Return the properties alone and in pairs, so that rare shapes back off to common ones."""
        role, is_plain = self.role, self.is_plain
        sizes, words = f"{self.old_size} {self.new_size}", f"{self.old_words} {self.new_words}"
        combinations = (
            f"role {role}",
            f"sizes {sizes}",
            f"words {words}",
            f"plain {is_plain}",
            f"role plain {role} {is_plain}",
            f"role sizes {role} {sizes}",
            f"role words {role} {words}",
            f"sizes words {sizes} {words}",
        )
        return [f"{self.type} {combination}" for combination in combinations]


EditFeatures = tuple[Shape, list[str]]
"""A shape, and the lexical features, which name the characters."""


def _count_words(boundaries: WordBoundaries, start: int, end: int) -> int:
    """In 我|喜欢|你, 我喜欢 has 2, and 欢你 is cut on the left."""
    if start not in boundaries:
        return _CUT_LEFT if end in boundaries else _CUT_BOTH
    if end not in boundaries:
        return _CUT_RIGHT
    return min(boundaries[end] - boundaries[start], _MAX_WORD_COUNT)


def get_roles(candidate: SpanCandidate) -> list[str]:
    """Return a role for each part of `candidate`.

    幸富 → 幸福, widened from 富 → 福, has `[`. 看到了 → 认为, split into an S and an R, has `SR1`
    and `SR2`.
    """
    parts, merge_gap, is_leftmost, widened_left, widened_right = candidate
    role = "" if merge_gap is None else f"{_MERGED}{merge_gap}"
    if is_leftmost is not None:
        role += _SHIFTED_LEFTMOST if is_leftmost else _SHIFTED_RIGHT
    role += _WIDENED_LEFT * widened_left + _WIDENED_RIGHT * widened_right
    if len(parts) == 1:
        return [role]
    split = f"{parts[0].type}{parts[1].type}{_ALTERED * bool(role)}"
    return [f"{split}1", f"{split}2"]


def extract_change_features(pair: SentencePair, change: Change, role: str) -> EditFeatures:
    """Return the features of `change` in `pair`. `role` comes from `get_roles`."""
    start, end, target_start, target_end = change
    old, new, error_type = pair.source[start:end], pair.target[target_start:target_end], change.type
    boundaries = pair.target_boundaries
    old_words = _count_words(pair.source_boundaries, start, end)
    new_words = _count_words(boundaries, target_start, target_end)
    old_size, new_size = min(len(old), _MAX_SPAN_LENGTH), min(len(new), _MAX_SPAN_LENGTH)
    shape = Shape(error_type, role, old_size, new_size, old_words, new_words, is_han(old + new))

    # 个 → 件 has `个>件`, `S-个` and `S+件`.
    lexical_features = [f"{old}>{new}", f"{error_type}-{old}", f"{error_type}+{new}"]
    shrinks = len(new) < len(old)
    if _WIDENED_LEFT in role:  # the added context and the change: 幸富 → 幸福 has `[幸`, `[…+福`
        lexical_features += f"[{old[0]}", f"[…-{old[-1]}" if shrinks else f"[…+{new[-1]}"
    if _WIDENED_RIGHT in role:  # 辛福 → 幸福 has `福]` and `+幸…]`
        lexical_features += f"{old[-1]}]", f"-{old[0]}…]" if shrinks else f"+{new[0]}…]"
    if new_words < 0:  # the word that it cuts: 富 → 福 has `Sin幸福` and `Sin-1:2`
        word_start = target_start - measure_to_boundary(boundaries, target_start, -1)
        word = pair.target[word_start : target_end + measure_to_boundary(boundaries, target_end, 1)]
        lexical_features += f"{error_type}in{word}", f"{error_type}in{new_words}:{len(word)}"
    return shape, lexical_features


def extract_move_features(pair: SentencePair, move: Move) -> EditFeatures:
    """Return the features of `move` in `pair`.

    Its role counts the extra characters deleted and inserted, and the remaining changes:
    吃饭在家 → 在家里吃饭 deletes none, inserts 里 and leaves that one change, so it has `011`.
    """
    start, end, target_start, target_end = move.span
    old, new = move.span.get_texts(pair.source, pair.target)
    counts = *(move.extra_lengths or ()), len(move.remaining)
    digits = "".join(str(min(count, _MAX_MOVE_COUNT)) for count in counts)
    old_word_count = _count_words(pair.source_boundaries, start, end)
    new_word_count = _count_words(pair.target_boundaries, target_start, target_end)
    shape = Shape(
        W,
        role=digits if move.extra_lengths else _ONLY_ORDER + digits,
        old_size=min(len(move.moved), _MAX_MOVED_LENGTH),
        new_size=min(len(old) // _MOVE_SIZE_STEP, _MAX_SPAN_LENGTH),
        old_words=min(old_word_count, _MAX_MOVE_COUNT),
        new_words=min(new_word_count, _MAX_MOVE_COUNT),  # 赏欣 → 欣赏 makes one word, and is an S
        is_plain="，" not in old + new,
    )
    return shape, [f"W{move.moved}"]
