"""Counting, in learner data, what is written instead of what."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from annotate.edits import R, S
from annotate.segment import is_han, segment_words
from cged.bundled import PRETRAINED_DIRECTORY
from cged.synth.patterns import LEXICALIZED_WORD_COUNT, Rates, count_patterns
from cged.synth.rules import compute_rule_weights
from cged.synth.typos import count_typos
from cged.text.units import TextUnit

BUNDLED_TABLES_PATH = PRETRAINED_DIRECTORY / "confusions.json"
_MIN_COUNT = 2
_MAX_WORD_LENGTH = 4
_RULE_SAMPLE_STRIDE = 8


@dataclass
class ConfusionTables:
    mined: dict[str, dict[str, int]]  # right word → what learners wrote, with counts
    redundant: dict[str, int]
    vocabulary: list[str]  # commonest first
    patterns: Rates
    typos: dict[str, dict[str, int]]  # like `mined`, for characters that sound or look alike
    rule_weights: dict[str, float]

    @classmethod
    def load_bundled(cls) -> ConfusionTables:
        return cls(**json.loads(BUNDLED_TABLES_PATH.read_text("utf-8"))["tables"])


def mine_tables(units: Sequence[TextUnit], partial: Sequence[TextUnit] = ()) -> ConfusionTables:
    """Partly labelled units would give false rates, so they count for typos alone."""
    mined: dict[str, Counter[str]] = defaultdict(Counter)
    redundant: Counter[str] = Counter()
    vocabulary: Counter[str] = Counter()
    for unit in units:
        vocabulary.update(filter(is_han, segment_words(unit.corrected or "")))
        for edit in unit.edits or ():
            old = edit.get_source_text(unit.text)
            if not is_han(old) or len(old) > _MAX_WORD_LENGTH:
                continue
            if edit.type is R:
                redundant[old] += 1
            elif edit.type is S and edit.answers and edit.answers[0] != old:
                mined[edit.answers[0]][old] += 1
    common = [word for word, count in vocabulary.most_common() if count >= _MIN_COUNT]
    return ConfusionTables(
        {word: dict(mined[word]) for word in common if word in mined},
        {word: count for word, count in redundant.items() if count >= _MIN_COUNT},
        common,
        count_patterns(units, frozenset(common[:LEXICALIZED_WORD_COUNT])),
        count_typos([*units, *partial]),
        compute_rule_weights(
            unit.corrected for unit in units[::_RULE_SAMPLE_STRIDE] if unit.corrected
        ),
    )
