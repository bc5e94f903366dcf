"""What models read of a unit, and the mapping back to the text as given.

Models read simplified script and full-width punctuation, without whitespace, in segments of a
length that they were trained on.
"""

import re
from collections.abc import Container, Iterable, Sequence

from annotate.edits import Edit, M, S, Span, W, apply_edits, are_overlapping
from annotate.punctuation import is_punctuation
from annotate.segment import is_han
from cged.text.checkability import has_han
from cged.text.chinese_script import is_traditional, to_simplified, to_traditional
from cged.text.lexicon import load_bundled_lexicon
from cged.text.segments import compute_segment_bounds
from cged.text.standard_forms import (
    EDITABLE_PUNCTUATION,
    find_half_width_punctuation,
    find_variant_characters,
)
from ensemble.changes import get_scored_probabilities
from ensemble.runs import Prediction, Proposal, Rewrite, join_rewrites_by_rank

_INVISIBLE = re.compile(
    r"[\s\0-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060\ufe00-\ufe0f\ufeff]"
)
_LATIN_OR_DIGIT = re.compile(r"[0-9A-Za-z０-９Ａ-Ｚａ-ｚ]")
_MOVABLE = re.compile(r"[\w，、]+")
_SEGMENT_LENGTH_RATIO = 2 / 3  # most training units are well under the length limit
_MIN_KEPT_RATIO = 1 / 4  # of a segment's expected errors, for its error probability to stand
_RULE_PROBABILITY = 0.99  # of a wrong form that needs no model


def _separate_punctuation(proposal: Proposal) -> Proposal:
    """An insertion of either a word or punctuation keeps the likelier, with its own probability."""
    if proposal.edit.type is not M or len(proposal.edit.answers) <= 1:
        return proposal
    answers = dict(proposal.get_weighted_answers())
    adds_punctuation = is_punctuation(proposal.edit.answers[0])
    kept = {new: p for new, p in answers.items() if is_punctuation(new) == adds_punctuation}
    total = 1 - sum(answers.values()) + sum(kept.values())
    if len(kept) == len(answers) or total <= 0:
        return proposal
    edit = proposal.edit._replace(answers=tuple(kept))
    conditional = tuple(min(1.0, probability / total) for probability in kept.values())
    return Proposal(edit, proposal.probability * total, conditional)


