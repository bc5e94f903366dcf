"""Edits grouped into fixes: 见面他 → 跟他见面 is one fix, however many edits make it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from annotate.edits import Edit, W, find_pivot
from cged.explanations.rules import are_linked
from cged.explanations.words import is_common_pair, is_common_word, load_usage_notes
from cged.text.chinese_script import is_traditional, to_simplified
from cged.text.segments import split_sentences
from ensemble.changes import is_punctuation_edit, merge_edits, trim_change

_CONTEXT_LENGTH = 24  # characters that rules see on each side
_MAX_PART_DISTANCE = 12
_MAX_PART_COUNT = 4
_WORD_CHARACTERS = re.compile(r"\w*")
_ESCAPE_DELIMITERS = str.maketrans("«→⇄»", "‹⇒⇒›")


@dataclass
class TextChange:
    """A span of a sentence (`old`), its replacement (`new`), and the context on each side."""

    before: str
    old: str
    new: str
    after: str

    def _format(self, left: str, arrow: str, right: str) -> str:
        parts = [p.translate(_ESCAPE_DELIMITERS) for p in (self.before, left, right, self.after)]
        return f"{parts[0]}«{parts[1]}{arrow}{parts[2]}»{parts[3]}"

    @cached_property
    def notation(self) -> str:
        """The form that the rules' patterns match: 一«个→本»书."""
        return self._format(self.old, "→", self.new)

    @cached_property
    def blocks(self) -> tuple[str, str] | None:
        """The two blocks in their new order, if the change only swaps them."""
        pivot = find_pivot(self.old, self.new) if len(self.old) == len(self.new) else 0
        return (self.old[pivot:], self.old[:pivot]) if pivot else None

    @property
    def swap_notation(self) -> str:
        """For a swap, the blocks in their new order: 他«在家⇄学习». Otherwise empty."""
        return self._format(self.blocks[0], "⇄", self.blocks[1]) if self.blocks else ""

    def restore_script(self, other: TextChange) -> TextChange:
        """`other`, which is `self.simplified` with other bounds, in this change's script."""
        if not self.is_traditional:
            return other
        source, target = (self.before + part + self.after for part in (self.old, self.new))
        start = len(other.before)
        end = start + len(other.old)
        new = target[start : start + len(other.new)]
        return TextChange(source[:start], source[start:end], new, source[end:])

    @cached_property
    def core(self) -> TextChange:
        """The change without the common prefix and suffix: 觉的 → 觉得 is 的 → 得."""
        start, end, new = trim_change(self.old, 0, len(self.old), self.new)
        before, after = self.before + self.old[:start], self.old[end:] + self.after
        return TextChange(before, self.old[start:end], new, after)

    @cached_property
    def words(self) -> TextChange:
        """A simplified change, resized to the words that change: 一个 → 一本 is 个 → 本."""
        core, notes = self.core, load_usage_notes()
        if self.blocks or (len(self.new) > 1 and is_common_word(self.new)):
            return self
        if self.old in notes and self.new in notes and self != core:
            return self
        left, right = core.before[-1:], core.after[:1]
        are_words = core.old in notes and core.new in notes and left + core.new not in notes
        if len(core.old) == len(core.new) == 1 and not are_words:
            if is_common_pair(left + core.new):
                return TextChange(core.before[:-1], left + core.old, left + core.new, core.after)
            if is_common_pair(core.new + right):
                return TextChange(core.before, core.old + right, core.new + right, core.after[1:])
        return core if max(len(core.old), len(core.new)) <= 2 else self

    @cached_property
    def is_traditional(self) -> bool:
        """Judged by the corrected sentence, since `old` may be a variant character."""
        return is_traditional(self.before + self.new + self.after)

    @cached_property
    def simplified(self) -> TextChange:
        """The same change, character for character, in the script of the rules."""
        if not self.is_traditional:
            return self
        start, end = len(self.before), len(self.before) + len(self.old)
        source = to_simplified(self.before + self.old + self.after, True)
        new = to_simplified(self.before + self.new + self.after, True)[start:][: len(self.new)]
        if new == source[start:end]:  # 發 → 髮
            return TextChange(source[:start], self.old, self.new, source[end:])
        return TextChange(source[:start], source[start:end], new, source[end:])


def find_context(text: str, start: int, end: int, max_length: int) -> tuple[int, int]:
    """Extend `text[start:end]` to its sentence, by at most `max_length` characters a side."""
    left = max(start - max_length, 0)
    # The placeholder makes the span one word, so that it belongs to exactly one sentence.
    window = text[left:start] + "字" + text[end : end + max_length]
    index = start - left
    first, last = next((a, b) for a, b in split_sentences(window) if a <= index < b)
    return left + first, end + len(window[index + 1 : last].rstrip())


def build_text_change(text: str, edits: Sequence[Edit]) -> TextChange:
    """Combine `edits`, the parts of one fix, into one change of their sentence in `text`."""
    start, end, new = merge_edits(text, edits)
    left, right = find_context(text, start, end, _CONTEXT_LENGTH)
    return TextChange(text[left:start], text[start:end], new, text[end:right])


def _is_part_of(text: str, fix: Sequence[Edit], edit: Edit) -> bool:
    end, start = max(part.bounds[1] for part in fix), edit.bounds[0]
    if start < end:
        return True
    between, parts = text[end:start], (*fix, edit)
    if len(between) > _MAX_PART_DISTANCE:
        return False
    first, second = (build_text_change(text, part).simplified.core for part in (fix, [edit]))
    if _WORD_CHARACTERS.fullmatch(between) and not any(is_punctuation_edit(text, p) for p in parts):
        if not between and any(part.type is W for part in parts):
            return True
        # One edit inserts what the other deletes, unless both are plain substitutions.
        are_substitutions = all((first.old, first.new, second.old, second.new))
        moved = set(first.old) & set(second.new) or set(first.new) & set(second.old)
        if moved and not are_substitutions:
            return True
    return are_linked(f"«{first.old}→{first.new}»{between}«{second.old}→{second.new}»")


def group_edits(text: str, edits: Sequence[Edit]) -> list[list[Edit]]:
    """Group `edits` of `text` into fixes. An S or M edit with no answer is in no group."""
    answered = {edit for edit in edits if edit.replacement is not None or edit.type is W}
    fixes: list[list[Edit]] = []
    for edit in sorted(answered, key=lambda edit: (edit.bounds, edit)):
        if fixes and len(fixes[-1]) < _MAX_PART_COUNT and _is_part_of(text, fixes[-1], edit):
            fixes[-1].append(edit)
        else:
            fixes.append([edit])
    return fixes
