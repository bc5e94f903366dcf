"""Build the tables of cged/explanations: word classes, pinyin, and the weights that rank kinds.

python train_scripts/learn_kinds.py hsk30.csv cged/data/everyday/train.tsv [more.tsv ...]

Each row of a .tsv is `kind<tab>source<tab>correction`. With no .tsv, the weights are kept.
"""

import csv
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pypinyin import Style, lazy_pinyin

from cged.explanations.features import extract_features, guess_word_order
from cged.explanations.fixes import build_text_change, group_edits
from cged.explanations.reasons import KINDS, WEIGHTS_PATH
from cged.explanations.words import PINYIN_PATH, WORD_CLASSES_PATH, join_syllables
from cged.formats.files import read_lines
from cged.parallel_text.annotator import annotate_pair
from cged.text.lexicon import load_bundled_lexicon

WEIGHT_SCALE = 100  # weights are stored as integers
MIN_WEIGHT = 3
# A character that stands alone in a learner's sentence nearly always has this reading.
STANDALONE_READINGS = {
    "地": "de",
    "得": "de",
    "长": "cháng",
    "教": "jiāo",
    "觉": "jiào",
    "们": "men",
}

HskRows = Sequence[dict[str, str]]


def build_word_classes(hsk_rows: HskRows) -> dict[str, str]:
    """List each word under the first class that `hsk_rows` gives it."""
    classes: dict[str, str] = {}
    for row in hsk_rows:
        for word in filter(str.isalpha, row["Simplified"].split("|")):
            classes.setdefault(word, row["POS"].split("/")[0] or "phrase")
    names = sorted(set(classes.values()))
    return {name: " ".join(word for word in classes if classes[word] == name) for name in names}


def build_pinyin_table(hsk_rows: HskRows) -> dict[str, dict[str, str]]:
    """Each character's usual reading, and the common words that are read otherwise."""
    characters = map(chr, range(0x4E00, 0xA000))
    readings = {c: s for c in characters for s in lazy_pinyin(c, Style.TONE, errors="ignore")}
    readings |= STANDALONE_READINGS
    pairs = re.findall("..", load_bundled_lexicon().common_pairs)
    words = {pair: join_syllables(lazy_pinyin(pair, Style.TONE)) for pair in pairs}
    for row in reversed(hsk_rows):  # the list has the neutral tones; its first entry wins
        word, pinyin = (row[column].split("|")[0] for column in ("Simplified", "Pinyin"))
        if len(word) > 1 and word.isalpha():
            words[word] = pinyin.split("/")[0]
    groups: dict[str, str] = defaultdict(str)
    for character, syllable in readings.items():
        groups[syllable] += character
    irregular = {
        word: pinyin
        for word, pinyin in words.items()
        if pinyin != join_syllables([readings.get(character, "") for character in word])
    }
    return {"characters": groups, "words": irregular}


def read_examples(paths: Sequence[str]) -> Iterator[tuple[str, set[str]]]:
    for path in paths:
        for kind, source, *corrections in (line.split("\t") for line in read_lines(path)):
            if kind in KINDS:
                fixes = group_edits(source, annotate_pair(source, corrections[0]))
                if len(fixes) == 1:
                    edits = [guess_word_order(source, edit) for edit in fixes[0]]
                    yield kind, extract_features(build_text_change(source, edits).simplified)


def learn_weights(paths: Sequence[str]) -> dict[str, dict[str, int]]:
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.svm import LinearSVC

    labels, feature_sets = zip(*read_examples(paths), strict=True)
    vectorizer = DictVectorizer()
    rows = vectorizer.fit_transform([dict.fromkeys(sorted(f), 1) for f in feature_sets])
    rows.indices, rows.indptr = rows.indices.astype("int32"), rows.indptr.astype("int32")
    model = LinearSVC(penalty="l1", C=0.4, tol=0.01, fit_intercept=False, random_state=0)
    model.fit(rows, labels)
    weights: dict[str, dict[str, int]] = defaultdict(dict)
    for kind, row in zip(model.classes_, (model.coef_ * WEIGHT_SCALE).round(), strict=True):
        for feature, weight in zip(vectorizer.feature_names_, row, strict=True):
            if abs(weight) >= MIN_WEIGHT or feature == "always":
                weights[feature][str(kind)] = int(weight)
    return weights


def write_json(path: Path, content: object) -> None:
    compact = json.dumps(content, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    path.write_text(compact + "\n", "utf-8")


def main(hsk_path: str, *example_paths: str) -> None:
    hsk_rows = list(csv.DictReader(read_lines(hsk_path)))
    write_json(WORD_CLASSES_PATH, build_word_classes(hsk_rows))
    write_json(PINYIN_PATH, build_pinyin_table(hsk_rows))
    if example_paths:
        write_json(WEIGHTS_PATH, {"version": 1, "weights": learn_weights(example_paths)})


if __name__ == "__main__":
    main(*sys.argv[1:])
