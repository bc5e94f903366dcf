"""Choosing the kind of a fix and the rule that explains it, and wording that rule."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from annotate.edits import Edit, M, W
from cged.errors import InputError, check_choice
from cged.explanations.features import extract_features, extract_word_features, guess_word_order
from cged.explanations.fixes import TextChange, build_text_change, group_edits
from cged.explanations.rules import Rule, find_rule, get_rules, load_table
from cged.explanations.words import (
    convert_to_pinyin,
    find_similar_readings,
    get_first_word,
    get_last_word,
    load_usage_notes,
)
from cged.text.chinese_script import to_traditional

LANGUAGES = ("en", "zh")
KINDS = (
    *("aspect", "de", "measure-word", "number", "negation", "comparison", "ba-bei"),
    *("conjunction", "preposition", "modal", "copula", "question", "complement"),
    *("separable-verb", "adverb", "word-order", "word-choice", "sound-typo", "shape-typo"),
    *("punctuation", "word-list", "other"),
)
WORD_LIST_KIND = "word-list"
WEIGHTS_PATH = Path(__file__).with_name("weights.json")
_MAX_KIND_RANK = 3  # the rules of a kind that the weights rank lower are not tried
_GENERAL_KINDS = ("word-order", "word-choice")
_MAX_CHANGE_LENGTH = 30  # a longer rewrite has no single reason, and would slow the patterns
_MAX_QUOTE_LENGTH = 40
_MAX_PINYIN_LENGTH = 14  # characters
_MAX_WORD_CHANGE_LENGTH = 4  # a longer change is worded as a rewrite


class Explanation(NamedTuple):
    kind: str
    reason: str
    grammar_point: str = ""

    @property
    def text(self) -> str:
        return f"{self.reason} [{self.grammar_point}]" if self.grammar_point else self.reason


class RuleMatch(NamedTuple):
    kind: str
    rule: Rule
    groups: dict[str, str]  # the rule's named groups, in the writer's script


@cache
def _load_weights() -> dict[str, dict[str, int]]:
    weights: dict[str, dict[str, int]] = json.loads(WEIGHTS_PATH.read_bytes())["weights"]
    return weights


def _rank_kinds(features: set[str]) -> list[str]:
    if "only-marks" in features:
        return ["punctuation"]
    if "variant-form" in features:
        return ["shape-typo"]
    weights = _load_weights()
    scores = dict.fromkeys(weights["always"], 0)
    for row in filter(None, map(weights.get, features)):
        for kind, weight in row.items():
            scores[kind] += weight
    return sorted(scores, key=lambda kind: (-scores[kind], kind))[:_MAX_KIND_RANK]


def _classify_change(change: TextChange) -> tuple[RuleMatch, set[str]]:
    """Return the rule that gives `change` its kind, and the features of `change`."""
    simplified, features = change.simplified, set()
    if max(len(change.old), len(change.new)) <= _MAX_CHANGE_LENGTH:
        features = extract_features(simplified)
        views = [simplified] if simplified == simplified.core else [simplified, simplified.core]
        notations = [(view.notation, change.restore_script(view).notation) for view in views]
        for kind in (*_rank_kinds(features), *_GENERAL_KINDS):
            if match := find_rule(kind, features, notations):
                return RuleMatch(kind, *match), features
    if sorted(change.old) == sorted(change.new):
        return RuleMatch("word-order", Rule(""), {}), features | {"moved"}
    return RuleMatch("other", Rule(""), {}), features


def match_rule(change: TextChange) -> RuleMatch:
    """Return the kind of `change` and a rule with wording: that kind's, or else a fallback."""
    match, features = _classify_change(change)
    if match.rule.en:
        return match
    rule, groups = get_rules("fallback")[-1], dict[str, str]()
    if features:
        words = change.simplified.words
        original = change.restore_script(words)
        features |= {*extract_word_features(words), f"kind:{match.kind}"}
        if match.kind.endswith("typo"):
            features.add("is-typo")
        swaps = [(words.swap_notation, original.swap_notation)] if words.blocks else []
        notations = [(words.notation, original.notation)]
        rule, groups = find_rule("fallback", features, notations, swaps) or (rule, groups)
    return RuleMatch(match.kind, rule._replace(point=match.rule.point or rule.point), groups)


