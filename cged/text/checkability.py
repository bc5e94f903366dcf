"""Why a text is not checked. The models know only written Mandarin."""

import re
from collections.abc import Sequence

from annotate.segment import HAN

_DESCRIPTIONS = {
    "empty": ("there is no text", "没有内容"),
    "no-chinese": ("there are no Chinese characters", "没有汉字"),
    "code": ("this is code, a formula or markup", "这是代码、公式或格式标记"),
    "cantonese": ("this is Cantonese, not Mandarin", "这是粤语，不是普通话"),
    "other-language": ("this is mostly in another language", "这段文字主要不是中文"),
    "partial": ("a part of this text that is not Mandarin", "这段文字中不是普通话的部分"),
}
UNCHECKED_REASONS = tuple(_DESCRIPTIONS)

_HAN = re.compile(f"[{HAN}]")
_QUOTATION = re.compile(r'[“「『‘《（("][^“”「」『』‘’《》（）()"]{0,200}+[”」』’》）)"]')
_CANTONESE = re.compile("[佢咗嘅喺哋冇啲嘢咁噉嚟嗰啱攞嘥喎㗎冚瞓餸]|唔(?![，。…！])")
# These occur in Mandarin too, as in 海边度假, so one alone is no evidence.
_LIKELY_CANTONESE = re.compile(
    "[咩嘞乜揾搵]|(?<!理)睇|(?<![關关])係|[點点]解|[邊边]度|屋企|[鍾钟鐘]意"
)
_MIN_CANTONESE_RATIO = 0.07  # matches per Chinese character
_KANA_OR_HANGUL = re.compile("[\u3041-\u3096\u30a1-\u30fa\uac00-\ud7a3]")
_ALPHABETIC_WORD = re.compile("[A-Za-z\u00c0-\u052f]+")


def has_han(text: str) -> bool:
    return _HAN.search(text) is not None


def count_han(text: str) -> int:
    return len(_HAN.findall(text))


def find_unchecked_reason(text: str) -> str | None:
    """The key of the reason why the prose `text` cannot be checked, or None if it can."""
    if not has_han(text):
        return "no-chinese" if text.strip() else "empty"
    unquoted = _QUOTATION.sub("", text)  # a Mandarin sentence may quote any language
    text = unquoted if has_han(unquoted) else text
    han_count = count_han(text)
    kana_or_hangul_count = len(_KANA_OR_HANGUL.findall(text))
    if 2 * kana_or_hangul_count > han_count or len(_ALPHABETIC_WORD.findall(text)) > 2 * han_count:
        return "other-language"
    certain, likely = _CANTONESE.findall(text), _LIKELY_CANTONESE.findall(text)
    count = len(certain) + len(likely) if certain or len(set(likely)) > 1 else 0
    return "cantonese" if count > _MIN_CANTONESE_RATIO * han_count else None


def merge_unchecked_reasons(reasons: Sequence[str | None]) -> str | None:
    """The reason for a text whose parts have `reasons`. A date or an English title gives none."""
    if None not in reasons and "partial" not in reasons:
        return reasons[0]
    return "partial" if {"cantonese", "other-language", "partial"} & {*reasons} else None


def describe_unchecked_reason(reason: str, language: str = "en") -> str:
    """A sentence for the key `reason`, in the `language` en or zh."""
    english, chinese = _DESCRIPTIONS.get(reason, (reason, reason))
    return f"未检查：{chinese}。" if language == "zh" else f"Not checked: {english}."
