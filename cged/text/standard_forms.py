"""Wrong forms that need no model: half-width punctuation, and variant characters.

Models read the standard form instead, so the rest of a sentence is marked as without them.
"""

import re
from collections.abc import Iterator

from annotate.segment import HAN
from cged.text.lexicon import load_bundled_lexicon

EDITABLE_PUNCTUATION = "，。、？！；：《》"
_FULL_WIDTH = dict(zip(",.?!;:", "，。？！；：", strict=True))
# After Chinese, and before Chinese or the end. That spares 3.5, 文件.txt, a,b, ... and :).
_HALF_WIDTH = re.compile(rf"(?<=[{HAN}”’》）])[,.?!;:](?= ?[{HAN}“‘《”’]|[ \t]*(?:\r?\n|\Z))")
_KANA = re.compile("[\u3041-\u3096\u30a1-\u30fa]")
_OPENING_QUOTES, _CLOSING_QUOTES = "“‘「\"'（(", "”’」\"'）)"


def find_half_width_punctuation(text: str) -> Iterator[tuple[int, str]]:
    """The offset of each half-width character in the Chinese `text`, and its full-width form."""
    return ((match.start(), _FULL_WIDTH[match[0]]) for match in _HALF_WIDTH.finditer(text))


def find_variant_characters(text: str) -> dict[int, str]:
    """By offset, the simplified form of each traditional or Japanese character in `text`."""
    if _KANA.search(text):  # it quotes Japanese
        return {}
    simplified = load_bundled_lexicon().variants
    padded = f" {text} "
    return {
        index: simplified[character]
        for index, character in enumerate(text)
        if character in simplified
        # A character quoted alone is mentioned, not used.
        and not (padded[index] in _OPENING_QUOTES and padded[index + 2] in _CLOSING_QUOTES)
    }


def standardize_forms(text: str) -> str:
    """Simplified text with each wrong form replaced, one character for one."""
    characters = list(text)
    for index, form in (*find_variant_characters(text).items(), *find_half_width_punctuation(text)):
        characters[index] = form
    return "".join(characters)