def _abbreviate(text: str) -> str:
    text, half = re.sub(r"\s+", " ", text), _MAX_QUOTE_LENGTH // 2
    return text if len(text) <= _MAX_QUOTE_LENGTH else f"{text[:half]}…{text[-half:]}"


class _Wording(NamedTuple):
    """Formats phrases in one language and one script."""

    language: str
    is_traditional: bool

    def format(self, versions: Mapping[str, str], **values: object) -> str:
        template = versions[self.language]
        if self.is_traditional:
            template = to_traditional(template, "", "")
        return template.format(**values)

    def format_phrase(self, name: str, /, **values: object) -> str:
        return self.format(load_table("wording")["phrases"][name], **values)

    def format_words(self, original: str, simplified: str, kind: str, pinyin: str = "") -> str:
        """Quote `original` with `pinyin`, by default that of its `simplified` form."""
        pinyin = pinyin or load_table("wording")["readings"].get(kind, {}).get(simplified)
        if not pinyin and len(simplified) <= _MAX_PINYIN_LENGTH:
            pinyin = convert_to_pinyin(simplified)
        if not pinyin:
            return f"“{_abbreviate(original)}”"
        quote = self.format_phrase("quote", text=_abbreviate(original))
        return self.format_phrase("pinyin", quote=quote, pinyin=pinyin)


def _format_reason(
    change: TextChange, kind: str, rule_text: str, wording: _Wording, is_tentative: bool = False
) -> str:
    words = change.simplified.words
    if kind == "separable-verb" and words.blocks and words.new[0] in "了过着":  # quote its verb too
        verb = words.before[-1:]
        words = TextChange(words.before[:-1], verb + words.old, verb + words.new, words.after)
        action = "rewrite"
    elif not (words.old and words.new):
        action = "insert" if words.new else "delete"
    elif max(len(words.old), len(words.new)) > _MAX_WORD_CHANGE_LENGTH or words.blocks:
        action = "rewrite"
    else:
        action = "replace"
    frame = load_table("wording")["frames"][action]["tentative" if is_tentative else "firm"]
    original = change.restore_script(words)
    readings = find_similar_readings(words.old, words.new) if kind == "sound-typo" else None
    old_pinyin, new_pinyin = readings or ("", "")
    old = wording.format_words(original.old, words.old, kind, old_pinyin)
    new = wording.format_words(original.new, words.new, kind, new_pinyin)
    return wording.format(frame, rule=rule_text, old=old, new=new)


def _explain_change(change: TextChange, language: str, is_tentative: bool) -> Explanation:
    kind, rule, groups = match_rule(change)
    wording = _Wording(language, change.is_traditional)
    words = change.simplified.words
    original, core = change.restore_script(words), change.restore_script(words.core)
    slots = {
        "old": original.old,
        "new": original.new,
        "old_character": core.old,
        "new_character": core.new,
        "previous": original.before[-len(get_last_word(words.before)) :],
        "next": original.after[: len(get_first_word(words.after))],
        **dict(zip(("first", "second"), original.blocks or ("", ""), strict=True)),
        **groups,
    }
    slots = {name: _abbreviate(text) for name, text in slots.items() if name in rule.en + rule.zh}
    notes = load_usage_notes()
    for name, word in (("old_usage", words.old), ("new_usage", words.new)):
        if name in rule.en:
            slots[name] = wording.format(notes.get(f"{word}/{kind}") or notes[word])
    rule_text = wording.format({"en": rule.en, "zh": rule.zh}, **slots)
    reason = _format_reason(change, kind, rule_text, wording, is_tentative)
    if rule.point is None:
        return Explanation(kind, reason)
    point = load_table("wording")["points"][str(rule.point)]
    citation = wording.format_phrase("point", level=point["level"], name=wording.format(point))
    return Explanation(kind, reason, citation)


