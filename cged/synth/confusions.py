"""What a learner might write for a word or a character: by meaning, sound and shape."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from random import Random

import opencc
import stopwordsiso
from pypinyin import lazy_pinyin

from annotate.segment import is_han
from cged.synth.tables import ConfusionTables
from cged.text.lexicon import load_bundled_lexicon

_MAX_OPTION_COUNT = 12
_SOURCE_WEIGHTS = {"mined": 8, "synonym": 3, "related": 2, "japanese": 1, "sound": 3, "shape": 1}
_STOP_WORD_RATIO = 0.2

_Choices = tuple[list[str], list[float]]


def _accumulate_weights(options: Iterable[tuple[str, float]]) -> _Choices:
    listed = list(options)
    return [option for option, _ in listed], list(accumulate(weight for _, weight in listed))


def _get_pinyin(word: str) -> str:
    return " ".join(lazy_pinyin(word))


class ConfusionSampler:
    def __init__(self, tables: ConfusionTables, thesaurus: Iterable[Sequence[str]] = ()) -> None:
        self._mined = tables.mined
        self._synonyms: dict[str, list[str]] = defaultdict(list)
        for group in thesaurus:
            for word in group:
                self._synonyms[word] += group
        characters = dict.fromkeys("".join(tables.vocabulary))
        self._by_sound: dict[str, list[str]] = defaultdict(list)
        self._by_character: dict[str, list[str]] = defaultdict(list)
        for word in dict.fromkeys([*tables.vocabulary, *characters]):
            self._by_sound[_get_pinyin(word)].append(word)
            for character in dict.fromkeys(word):
                self._by_character[character].append(word)
        self._by_shape = load_bundled_lexicon().shapes
        self._to_traditional, self._to_japanese = opencc.OpenCC("s2t"), opencc.OpenCC("t2jp")
        stop_words = sorted(
            w for w in stopwordsiso.stopwords("zh") if is_han(w) and w in characters
        )
        total = sum(tables.redundant.values())
        stop_weight = _STOP_WORD_RATIO * max(total, 1) / max(len(stop_words), 1)
        self._insertions = _accumulate_weights(
            [*tables.redundant.items(), *((w, stop_weight) for w in stop_words)]
        )
        self._substitutes = lru_cache(1 << 16)(self._weigh_sources)

    def list_candidates(self, word: str) -> dict[str, Sequence[str]]:
        """The candidates from each source; a mined one stands as often as it was seen."""
        related = (w for c in word for w in self._by_character.get(c, ())[: _MAX_OPTION_COUNT // 2])
        candidates: dict[str, Iterable[str]] = {
            "mined": (w for w, count in self._mined.get(word, {}).items() for _ in range(count)),
            "synonym": self._synonyms.get(word, ()),
            "related": related,
            "japanese": [self._to_japanese.convert(self._to_traditional.convert(word))],
            "sound": self._by_sound.get(_get_pinyin(word), [])[:_MAX_OPTION_COUNT],
            "shape": (
                word[:i] + alike + word[i + 1 :]
                for i, character in enumerate(word)
                for alike in self._by_shape.get(character, "")[:_MAX_OPTION_COUNT]
            ),
        }
        return {name: [w for w in options if w != word] for name, options in candidates.items()}

    def _weigh_sources(self, word: str, same_length: bool) -> _Choices:
        weights: dict[str, float] = defaultdict(float)
        for name, options in self.list_candidates(word).items():
            for option in options:
                if not same_length or len(option) == len(word):
                    weights[option] += _SOURCE_WEIGHTS[name] / len(options)
        return _accumulate_weights(weights.items())

    def sample_substitute(self, word: str, rng: Random, same_length: bool = False) -> str:
        """Something to write instead, or the word itself if nothing is known."""
        options, totals = self._substitutes(word, same_length)
        return rng.choices(options, cum_weights=totals)[0] if options else word

    def sample_insertion(self, rng: Random) -> str:
        options, totals = self._insertions
        return rng.choices(options, cum_weights=totals)[0]