class NormalizedText:
    """`text` for a model that knows `vocabulary` and reads at most `max_length` characters."""

    def __init__(self, text: str, max_length: int, vocabulary: Container[str]) -> None:
        self.text, self._vocabulary = text, vocabulary
        # `_visible` is the text without whitespace, and `_normalized` is that as models read it.
        # Character i of either stands at `_offsets[i]` in the text.
        self._offsets = [i for i, character in enumerate(text) if not _INVISIBLE.match(character)]
        self._visible = "".join(text[offset] for offset in self._offsets)
        self._is_traditional = is_traditional(self._visible)
        self._standard_forms = dict(find_half_width_punctuation(text))  # by offset
        if not self._is_traditional:
            self._standard_forms |= find_variant_characters(text)
        simplified = zip(self._offsets, to_simplified(self._visible), strict=True)
        self._normalized = "".join(self._standard_forms.get(offset, c) for offset, c in simplified)
        if len(self._normalized) > max_length:
            max_length = int(max_length * _SEGMENT_LENGTH_RATIO)
        bounds = compute_segment_bounds(self._normalized, max_length)
        self._bounds = [pair for pair in bounds if has_han(self._normalized[slice(*pair)])]
        self.segments = [self._normalized[start:end] for start, end in self._bounds]

    def get_segment_offsets(self) -> list[list[int]]:
        """For each segment, the offsets of its characters in the text as given."""
        return [self._offsets[start:end] for start, end in self._bounds]

    def _is_known(self, text: str) -> bool:
        return is_han(text) and all(character in self._vocabulary for character in text)

    def _is_editable(self, edit: Edit) -> bool:
        """Only Chinese and its punctuation are edited; a W may also move digits and commas."""
        start, end = edit.bounds
        source, context = self._normalized[start:end], self._normalized[max(start - 1, 0) : end + 1]
        if edit.type is M:
            return has_han(context)
        if self._offsets[end - 1] - self._offsets[start] != end - 1 - start:
            return False  # it would remove whitespace
        if edit.type is W:
            return bool(_MOVABLE.fullmatch(source)) and is_han(source[0] + source[-1])
        if source in EDITABLE_PUNCTUATION:  # but not in 1，000 or 3：30
            return not _LATIN_OR_DIGIT.search(context)
        return is_han(source) if edit.type is S else self._is_known(source)

    def _can_insert_punctuation(self, index: int, answer: str) -> bool:
        """Not beside Latin text, digits or whitespace, nor at the end: a title has no full stop."""
        is_final = answer != "》" and not has_han(self._normalized[index:])
        if is_final or _LATIN_OR_DIGIT.search(self._normalized[max(index - 1, 0) : index + 1]):
            return False
        is_edge = index in (0, len(self._offsets))
        return is_edge or self._offsets[index] == self._offsets[index - 1] + 1

    def _is_valid_answer(self, edit: Edit, answer: str) -> bool:
        source = edit.get_source_text(self._normalized)
        if edit.type is W:
            return _LATIN_OR_DIGIT.findall(answer) == _LATIN_OR_DIGIT.findall(source)
        if len(answer) == 1 and answer in EDITABLE_PUNCTUATION:
            if edit.type is M:
                return self._can_insert_punctuation(edit.start - 1, answer)
            return source in EDITABLE_PUNCTUATION
        if not is_han(source + answer):
            return False
        # The model cannot read a character outside its vocabulary, so the answer must be like it.
        unknown = [i for i, character in enumerate(source) if character not in self._vocabulary]
        return not unknown or (
            len(answer) == len(source)
            and all(load_bundled_lexicon().are_confusable(source[i], answer[i]) for i in unknown)
        )

    def _restore_script(self, edit: Edit, answer: str) -> str | None:
        """`answer` in the writer's script. None if it is invalid or changes only the script."""
        start, end = edit.bounds
        source, visible = self._normalized[start:end], self._visible[start:end]
        if answer == source or not self._is_valid_answer(edit, answer):
            return None
        if self._is_traditional:
            before, after = self._normalized[:start], self._normalized[end:]
            converted = to_traditional(answer, before, after, self._visible)
            own_forms = dict(zip(source, visible, strict=True))
            answer = "".join(map(own_forms.get, answer, converted, strict=True))
        return None if answer == visible else answer

    def _restore_span(self, edit: Edit) -> tuple[int, int]:
        start, end = edit.bounds
        if edit.type is not M:
            return self._offsets[start] + 1, self._offsets[end - 1] + 1
        # Where whitespace separates two characters, an insertion goes beside the Chinese one.
        follows_chinese = is_han(self._normalized[start - 1 : start])
        offset = self._offsets[start - 1] + 1 if follows_chinese else self._offsets[start]
        return offset + 1, offset + 1

    def _restore_proposals(self, proposals: Iterable[Proposal], shift: int) -> list[Proposal]:
        """The valid `proposals` on the segment at index `shift`, in the text as given."""
        restored = []
        for proposal in map(_separate_punctuation, proposals):
            edit = proposal.edit.shift(shift)
            if not (edit.is_within(self._normalized) and self._is_editable(edit)):
                continue
            answers = {
                converted: probability
                for answer, probability in proposal.get_weighted_answers()
                if (converted := self._restore_script(edit, answer))
            }
            source = edit.get_source_text(self._normalized)
            needs_answer = edit.type is S and not self._is_known(source)
            if answers or not (needs_answer or (edit.answers and edit.type is not W)):
                edit = Edit(*self._restore_span(edit), edit.type, tuple(answers))
                restored.append(Proposal(edit, proposal.probability, tuple(answers.values())))
        return restored

    def _list_form_edits(self) -> list[Edit]:
        """Full-width punctuation also replaces the space after its half-width form."""
        edits = []
        for offset, form in self._standard_forms.items():
            has_space = form in EDITABLE_PUNCTUATION and self.text.startswith(" ", offset + 1)
            edits.append(Edit(offset + 1, offset + 1 + has_space, S, (form,)))
        return edits

    def _merge_rewrites(self, parts: Sequence[Prediction]) -> tuple[Rewrite, ...]:
        rewrites: dict[str, Rewrite] = {}
        for probability, ranked in join_rewrites_by_rank([part.rewrites for part in parts]):
            edits = [
                proposal.edit
                for rewrite, (start, _) in zip(ranked, self._bounds, strict=True)
                for proposal in self._restore_proposals(map(Proposal, rewrite.edits), start)
            ]
            forms = self._list_form_edits()
            edits += [form for form in forms if not any(are_overlapping(form, e) for e in edits)]
            edits.sort(key=lambda edit: edit.bounds)
            text = apply_edits(self.text, edits)
            first = rewrites.get(text, Rewrite(text, 0.0, tuple(edits)))
            rewrites[text] = first._replace(probability=min(1.0, first.probability + probability))
        return tuple(rewrites.values())

    def merge_predictions(self, unit_id: str, parts: Sequence[Prediction]) -> Prediction:
        """One prediction named `unit_id` on the text as given, from the `parts` on its segments."""
        proposals: dict[Span, Proposal] = {}
        error_probability = 0.0
        for segment, part, (start, _) in zip(self.segments, parts, self._bounds, strict=True):
            restored = self._restore_proposals(part.candidates, start)
            proposals |= {proposal.edit.span: proposal for proposal in restored}
            # If what the model suspected may not be edited, a vote must not insist on another edit.
            total = sum(get_scored_probabilities(segment, part.candidates))
            kept = sum(get_scored_probabilities(self.text, restored))
            discount = kept / total if kept < _MIN_KEPT_RATIO * total else 1
            error_probability = max(error_probability, part.error_probability * discount)
        for edit in self._list_form_edits():
            if edit.span not in proposals or proposals[edit.span].probability < 0.5:
                proposals[edit.span] = Proposal(edit, _RULE_PROBABILITY, (1.0,))
            if edit.answers[0] not in EDITABLE_PUNCTUATION:
                error_probability = max(error_probability, _RULE_PROBABILITY)
        candidates = tuple(proposals[span] for span in sorted(proposals))
        rewrites = self._merge_rewrites(parts)
        return Prediction(unit_id, self.text, error_probability, (), candidates, rewrites)
