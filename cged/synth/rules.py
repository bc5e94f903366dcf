"""Errors of the everyday kinds, by the rules in rules.tsv, whose head explains their notation."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from annotate.segment import HAN
from cged.synth.corruption import Corruption, tag_tokens

# Rules match a text in which a letter for its part of speech follows each word: 我r很d好a。x
_WORD_START = "(?<![^a-z])"
_NOTATION = {
    "«": _WORD_START,
    "»": "(?<=[a-z])",
    "B": "(?:^|(?<=x))",
    "E": "(?=[，。！？；])",
    "C": f"(?:(?:[{HAN}][a-z]?)+?)",
    "V": f"(?:{_WORD_START}(?![是有要会能没])[{HAN}]{{1,2}}v)",
    "A": f"(?:{_WORD_START}[{HAN}]{{1,2}}a)",
    "N": f"(?:{_WORD_START}[{HAN}]+[ns])",
    "T": f"(?:{_WORD_START}[{HAN}]+t)",
    "P": "(?:[我你他她][a-z]?(?:们[a-z]?)?)",
    "Q": "(?:(?:[一二两三四五六七八九十几半][a-z]?)+)",
    "K": "(?:[个本件条张只位辆双杯把台部篇封首座家块支份间][a-z]?)",
}
_SYMBOL = re.compile(r"\[[^]]+\]|[^\x00-\x7f]|[A-Z]")
_LETTER = re.compile("[a-z]")
_TAG_LETTERS = {"zg": "d", "b": "a", "vn": "n", "nr": "l", "nrfg": "l", "nrt": "l"}
_MAX_MATCH_RATE = 0.004  # a rule that fits more of the sentences than this is used less often


class Rule(NamedTuple):
    kind: str
    source: str  # the pattern as it is written
    pattern: re.Pattern[str]
    wrong: list[str]  # templates, one of which is drawn


@cache
def load_bundled_rules() -> list[Rule]:
    def expand_notation(symbol: re.Match[str]) -> str:
        return _NOTATION.get(symbol[0]) or f"(?:{symbol[0]}[a-z]?)"

    lines = Path(__file__).with_name("rules.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines if line and not line.startswith("#"))
    return [
        Rule(kind, source, re.compile(_SYMBOL.sub(expand_notation, source)), wrong.split("|"))
        for kind, source, wrong in rows
    ]


def _insert_tags(text: str) -> str:
    if _LETTER.search(text):  # its letters would pass for tags
        return ""
    return "".join(t.word + _TAG_LETTERS.get(t.tag, t.tag[0]) for t in tag_tokens(text))


def compute_rule_weights(sentences: Iterable[str]) -> dict[str, float]:
    """The probability of using each rule where it fits, so that no few rules make most errors."""
    tagged = list(map(_insert_tags, sentences))
    weights = {}
    for rule in load_bundled_rules():
        match_rate = sum(bool(rule.pattern.search(text)) for text in tagged) / max(len(tagged), 1)
        weights[rule.source] = round(
            (_MAX_MATCH_RATE / max(match_rate, _MAX_MATCH_RATE)) ** 0.75, 3
        )
    return weights


class RuleCorrupter:
    """Makes at most one error a sentence, by the rules for punctuation or by all the others."""

    def __init__(self, weights: Mapping[str, float], punctuation: bool) -> None:
        self._rules = [r for r in load_bundled_rules() if (r.kind == "punctuation") == punctuation]
        self._weights = weights

    def __call__(self, text: str, rng: Random) -> list[Corruption]:
        tagged = _insert_tags(text)
        drawn = [rule for rule in self._rules if rng.random() < self._weights.get(rule.source, 1)]
        rng.shuffle(drawn)
        for rule in drawn:
            if matches := list(rule.pattern.finditer(tagged)):
                match = rng.choice(matches)
                start, end = (len(_LETTER.sub("", tagged[:offset])) for offset in match.span())
                return [
                    Corruption(start, end, _LETTER.sub("", match.expand(rng.choice(rule.wrong))))
                ]
        return []
