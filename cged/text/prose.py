"""Diagnosing the prose of a text, and mapping the edits back to the text as given."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from annotate.edits import Edit, M, apply_edits
from cged.text.checkability import find_unchecked_reason, merge_unchecked_reasons
from cged.text.passages import find_passages
from cged.text.segments import split_sentences
from cged.text.structure import Passage, Replacement, apply_replacements
from cged.text.units import TextUnit
from ensemble import runs
from ensemble.changes import trim_change
from ensemble.runs import Prediction, Proposal, Rewrite, group_by_fix

Predict = Callable[[Sequence[TextUnit]], Iterable[Prediction]]


def get_passages(unit: TextUnit) -> tuple[Passage, ...]:
    return find_passages(unit.text) if unit.passages is None else unit.passages


def _map_to_text(passage: Passage, edit: Edit) -> Edit | None:
    """`edit`, which is in `passage`, in the text as given. None if it covers a placeholder."""
    start, end = edit.bounds
    if edit.type is M:
        position = passage.get_insertion_offset(start) + 1
        return edit._replace(start=position, end=position)
    if not passage.placeholders.isdisjoint(range(start, end)):
        return None
    return edit._replace(start=passage.offsets[start] + 1, end=passage.offsets[end - 1] + 1)


def _map_to_passage(passage: Passage, edit: Edit) -> Edit | None:
    """`edit`, which is in the text as given, in `passage`. None if it lies elsewhere."""
    start, end = (bisect_left(passage.offsets, offset) for offset in edit.bounds)
    first, last = map(passage.get_insertion_offset, (0, len(passage.text)))
    if not first <= edit.bounds[0] <= edit.bounds[1] <= last or (start == end) != (edit.type is M):
        return None
    return edit._replace(start=start + 1, end=max(end, start + 1))


def _map_edits(prediction: Prediction, transform: Callable[[Edit], Edit | None]) -> Prediction:
    def map_proposals(proposals: Iterable[Proposal]) -> tuple[Proposal, ...]:
        """A fix that loses one part is dropped."""
        groups = ([p.map_edits(transform) for p in parts] for parts in group_by_fix(proposals))
        return tuple(p for parts in groups if None not in parts for p in parts if p)

    chosen = tuple(sorted(map_proposals(prediction.chosen), key=lambda p: p.edit.span))
    candidates, rewrites = map_proposals(prediction.candidates), prediction.rewrites
    rewrites = tuple(r._replace(edits=(*filter(None, map(transform, r.edits)),)) for r in rewrites)
    return prediction._replace(chosen=chosen, candidates=candidates, rewrites=rewrites)


def merge_predictions(
    unit: TextUnit, passages: Sequence[Passage], predictions: Iterable[Prediction]
) -> Prediction:
    """One prediction on `unit`, from the `predictions` on its `passages`.

    A fix that would cross or enter the unit's structure keeps its mark, but is not applied.
    """
    pairs = zip(predictions, passages, strict=True)
    parts = [_map_edits(part, partial(_map_to_text, passage)) for part, passage in pairs]
    all_passages, rewrites = get_passages(unit), []
    for total, ranked in runs.join_rewrites_by_rank([p.rewrites for p in parts if p.rewrites]):
        edits = tuple(edit for rewrite in ranked for edit in rewrite.edits)
        rewrites.append(Rewrite(apply_prose_edits(unit.text, edits, all_passages), total, edits))
    chosen = runs.concatenate_proposals(part.chosen for part in parts)
    applied = [p.edit for p in chosen if p.applied and p.edit.replacement is not None]
    blocked = set(applied) - locate_replacements(unit.text, applied, all_passages).keys()
    withheld = {p for fix in group_by_fix(chosen) if blocked & {p.edit for p in fix} for p in fix}
    chosen = tuple(p._replace(applied=False) if p in withheld else p for p in chosen)
    candidates = tuple(proposal for part in parts for proposal in part.candidates)
    error_probability = max((part.error_probability for part in parts), default=0.0)
    return Prediction(unit.id, unit.text, error_probability, chosen, candidates, tuple(rewrites))


def _split_unit(unit: TextUnit, by_sentence: bool) -> tuple[list[Passage], str | None]:
    """The passages of `unit` that models read, and why some or all of its text is not read."""
    passages, reasons = [], []
    for passage in get_passages(unit):
        reasons.append(reason := find_unchecked_reason(passage.text))
        if not reason and by_sentence and len(sentences := split_sentences(passage.text)) > 1:
            passages += [passage.get_slice(start, end) for start, end in sentences]
        elif not reason:
            passages.append(passage)
    return passages, merge_unchecked_reasons(reasons or ["code" if unit.text.strip() else "empty"])


def _make_prose_units(unit: TextUnit, passages: Sequence[Passage]) -> list[TextUnit]:
    if len(passages) == 1 and passages[0] == Passage(unit.text, range(len(unit.text))):
        return [unit]
    # No id in a file holds a tab, so these ids and this document name are new.
    document = unit.document or f"{unit.id}\t"
    return [TextUnit(f"{unit.id}\t{i}", p.text, document=document) for i, p in enumerate(passages)]


def predict_on_prose(
    predict: Predict, units: Sequence[TextUnit], by_sentence: bool = False
) -> list[Prediction]:
    """One prediction for each of `units`, with offsets in the text as given.

    `predict` gets each checkable paragraph as a unit, or with `by_sentence` each sentence.
    """
    splits = [(unit, *_split_unit(unit, by_sentence)) for unit in units]
    groups = [_make_prose_units(unit, passages) for unit, passages, _ in splits]
    prose_units = [prose_unit for group in groups for prose_unit in group]
    remaining, predictions = iter(predict(prose_units) if prose_units else ()), []
    for (unit, passages, reason), group in zip(splits, groups, strict=True):
        parts = [next(remaining) for _ in group]
        prediction = parts[0] if group == [unit] else merge_predictions(unit, passages, parts)
        predictions.append(prediction._replace(unchecked_reason=reason))
    return predictions


def project_to_prose(
    unit: TextUnit, prediction: Prediction, by_sentence: bool = False
) -> list[Prediction]:
    """Another system's `prediction`, on the units that `predict_on_prose` makes of `unit`."""
    passages, _ = _split_unit(unit, by_sentence)
    if (prose_units := _make_prose_units(unit, passages)) == [unit]:
        return [prediction]
    parts, first_offsets = [], {passage.offsets[0] for passage in passages}

    def map_edit(passage: Passage, edit: Edit) -> Edit | None:
        """An insertion between two sentences belongs to the second."""
        is_between = edit.type is M and passage.offsets[-1] + 1 == edit.start - 1 in first_offsets
        return None if is_between else _map_to_passage(passage, edit)

    for passage, prose_unit in zip(passages, prose_units, strict=True):
        part = _map_edits(prediction, partial(map_edit, passage))
        rewrites = tuple(r._replace(text=apply_edits(passage.text, r.edits)) for r in part.rewrites)
        parts.append(part._replace(id=prose_unit.id, text=passage.text, rewrites=rewrites))
    return parts


