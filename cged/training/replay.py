"""Replay: the text on which a fine-tuned model must keep its earlier predictions."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from annotate.segment import segment_words
from cged.data.development_sets import read_everyday_units
from cged.data.everyday import ESSAYS_PATH, TRAINING_PATH
from cged.formats.files import read_lines
from cged.models.model import Model
from cged.text.units import TextUnit

_ESSAY_RATIO = 0.6
_MAX_JOINED_COUNT = 4
_DROP_PROBABILITY, _SWAP_PROBABILITY = 0.02, 0.01  # for each word


def find_changed_words(units: Sequence[TextUnit]) -> list[str]:
    """The words that the user changes, or the gaps that they fill, in most of their occurrences."""
    changed = Counter(
        edit.get_source_text(unit.text) or unit.text[max(edit.start - 2, 0) : edit.start]
        for unit in units
        for edit in unit.edits or ()
    )
    text = "\n".join(unit.text for unit in units)
    return [old for old, count in changed.items() if count > max(1, text.count(old) / 2)]


def sample_everyday_units(path: Path, count: int, excluded_words: Sequence[str]) -> list[TextUnit]:
    """Our own sentences, but for those in which the user would correct something else."""
    units = [
        u for u in read_everyday_units(path) if not any(old in u.text for old in excluded_words)
    ]
    return random.Random(0).sample(units, min(count, len(units)))


def _add_word_noise(text: str, rng: random.Random) -> str:
    parts = [word for word in segment_words(text) if rng.random() >= _DROP_PROBABILITY]
    for index in range(len(parts) - 1):
        if rng.random() < _SWAP_PROBABILITY:
            parts[index : index + 2] = parts[index + 1], parts[index]
    return "".join(parts)


def _label_essay_units(model: Model, count: int, excluded_words: Sequence[str]) -> list[TextUnit]:
    """The model's own marks stand for the gold, so that its answers are replayed too."""
    texts = [
        text for text in read_lines(ESSAYS_PATH) if not any(old in text for old in excluded_words)
    ]
    sample = random.Random(0).sample(texts, min(count, len(texts)))
    units = [TextUnit(f"essay {number}", text) for number, text in enumerate(sample)]
    return [
        unit._replace(edits=tuple(prediction.edits))
        for unit, prediction in zip(units, model.predict(units), strict=True)
    ]


def _join_everyday_units(count: int, excluded_words: Sequence[str]) -> list[TextUnit]:
    """Everyday sentences, joined and with noise."""
    pool = sample_everyday_units(TRAINING_PATH, _MAX_JOINED_COUNT * count, excluded_words)
    rng, units = random.Random(0), []
    for number in range(count if pool else 0):
        joined = rng.choices(pool, k=rng.randint(1, _MAX_JOINED_COUNT))
        sources = [rng.choice((unit.text, unit.corrected or "")) for unit in joined]
        corrections = [unit.corrected or "" for unit in joined]
        text, corrected = (
            "".join(parts[:-1]).replace("。", "，") + parts[-1] for parts in (sources, corrections)
        )
        units.append(TextUnit(str(number), _add_word_noise(text, rng) or text, corrected=corrected))
    return units


def build_replay_units(model: Model, count: int, excluded_words: Sequence[str]) -> list[TextUnit]:
    """Units like those of an essay: long, and with errors of which a model cannot be sure.

    A model that is held only to short sentences with plain errors stops finding the others.
    """
    essays = _label_essay_units(model, round(_ESSAY_RATIO * count), excluded_words)
    return essays + _join_everyday_units(count - len(essays), excluded_words)
