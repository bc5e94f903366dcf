"""Real words, and which characters sound or look alike. train_scripts/build_lexicon.py makes it."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property

from cged.bundled import PRETRAINED_DIRECTORY

LEXICON_PATH = PRETRAINED_DIRECTORY / "lexicon.json"
MAX_WORD_LENGTH = 4

# Initials and finals that learners, and speakers of southern dialects, do not distinguish.
_SYLLABLE_MERGES = [
    (r"^(zh|ch|z|c|j|q)", "z"),
    (r"^(sh|x)", "s"),
    (r"^p", "b"),
    (r"^t", "d"),
    (r"^k", "g"),
    (r"^[nr]", "l"),
    (r"ng$", "n"),
    (r"v", "u"),
    (r"(?<=[zs])i(?=[aou])", ""),  # jiang and zhang
    (r"uo$", "ou"),
]


@cache
def normalize_syllable(syllable: str) -> str:
    """Return one form for all syllables that are easily confused: zhang, can → zan."""
    for pattern, replacement in _SYLLABLE_MERGES:
        syllable = re.sub(pattern, replacement, syllable)
    return syllable


@dataclass(frozen=True, eq=False)
class Lexicon:
    sounds: dict[str, str]  # a syllable with its tone, such as ma3 → the characters read so
    shapes: dict[str, str]  # a character → common ones that look like it
    variants: dict[str, str]  # a traditional or Japanese form → the simplified one
    # Words are concatenated in one string, which loads far faster than a list.
    common_pairs: str  # words of two characters that learners meet
    rare_pairs: str
    triples: str
    quadruples: str  # mostly idioms

    @cached_property
    def _readings(self) -> dict[str, list[str]]:
        readings = defaultdict(list)
        for syllable, characters in self.sounds.items():
            for character in characters:
                readings[character].append(syllable)
        return readings

    @cached_property
    def _similar_syllables(self) -> dict[str, list[str]]:
        similar = defaultdict(list)
        for syllable in self.sounds:
            similar[normalize_syllable(syllable[:-1])].append(syllable)
        return similar

    def get_readings(self, character: str) -> list[str]:
        return self._readings.get(character, [])

    def _get_sound_keys(self, character: str) -> set[str]:
        return {normalize_syllable(syllable[:-1]) for syllable in self.get_readings(character)}

    def find_homophones(self, character: str) -> tuple[str, str, str]:
        """Characters with a similar syllable, with the same one, and with the same tone too."""
        readings = self.get_readings(character)
        toneless = {syllable[:-1] for syllable in readings}
        keys = sorted(self._get_sound_keys(character))
        similar = [syllable for key in keys for syllable in self._similar_syllables[key]]
        return (
            "".join(self.sounds[syllable] for syllable in similar),
            "".join(self.sounds[syllable] for syllable in similar if syllable[:-1] in toneless),
            "".join(self.sounds[syllable] for syllable in readings),
        )

    def are_confusable(self, first: str, second: str) -> bool:
        """Whether the characters `first` and `second` sound or look alike."""
        share_sound = not self._get_sound_keys(first).isdisjoint(self._get_sound_keys(second))
        return share_sound or second in self.shapes.get(first, "")


@cache
def load_bundled_lexicon() -> Lexicon:
    return Lexicon(**json.loads(LEXICON_PATH.read_bytes())["lexicon"])