def get_source_prose(unit: TextUnit, edit: Edit) -> str:
    """The words of `unit` that `edit` covers, without any markup or line wrap among them."""
    mapped = ((p, _map_to_passage(p, edit)) for p in get_passages(unit) if p.text)
    texts = (local.get_source_text(passage.text) for passage, local in mapped if local)
    return next(texts, edit.get_source_text(unit.text))


def _make_replacement(text: str, passage: Passage, edit: Edit) -> Replacement | None:
    """The change to `text` for `edit`, which is in `passage`. A line wrap keeps its position."""
    (start, end), new_text = edit.bounds, edit.replacement or ""
    if not passage.is_editable(start, end):  # the characters that stay may lie across markup
        start, end, new_text = trim_change(passage.text, start, end, new_text)
    if not (passage.is_editable(start, end) and passage.placeholders.isdisjoint(range(start, end))):
        return None
    if start == end:
        return (offset := passage.get_insertion_offset(start)), offset, new_text
    offsets, characters = passage.offsets[start:end], list(new_text)
    for index in range(len(offsets) - 1, 0, -1):
        wrap = text[offsets[index - 1] + 1 : offsets[index]]
        characters.insert(min(index, len(new_text)), wrap)
    return offsets[0], offsets[-1] + 1, "".join(characters)


def locate_replacements(
    text: str, edits: Iterable[Edit], passages: Sequence[Passage] | None = None
) -> dict[Edit, Replacement]:
    """The change to `text` for each of `edits` that has a replacement and spares its structure.

    `passages` are those of `text`; None finds them from the text alone.
    """
    if not (edits := [edit for edit in edits if edit.replacement is not None]):
        return {}
    passages = [p for p in (find_passages(text) if passages is None else passages) if p.text]
    first_offsets = [passage.get_insertion_offset(0) for passage in passages]
    deleted = {offset for edit in edits if not edit.replacement for offset in range(*edit.bounds)}
    replacements = {}
    for edit in edits if passages else ():
        passage = passages[max(bisect_right(first_offsets, edit.bounds[0]) - 1, 0)]
        local = _map_to_passage(passage, edit)
        if local and (replacement := _make_replacement(text, passage, local)):
            start, end, new_text = replacement
            may_empty = passage.boundaries and not new_text.strip("\r\n> ")
            if not (may_empty and passage.is_markup_emptied(start, deleted | {*range(start, end)})):
                replacements[edit] = replacement
    return replacements


def compute_replacements(
    text: str, edits: Iterable[Edit], passages: Sequence[Passage] | None = None
) -> list[Replacement]:
    return list(locate_replacements(text, edits, passages).values())


def apply_prose_edits(
    text: str, edits: Iterable[Edit], passages: Sequence[Passage] | None = None
) -> str:
    """`text` after those of `edits` that spare its structure."""
    return apply_replacements(text, compute_replacements(text, edits, passages))
