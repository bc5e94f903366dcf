"""What the explanations know about single words: their class, their usage and their pinyin."""

import json
import re
import unicodedata
from functools import cache
from pathlib import Path

from annotate.punctuation import is_punctuation
from cged.text.lexicon import MAX_WORD_LENGTH, load_bundled_lexicon

WORD_CLASSES_PATH = Path(__file__).with_name("word_classes.json")
PINYIN_PATH = Path(__file__).with_name("pinyin.json")
_USAGE_PATH = Path(__file__).with_name("usage.tsv")
_TONE_DIACRITICS = {"1": "\u0304", "2": "\u0301", "3": "\u030c", "4": "\u0300", "5": ""}
_TONE_VOWEL = re.compile("[ae]|o|[iuü](?![aeiou])")


@cache
def _load_word_classes() -> dict[str, str]:
    words_by_class = json.loads(WORD_CLASSES_PATH.read_bytes())
    return {word: name for name, words in words_by_class.items() for word in words.split()}


@cache
def _load_common_pairs() -> frozenset[str]:
    return frozenset(re.findall("..", load_bundled_lexicon().common_pairs))


@cache
def load_usage_notes() -> dict[str, dict[str, str]]:
    """Map a word to a note on its use, by language.

    A note is a predicate of the word. The key `word/kind` holds its sense in one kind of error.
    """
    rows = (line.split("\t") for line in _USAGE_PATH.read_text("utf-8").splitlines())
    return {word: {"en": english, "zh": chinese} for word, english, chinese in rows}


@cache
def _load_pinyin() -> dict[str, str]:
    """A table of pypinyin's readings, because importing pypinyin would double the start-up time."""
    table = json.loads(PINYIN_PATH.read_bytes())
    readings = {c: syllable for syllable, group in table["characters"].items() for c in group}
    return readings | dict(table["words"])


def get_word_class(word: str) -> str:
    """Return the part of speech of `word` in the HSK list, or `mark`, `none` or `?`."""
    if word in _load_word_classes():
        return _load_word_classes()[word]
    if is_punctuation(word):
        return "mark"
    return "?" if word else "none"


def is_common_pair(pair: str) -> bool:
    """Whether `pair` is a two-character word that learners meet."""
    return len(pair) == 2 and (pair in _load_word_classes() or pair in _load_common_pairs())


def is_common_word(word: str) -> bool:
    return word in _load_word_classes() or word in load_usage_notes() or is_common_pair(word)


def is_in_dictionary(word: str) -> bool:
    """Whether the lexicon may hold `word`. A match across two entries errs towards True."""
    lexicon = load_bundled_lexicon()
    entries = {2: lexicon.rare_pairs, 3: lexicon.triples, 4: lexicon.quadruples}
    return is_common_word(word) or word in entries.get(len(word), word)


def is_idiom(phrase: str) -> bool:
    """Whether `phrase` is one of the lexicon's entries of four characters."""
    return len(phrase) == 4 and load_bundled_lexicon().quadruples.find(phrase) % 4 == 0


def get_first_word(text: str) -> str:
    """Return the longest HSK word that starts `text`, or else its first character."""
    prefixes = (text[:length] for length in range(MAX_WORD_LENGTH, 1, -1))
    return next(filter(_load_word_classes().__contains__, prefixes), text[:1])


def get_last_word(text: str) -> str:
    """Return the longest HSK word that ends `text`, or else its last character."""
    suffixes = (text[-length:] for length in range(MAX_WORD_LENGTH, 1, -1))
    return next(filter(_load_word_classes().__contains__, suffixes), text[-1:])


def join_syllables(syllables: list[str]) -> str:
    """Spell `syllables` as one word, with an apostrophe before an initial vowel: xī'ān."""
    return re.sub(" (?=[aāáǎàeēéěèoōóǒò])", "'", " ".join(syllables)).replace(" ", "")


def convert_to_pinyin(text: str) -> str:
    """Return the pinyin of simplified `text`, word by word, without its other characters."""
    readings, words = _load_pinyin(), []
    while text:
        word = get_first_word(text)
        if len(word) == 1 and is_common_pair(text[:2]) and len(get_first_word(text[1:])) < 2:
            word = text[:2]
        syllables = [readings[character] for character in word if character in readings]
        words.append(readings.get(word) or join_syllables(syllables))
        text = text[len(word) :]
    return " ".join(filter(None, words))


def _format_syllable(numbered: str) -> str:
    """Write the lexicon's `huan2` as huán."""
    letters, diacritic = numbered[:-1].replace("v", "ü"), _TONE_DIACRITICS[numbered[-1]]
    return unicodedata.normalize("NFC", _TONE_VOWEL.sub(rf"\g<0>{diacritic}", letters, count=1))


def find_similar_readings(old: str, new: str) -> tuple[str, str] | None:
    """Return the pinyin in which the characters `old` and `new` sound most alike: 环, 还 → huán.

    None if they share no syllable. Among equal pairs, the commonest readings win.
    """
    get_readings, commonest = load_bundled_lexicon().get_readings, _load_pinyin()
    pairs = [
        (_format_syllable(first), _format_syllable(second))
        for first in get_readings(old)
        for second in get_readings(new)
        if first[:-1] == second[:-1]
    ]

    def rank_pair(pair: tuple[str, str]) -> tuple[int, bool]:
        return (pair[0] == commonest.get(old)) + (pair[1] == commonest.get(new)), pair[0] == pair[1]

    return max(pairs, key=rank_pair, default=None)
