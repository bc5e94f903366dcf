"""Distinguishing a correction in the other script from one that fixes variant characters."""

from typing import NamedTuple

from cged.text.chinese_script import (
    has_simplified,
    has_traditional,
    is_traditional,
    is_traditional_only,
    to_simplified,
    to_traditional,
)

# The conversion of these depends on their context, which an edit nearby may change.
_CONTEXT_DEPENDENT = str.maketrans("著乾瞭藉咤", "着干了借吒")
_MIN_SCRIPT_RATIO = 3  # characters of a text's own script to each of the other


class NormalizedPair(NamedTuple):
    """The annotator's inputs. Each text keeps its length."""

    source: str  # in simplified script, for word segmentation
    target: str
    answer_text: str  # the target in the source's script, for answers
    alignment_texts: tuple[str, str]  # where these differ, there is an edit


def _is_converted(source: str, corrected: str) -> bool:
    """Whether the two are in different scripts, so that a change of form is no edit.

    我們去圖書館 → 我们去图书馆 is converted. 请把門关上 → 请把门关上 fixes a variant character, and
    so does 我的門 → 我的门: one character does not determine the script.
    """
    if is_traditional(source) == is_traditional(corrected):
        return False
    traditional, simplified = (sum(map(test, source)) for test in (has_traditional, has_simplified))
    if is_traditional(corrected):
        return simplified > 0 and simplified >= _MIN_SCRIPT_RATIO * traditional
    if traditional == 1 and any(map(is_traditional_only, source)):
        return False
    return traditional >= _MIN_SCRIPT_RATIO * simplified


def normalize_pair(source: str, corrected: str) -> NormalizedPair:
    if source == corrected or not has_traditional(source + corrected):
        return NormalizedPair(source, corrected, corrected, (source, corrected))
    if not _is_converted(source, corrected):
        # A short text may be the same in both scripts; then the other one decides.
        traditional = is_traditional(source) or is_traditional(corrected)
        old, new = (to_simplified(text, traditional) for text in (source, corrected))
        return NormalizedPair(old, new, corrected, (source, corrected))
    old, new = to_simplified(source), to_simplified(corrected)
    answer_text = new
    if is_traditional(source):
        answer_text = to_traditional(new, "", "") if has_simplified(corrected) else corrected
    alignment_texts = old.translate(_CONTEXT_DEPENDENT), new.translate(_CONTEXT_DEPENDENT)
    return NormalizedPair(old, new, answer_text, alignment_texts)
