"""Errors of fast typing that learner corpora rarely hold, and typos in short fragments."""

import re
from collections.abc import Callable
from random import Random

from annotate.segment import is_han
from cged.synth.corruption import Corruption, apply_corruptions, tag_tokens
from cged.text.units import TextUnit

_NOUNS_BY_PRONOUN = {
    "她": re.compile(
        "妈妈|母亲|姐姐|妹妹|奶奶|外婆|姥姥|阿姨|姑姑|女儿|妻子|太太|女朋友|女孩|姑娘"
    ),
    "他": re.compile("爸爸|父亲|哥哥|弟弟|爷爷|外公|叔叔|舅舅|儿子|丈夫|先生|男朋友|男孩|小伙子"),
}
_PRONOUN = re.compile("[他她](?!们)")
_MAX_SUBJECT_OFFSET = 6
# 的 in the object of a preposition or verb, before a last word that may be a verb used as a noun.
_VERBAL_NOUN = re.compile(
    r"(?:通过|经过|随着|由于|得到|受到|感谢|进行)[^\W的地]{2,8}(?P<particle>的)(?P<noun>\w\w)[，。后]"
)
_REPETITION_PROBABILITY, _LONE_WORD_PROBABILITY = 0.2, 0.5


def _swap_pronoun(text: str) -> Corruption | None:
    """The wrong gender for the first pronoun, where only the subject can be its referent."""
    if not (match := _PRONOUN.search(text)):
        return None
    other = "她" if match[0] == "他" else "他"
    subject = _NOUNS_BY_PRONOUN[match[0]].search(text, 0, match.start())
    if not subject or subject.start() > _MAX_SUBJECT_OFFSET or text[subject.end()] == "的":
        return None
    is_clear = "，" in text[: match.start()] and not _NOUNS_BY_PRONOUN[other].search(text)
    return Corruption(*match.span(), other) if is_clear else None


def _misspell_particle(text: str) -> Corruption | None:
    match = _VERBAL_NOUN.search(text)
    if match and tag_tokens(match["noun"])[0].tag in ("v", "vn", "ad"):
        return Corruption(*match.span("particle"), "地")
    return None


def add_typing_error(
    make_typos: Callable[[str, Random], list[Corruption]], unit: TextUnit, rng: Random
) -> TextUnit:
    """A wrong pronoun or 地 where one fits; else a repeated word, or a fragment of the text.

    Half of the fragments get a typo from `make_typos`, and the others stay correct.
    """
    if corruption := _swap_pronoun(unit.text) or _misspell_particle(unit.text):
        return apply_corruptions(unit, [corruption])
    tokens = [
        token for token in tag_tokens(unit.text) if len(token.word) > 1 and is_han(token.word)
    ]
    if not tokens:
        return unit
    token = rng.choice(tokens)
    if unit.edits or rng.random() < _REPETITION_PROBABILITY:
        return apply_corruptions(unit, [Corruption(token.end, token.end, token.word)])
    is_lone_word = rng.random() < _LONE_WORD_PROBABILITY
    text = token.word if is_lone_word else rng.choice(re.findall(r"\w+", unit.text))
    fragment = unit._replace(text=text, corrected=text)
    return apply_corruptions(fragment, make_typos(text, rng)) if rng.random() < 0.5 else fragment
