"""Random changes to training examples: precorrection, joining, masking and reversal."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, combinations
from random import Random

from annotate.edits import Edit, M, R, S, apply_edits, are_conflicting, are_overlapping
from annotate.segment import is_han, segment_words
from cged.models.layers.examples import TrainingExample

_MAX_MASKED_WORD_LENGTH = 3
_SENTENCE_ENDS = "。！？"


def _shift_edit(edit: Edit, text: str, applied_edits: Iterable[Edit]) -> Edit:
    """`edit` at its offset in `text` once `applied_edits` are applied."""
    earlier = (other for other in applied_edits if other.bounds < edit.bounds)
    return edit.shift(sum(len(e.replacement or "") - len(e.get_source_text(text)) for e in earlier))


def apply_random_edits(
    example: TrainingExample, probability: float, rng: Random
) -> TrainingExample:
    """Correct each error with `probability`, so that a repeated example differs."""
    text, edits = example.text, example.edits
    applied = [
        edit
        for edit in edits
        if rng.random() < probability
        and edit.replacement is not None
        and not any(other is not edit and are_overlapping(edit, other) for other in edits)
    ]
    if not applied:
        return example
    spans = (_shift_edit(edit, text, applied) for edit in applied if edit.type is S)
    remaining = tuple(_shift_edit(edit, text, applied) for edit in edits if edit not in applied)
    return example._replace(
        text=apply_edits(text, applied),
        edits=remaining,
        has_error=bool(remaining),
        precorrected_spans=tuple(
            span._replace(end=span.start + len(span.answers[0]) - 1)
            for span in spans
            if span.answers[0]
        ),
    )


def invert_edits(text: str, edits: Sequence[Edit]) -> tuple[str, tuple[Edit, ...]]:
    """Apply the disjoint `edits` to `text`. Returns the result, and the edits that undo them."""
    inverse = []
    for edit in sorted(edits, key=lambda edit: edit.bounds):
        source, start = edit.get_source_text(text), _shift_edit(edit, text, edits).start
        end = start + len(edit.replacement or "") - 1
        if edit.type is R:
            inverse.append(Edit(start, start, M, (source,)))
        elif edit.type is M:
            inverse.append(Edit(start, end, R))
        else:
            inverse.append(Edit(start, end, edit.type, (source,)))
    return apply_edits(text, edits), tuple(inverse)


def reverse_example(example: TrainingExample) -> TrainingExample | None:
    """The correction with the edits that restore the learner's text, or None if unknown."""
    edits = example.edits
    if any(edit.type is not R and not edit.replacement for edit in edits):
        return None
    if any(are_conflicting(*pair) for pair in combinations(edits, 2)):
        return None
    text, inverse = invert_edits(example.text, edits)
    return example._replace(text=text, edits=inverse, target=example.text)


def join_examples(
    examples: Iterable[TrainingExample], probability: float, max_length: int, rng: Random
) -> list[TrainingExample]:
    """Append each example to the previous sentence with `probability`, as in a paragraph."""
    joined: list[TrainingExample] = []
    for example in examples:
        last = joined[-1] if joined and rng.random() < probability else None
        if (
            not last
            or last.text[-1] not in _SENTENCE_ENDS
            or last.words
            or len(last.text) + len(example.text) > max_length
        ):
            joined.append(example)
        else:
            edits, spans = (
                tuple(edit.shift(len(last.text)) for edit in each)
                for each in (example.edits, example.precorrected_spans)
            )
            joined[-1] = last._replace(
                text=last.text + example.text,
                edits=last.edits + edits,
                target=last.target + example.target,
                has_error=last.has_error or example.has_error,
                precorrected_spans=last.precorrected_spans + spans,
            )
    return joined


def mask_words(example: TrainingExample, probability: float, rng: Random) -> TrainingExample:
    """Mask each word that touches no error with `probability`.

    The replacement head predicts them, which gives it far more examples than the errors do, and
    keeps the tagger from memorizing a small corpus.
    """
    words = segment_words(example.text)
    bounds = [edit.bounds for edit in (*example.edits, *example.precorrected_spans)]
    masked_words = tuple(
        Edit(end - len(word) + 1, end, S, (word,))
        for word, end in zip(words, accumulate(map(len, words)), strict=True)
        if rng.random() < probability
        and is_han(word)
        and len(word) <= _MAX_MASKED_WORD_LENGTH
        and not any(left <= end and end - len(word) <= right for left, right in bounds)
    )
    return example._replace(masked_words=masked_words)
