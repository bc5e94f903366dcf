"""A sentence and its correction, with their word boundaries."""

from itertools import accumulate, product

from annotate.segment import segment_words

WordBoundaries = dict[int, int]
"""The number of words before each word boundary. 我|喜欢|你 has {0: 0, 1: 1, 3: 2, 4: 3}."""

# jieba joins a numeral to its measure word, but the gold data keeps them apart: 个 → 件, not 一个.
_NUMERALS = "一二两三四五六七八九十几这那每各哪"
_MEASURE_WORDS = "个件本套张条只位名种次首篇份部支根把辆台家所座场段句封块杯双项门节片群"
_NUMERAL_PHRASES = {*map("".join, product(_NUMERALS, _MEASURE_WORDS)), "本书", "一本书"}


def _find_boundaries(text: str) -> WordBoundaries:
    words = segment_words(text)
    if not _NUMERAL_PHRASES.isdisjoint(words):
        words = [part for word in words for part in (word if word in _NUMERAL_PHRASES else (word,))]
    offsets = accumulate(map(len, words), initial=0)
    return {offset: word_count for word_count, offset in enumerate(offsets)}


class SentencePair:
    __slots__ = ("alignment_texts", "source", "source_boundaries", "target", "target_boundaries")

    def __init__(self, source: str, target: str, alignment_texts: tuple[str, str]) -> None:
        """`alignment_texts` are `source` and `target` as aligned, before script conversion."""
        self.source, self.target, self.alignment_texts = source, target, alignment_texts
        self.source_boundaries = _find_boundaries(source)
        self.target_boundaries = _find_boundaries(target)


def measure_to_boundary(boundaries: WordBoundaries, offset: int, direction: int) -> int:
    """Count the characters from `offset` to the next of `boundaries` in `direction` (1 or -1)."""
    distance = 0
    while offset + direction * distance not in boundaries:
        distance += 1
    return distance
