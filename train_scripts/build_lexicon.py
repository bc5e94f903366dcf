"""Build the bundled lexicon: real words, sounds, look-alike characters and variant characters.

    python train_scripts/build_lexicon.py CEDICT UNIHAN CLEAN...

CEDICT is CC-CEDICT's text file. UNIHAN is the directory of Unicode's Unihan_*.txt.bz2 files,
such as /usr/share/unicode from Debian's unicode-data. The clean texts say which words are common.
"""

import bz2
import json
import re
import sys
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path

import opencc
from pypinyin.contrib.tone_convert import to_tone3
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from annotate.segment import is_han, segment_words
from cged.formats.files import read_lines, write_lines
from cged.text.lexicon import LEXICON_PATH, Lexicon

Unihan = dict[str, dict[str, str]]  # field → character → value
_ENTRY = re.compile(r"\S+ (\S+) \[([^]]+)\]")
_MIN_WORD_COUNT, _MIN_CHARACTER_COUNT = 5, 3  # of common ones, in the clean texts
_MAX_SHAPE_COUNT = 16


def read_unihan(directory: Path) -> Unihan:
    fields: Unihan = defaultdict(dict)
    for name in ("DictionaryLikeData", "OtherMappings", "Readings"):
        with bz2.open(directory / f"Unihan_{name}.txt.bz2", "rt", encoding="utf-8") as file:
            for point, field, value in re.findall(r"(?m)^U\+(\w{4})\t(\w+)\t(.+)", file.read()):
                fields[field][chr(int(point, 16))] = value
    return fields


def group_by_syllable(unihan: Unihan, characters: list[str]) -> dict[str, str]:
    """Each character's usual reading, and those that a frequency dictionary counts."""
    by_syllable: dict[str, str] = defaultdict(str)
    for character in characters:
        listed = " ".join(unihan[f].get(character, "") for f in ("kMandarin", "kHanyuPinlu"))
        for reading in dict.fromkeys(re.sub(r"\(\d+\)", "", listed).split()):
            by_syllable[to_tone3(reading, neutral_tone_with_five=True)] += character
    return dict(sorted(by_syllable.items()))


def find_similar_shapes(unihan: Unihan, characters: list[str], common: list[str]) -> dict[str, str]:
    """Look-alikes share most of their Cangjie code, a phonetic part or their four corners."""
    cangjie = unihan["kCangjie"]
    similarities = process.cdist(
        [cangjie.get(character, "?") for character in characters],
        [cangjie.get(character, "!") for character in common],
        scorer=Levenshtein.normalized_similarity,
    )
    for field, bonus in (("kPhonetic", 0.45), ("kFourCornerCode", 0.25)):
        codes = {c: re.findall(r"(?<![.\d])\d+", value) for c, value in unihan[field].items()}
        columns = defaultdict(list)
        for column, character in enumerate(common):
            for code in codes.get(character, ()):
                columns[code].append(column)
        for row, character in enumerate(characters):
            similarities[row, [c for code in codes.get(character, ()) for c in columns[code]]] += (
                bonus
            )
    table = {}
    for character, row in zip(characters, similarities, strict=True):
        nearest = (-row).argsort(kind="stable")[:_MAX_SHAPE_COUNT]
        alike = "".join(common[column] for column in nearest if row[column] >= 0.66)
        if alike := alike.replace(character, ""):
            table[character] = alike
    return table


def map_variant_characters(unihan: Unihan) -> dict[str, str]:
    """Only forms outside the standard table count: 欠 is Japanese for 缺, but Chinese too."""
    standard = unihan["kTGH"]
    from_japanese, simplify = opencc.OpenCC("jp2t").convert, opencc.OpenCC("t2s").convert
    table = {}
    for form in sorted(unihan["kMandarin"].keys() - standard.keys()):
        options = (simplify(form), simplify(from_japanese(form)))
        if simplified := next((option for option in options if option in standard), None):
            table[form] = simplified
    return table


def build_lexicon(cedict: Path, unihan: Unihan, clean: list[str]) -> Lexicon:
    word_counts = Counter(word for line in clean for word in segment_words(line))
    character_counts = Counter("".join(clean))
    entries = filter(None, map(_ENTRY.match, read_lines(cedict)))
    listed = sorted(
        {
            word
            for word, pinyin in (entry.groups() for entry in entries)
            # A capital marks a name, of which only the well-known are kept.
            if is_han(word)
            and max(word) <= "\uffff"
            and (pinyin.islower() or word_counts[word] >= _MIN_WORD_COUNT)
        }
    )
    standard = sorted(unihan["kTGH"])
    common = [c for c, count in character_counts.most_common() if count >= _MIN_CHARACTER_COUNT]
    common = [character for character in common if character in unihan["kTGH"]]
    # A learner may mistype any character of the usual character sets.
    typed = sorted({*standard, *(c for c in unihan["kMandarin"] if c.encode("gbk", "ignore"))})
    pairs = [word for word in listed if len(word) == 2]
    return Lexicon(
        group_by_syllable(unihan, typed),
        find_similar_shapes(unihan, standard, common),
        map_variant_characters(unihan),
        "".join(word for word in pairs if word_counts[word] >= _MIN_WORD_COUNT),
        "".join(word for word in pairs if word_counts[word] < _MIN_WORD_COUNT),
        "".join(word for word in listed if len(word) == 3),
        "".join(word for word in listed if len(word) == 4),
    )


def main(cedict: str, unihan: str, *clean: str) -> None:
    lines = [line for path in clean for line in read_lines(path)]
    lexicon = build_lexicon(Path(cedict), read_unihan(Path(unihan)), lines)
    write_lines(
        LEXICON_PATH, [json.dumps({"version": 1, "lexicon": asdict(lexicon)}, ensure_ascii=False)]
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
