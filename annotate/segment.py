"""Word segmentation, and the classes of Chinese and whitespace characters."""

import re

HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_ALL_HAN = re.compile(f"[{HAN}]+")
WHITESPACE = re.compile(r"[\s\u200b\ufeff]+")


def is_han(text: str) -> bool:
    return _ALL_HAN.fullmatch(text) is not None


def segment_words(text: str) -> list[str]:
    """Split `text` into dictionary words. An HMM would join errors to their neighbours."""
    import rjieba

    return list(rjieba.cut(text, False))


def remove_whitespace(text: str) -> str:
    return WHITESPACE.sub("", text)