def classify_fix(text: str, fix: Sequence[Edit]) -> str:
    """Return the kind of error that `fix`, all the edits of one fix of `text`, corrects."""
    if any(edit.replacement is None and edit.type is not W for edit in fix):
        return "other"
    if all(edit.replacement is None for edit in fix):
        return "word-order"
    change = build_text_change(text, [guess_word_order(text, edit) for edit in fix])
    return _classify_change(change)[0].kind


def _explain_fix(text: str, fix: Sequence[Edit], language: str, is_tentative: bool) -> Explanation:
    unanswered = next((edit for edit in fix if edit.replacement is None), None)
    if unanswered is None:
        return _explain_change(build_text_change(text, fix), language, is_tentative)
    change = build_text_change(text, [unanswered])
    quote = change.old
    if unanswered.type is M:
        quote = f"{get_last_word(change.before)}＿{get_first_word(change.after)}"
    wording = _Wording(language, change.is_traditional)
    reason = wording.format_phrase(unanswered.type, text=_abbreviate(quote))
    return Explanation(classify_fix(text, fix), reason)


def _assign_fixes(
    text: str, edits: Sequence[Edit], fix_ids: Sequence[int | None] | None
) -> list[tuple[Edit, ...]]:
    """Return, for each of `edits`, all the parts of its fix."""
    pairs = list(zip(edits, fix_ids or [None] * len(edits), strict=True))
    by_id: dict[int | None, list[Edit]] = defaultdict(list)
    for edit, fix_id in pairs:
        by_id[fix_id].append(edit)
    inferred = {edit: fix for fix in group_edits(text, by_id.pop(None, [])) for edit in fix}
    return [tuple(by_id.get(fix_id) or inferred.get(edit, [edit])) for edit, fix_id in pairs]


def explain(
    text: str,
    edits: Sequence[Edit],
    language: str = "en",
    fix_ids: Sequence[int | None] | None = None,
    tentative: Sequence[bool] = (),
) -> list[Explanation]:
    """Return one explanation for each edit. The parts of one fix share theirs.

    Args:
        text: The text that `edits` apply to.
        edits: All the edits of `text`.
        language: `en` or `zh`.
        fix_ids: For each edit, the id of its fix. Edits with none are grouped by their content.
        tentative: For each edit, whether to word it as a guess.
    """
    check_choice("language", language, LANGUAGES)
    for edit in edits:
        if not edit.is_within(text):
            span = f"{edit.start}-{edit.end}"
            raise InputError(f"edit {span} is outside a text of length {len(text)}")
    fixes = _assign_fixes(text, edits, fix_ids)
    keys = list(zip(fixes, tentative or [False] * len(edits), strict=True))
    explanations = {key: _explain_fix(text, key[0], language, key[1]) for key in set(keys)}
    return [explanations[key] for key in keys]


def explain_listed(old: str, new: str, language: str = "en") -> Explanation:
    """Explain the replacement of `old` by `new` that the user's word list asks for."""
    change = TextChange("", old, new, "")
    wording = _Wording(language, change.is_traditional)
    rule_text = wording.format_phrase("listed")
    return Explanation(WORD_LIST_KIND, _format_reason(change, WORD_LIST_KIND, rule_text, wording))


def classify_edits(
    text: str, edits: Sequence[Edit], fix_ids: Sequence[int | None] | None = None
) -> list[str]:
    """Return the kind of each of `edits`. The parameters are those of `explain`."""
    fixes = _assign_fixes(text, edits, fix_ids)
    kinds = {fix: classify_fix(text, fix) for fix in set(fixes)}
    return [kinds[fix] for fix in fixes]


def get_kind_names(language: str = "en") -> dict[str, str]:
    """Map each kind to its display name in `language`."""
    check_choice("language", language, LANGUAGES)
    return {kind: names[language] for kind, names in load_table("wording")["kinds"].items()}


def get_kind_name(kind: str, language: str = "en") -> str:
    return get_kind_names(language).get(kind, kind)
