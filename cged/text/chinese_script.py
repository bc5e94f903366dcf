"""Traditional and simplified script. Conversion keeps the length, and so the offsets."""

from collections import Counter
from functools import cache
from typing import Any

from annotate.segment import is_han

_CONTEXT_LENGTH = 4
_SAMPLE_LENGTH = 20_000
_MIN_COMMON_RATIO = 0.8
_HONG_KONG_FORMS, _TAIWAN_FORMS = "裏着衞綫麪説牀", "裡著衛線麵"
_VARIANT_PAIRS = ("裏裡", "裡裏", "衞衛", "衛衞", "線綫", "麪麵", "麵麪", "説說", "說説", "牀床")
_NEARLY_TRADITIONAL = "後於"  # simplified script keeps these for a few names alone


@cache
def _load_converter(name: str) -> Any:
    import opencc

    return opencc.OpenCC(name)


def _convert(name: str, text: str) -> str:
    convert = _load_converter(name).convert
    if name == "tw2s":  # which lacks this Hong Kong form
        text = text.replace("衞", "衛")
    converted: str = convert(text)
    if len(converted) == len(text):
        return converted
    return "".join((convert(character) or character)[0] for character in text)


@cache
def _get_script(character: str) -> int:
    """+1 if only traditional script has the character, -1 if only simplified, else 0."""
    if not is_han(character):
        return 0
    if character.encode("gb2312", "ignore"):
        return 0 if character.encode("big5", "ignore") else -1
    # 吒 in 哪吒 has a simplified form for OpenCC, but is standard in both scripts.
    simplified = _convert("tw2s", character)
    return int(character == "妳" or (simplified != character and character != "吒"))


def is_traditional_only(character: str) -> bool:
    return _get_script(character) > 0


def _estimate_script(character: str) -> int:
    """As `_get_script`, but a character that simplified script hardly uses counts as +1."""
    return 1 if character in _NEARLY_TRADITIONAL else _get_script(character)


def has_traditional(text: str) -> bool:
    try:
        text.encode("gb2312")  # the quick answer for nearly all simplified text
    except UnicodeEncodeError:
        return any(_estimate_script(character) > 0 for character in text)
    return any(map(text.__contains__, _NEARLY_TRADITIONAL))


def has_simplified(text: str) -> bool:
    return any(_estimate_script(character) < 0 for character in text)


def is_traditional(text: str) -> bool:
    return has_traditional(text) and sum(map(_estimate_script, text)) > 0


def to_simplified(text: str, traditional: bool | None = None) -> str:
    """In `text` that is not mostly `traditional`, only traditional-only forms change."""
    if not (traditional or has_traditional(text)):
        return text
    converted = _convert("tw2s", text).replace("妳", "你")
    if is_traditional(text) if traditional is None else traditional:
        return converted
    pairs = zip(text, converted, strict=True)
    return "".join(new if _estimate_script(old) > 0 else old for old, new in pairs)


def list_traditional_spellings(word: str) -> set[str]:
    """As Taiwan and Hong Kong write it, and in OpenCC's own standard."""
    return {_convert(standard, word) for standard in ("s2tw", "s2hk", "s2t")}


def to_traditional(answer: str, before: str, after: str, original: str = "") -> str:
    """Convert `answer` between the simplified `before` and `after`, which tell 头发 from 发现.

    It takes Taiwan's forms, unless the writer's own text `original` has more of Hong Kong's.
    """
    margin = sum(map(original.count, _HONG_KONG_FORMS)) - sum(map(original.count, _TAIWAN_FORMS))
    before, after = before[-_CONTEXT_LENGTH:], after[:_CONTEXT_LENGTH]
    converted = _convert("s2hk" if margin > 0 else "s2tw", before + answer + after)
    # Hong Kong's writers mix the two standards, so a form that `original` has comes first.
    forms = {a: b for a, b in map(tuple, _VARIANT_PAIRS) if b in original or a in "説牀"}
    forms = {old: new for old, new in forms.items() if old not in original}
    return converted[len(before) :][: len(answer)].translate(str.maketrans(forms))


def _is_common(character: str) -> bool:
    """Whether `character` is in the first level of GB 2312 or of Big5."""
    gb_code, big5_code = (character.encode(name, "ignore") for name in ("gb2312", "big5"))
    return b"\xb0" <= gb_code < b"\xd8" or b"\xa4" <= big5_code < b"\xc7"


def is_plausible_chinese(text: str) -> bool:
    """Whether most Chinese characters in `text` are common, as they are not in misdecoded text."""
    counts = {c: count for c, count in Counter(text[:_SAMPLE_LENGTH]).items() if is_han(c)}
    common_count = sum(count for character, count in counts.items() if _is_common(character))
    return common_count > _MIN_COMMON_RATIO * sum(counts.values())
