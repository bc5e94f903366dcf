"""Typos: characters that sound or look like the right one, and keyboard errors."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from random import Random

from annotate.edits import S
from annotate.segment import is_han
from cged.synth.corruption import NAME_TAGS, Corruption, tag_tokens
from cged.text.lexicon import load_bundled_lexicon
from cged.text.units import TextUnit

_PRONOUNS = "他她它"  # nothing in a sentence says which is meant
_METHOD_WEIGHTS = {
    "seen": 28,
    "tone": 17,
    "syllable": 19,
    "similar": 14,
    "shape": 16,
    "keyboard": 6,
}
_CHARACTERS_PER_TYPO = 24
_ATTEMPT_COUNT = 5


@cache
def _find_confusables(character: str) -> dict[str, str]:
    lexicon = load_bundled_lexicon()
    homophones = dict(
        zip(("similar", "syllable", "tone"), lexicon.find_homophones(character), strict=True)
    )
    return homophones | {"shape": lexicon.shapes.get(character, "")}


def count_typos(units: Iterable[TextUnit]) -> dict[str, dict[str, int]]:
    """Right word → what learners wrote, where each wrong character is like the right one."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for unit in units:
        for edit in unit.edits or ():
            wrong, right = edit.get_source_text(unit.text), edit.replacement or ""
            if edit.type is S and len(wrong) == len(right) and wrong != right and is_han(wrong):
                changed = [(a, b) for a, b in zip(wrong, right, strict=True) if a != b]
                if all(
                    a in "".join(_find_confusables(b).values()) and a not in _PRONOUNS
                    for a, b in changed
                ):
                    counts[right][wrong] += 1
    return {right: dict(written) for right, written in sorted(counts.items())}


class TypoCorrupter:
    def __init__(self, seen: Mapping[str, Mapping[str, int]], vocabulary: Sequence[str]) -> None:
        self._seen = seen
        # Learners mistype towards characters that they know.
        self._familiarity: dict[str, float] = defaultdict(float)
        for rank, word in enumerate(vocabulary):
            for character in word:
                self._familiarity[character] += 1 / (rank + 200)

    def _make_keyboard_error(self, word: str, index: int, rng: Random) -> str:
        """A character doubled, dropped, or swapped with the next."""
        before, character, after = word[:index], word[index], word[index + 1 :]
        options = [before + character * 2 + after]
        if len(word) > 2:
            options.append(before + after)
        if after:
            options.append(before + after[0] + character + after[1:])
        return rng.choice(options)

    def _substitute_confusable(self, word: str, index: int, method: str, rng: Random) -> str:
        options = _find_confusables(word[index])[method].replace(word[index], "")
        if not options:
            return word
        weights = [self._familiarity.get(option, 1e-7) ** 0.7 for option in options]
        return word[:index] + rng.choices(options, weights)[0] + word[index + 1 :]

    def _sample_typo(self, text: str, rng: Random) -> Corruption | None:
        method = rng.choices(list(_METHOD_WEIGHTS), list(_METHOD_WEIGHTS.values()))[0]
        tokens = [t for t in tag_tokens(text) if is_han(t.word) and t.word[0] not in _PRONOUNS]
        if method == "seen":
            seen = [(t, *typo) for t in tokens for typo in self._seen.get(t.word, {}).items()]
            if not seen:
                return None
            token, wrong, _ = rng.choices(seen, [count**0.5 for *_, count in seen])[0]
            return Corruption(token.start, token.end, wrong)
        if not (tokens := [token for token in tokens if token.tag not in NAME_TAGS]):
            return None
        # A typo in a longer word is commoner, and less often makes another right sentence.
        start, end, word, _ = rng.choices(tokens, [len(t.word) ** 2 for t in tokens])[0]
        index = rng.randrange(len(word))
        if method == "keyboard" and len(word) == 1:  # 看看 is right
            return None
        wrong = (
            self._make_keyboard_error(word, index, rng)
            if method == "keyboard"
            else self._substitute_confusable(word, index, method, rng)
        )
        return Corruption(start, end, wrong) if wrong != word else None

    def __call__(self, text: str, rng: Random) -> list[Corruption]:
        count = max(1, int(len(text) / _CHARACTERS_PER_TYPO + rng.random()))
        attempts = (
            (self._sample_typo(text, rng) for _ in range(_ATTEMPT_COUNT)) for _ in range(count)
        )
        return [typo for each in attempts if (typo := next(filter(None, each), None))]
