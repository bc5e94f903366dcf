"""Annotating sentence pairs in either script, with or without whitespace."""

import json
import re
from collections.abc import Sequence
from functools import cache

from annotate.annotator import Annotator
from annotate.edits import Edit, M
from annotate.segment import WHITESPACE, remove_whitespace
from cged.bundled import PRETRAINED_DIRECTORY
from cged.errors import InputError
from cged.parallel_text.script_conversion import normalize_pair
from cged.text.units import TextUnit, find_text_error
from ensemble.runs import Prediction, Proposal, Rewrite, pool_rewrites

WEIGHTS_PATH = PRETRAINED_DIRECTORY / "annotator.json"
SPAN_STYLES = ("word", "char")
_LATIN_PHRASE = re.compile(r"[A-Za-z]{2,}+(?:[,.;:!?'&]* [A-Za-z0-9]+)+")


@cache
def _load_annotator() -> Annotator:
    return Annotator(json.loads(WEIGHTS_PATH.read_text("utf-8"))["weights"])


def _restore_whitespace(edits: list[Edit], source: str, corrected: str) -> list[Edit]:
    """Count offsets in `source` with its whitespace, and keep the space of New York in answers."""
    offsets = [i for i, character in enumerate(source, 1) if not WHITESPACE.match(character)]
    # An insertion follows the character before it; at the start, it follows the indentation.
    gaps = [offsets[0] if offsets else 1, *(offset + 1 for offset in offsets)]
    phrases = {remove_whitespace(phrase): phrase for phrase in _LATIN_PHRASE.findall(corrected)}
    restored = []
    for start, end, error_type, answers in edits:
        for joined, phrase in phrases.items():
            answers = tuple(answer.replace(joined, phrase) for answer in answers)
        span = [gaps[start - 1]] * 2 if error_type is M else [offsets[start - 1], offsets[end - 1]]
        restored.append(Edit(span[0], span[1], error_type, answers))
    return restored


def annotate_pair(source: str, corrected: str, spans: str = "word") -> list[Edit]:
    """The edits from `source` to `corrected` in the style `spans`. Whitespace is never an edit."""
    if spans not in SPAN_STYLES:
        raise InputError(f"spans must be word or char, not {spans!r}")
    if problem := find_text_error(source) or find_text_error(corrected):
        raise InputError(problem)
    stripped = remove_whitespace(source), remove_whitespace(corrected)
    old, new, answer_text, alignment_texts = normalize_pair(*stripped)
    edits = _load_annotator().annotate(old, new, spans == "word", answer_text, alignment_texts)
    if edits and stripped != (source, corrected):
        return _restore_whitespace(edits, source, corrected)
    return edits


def build_prediction(
    unit: TextUnit, hypotheses: Sequence[tuple[str, float]], spans: str
) -> Prediction:
    """Annotate `hypotheses`, which are (text, probability) with the best first.

    The edits of the best are chosen, and those of the others are candidates.
    """
    rewrites = tuple(
        Rewrite(text, probability, tuple(annotate_pair(unit.text, text, spans)))
        for text, probability in hypotheses
    )
    if len(rewrites) == 1:
        chosen = tuple(map(Proposal, rewrites[0].edits))
        return Prediction(unit.id, unit.text, None, chosen, (), rewrites)
    best_spans, proposals = {edit.span for edit in rewrites[0].edits}, pool_rewrites(rewrites)
    chosen = tuple(p._replace(offered=1) for p in proposals if p.edit.span in best_spans)
    candidates = tuple(p for p in proposals if p.edit.span not in best_spans)
    return Prediction(unit.id, unit.text, None, chosen, candidates, rewrites)
