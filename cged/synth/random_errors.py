"""The scheme of Liang et al. (2020): errors at random positions, with their exact edits."""

from dataclasses import dataclass
from random import Random

import rjieba

from annotate.edits import Edit, ErrorType, M, R, S, W
from annotate.segment import is_han
from cged.synth.confusions import ConfusionSampler
from cged.synth.corruption import NAME_TAGS

# Running totals of the probabilities: substitute .5, delete .2, insert .2, transpose .1.
_SUBSTITUTE, _DELETE, _INSERT = 0.5, 0.7, 0.9
_MAX_SWAP_DISTANCE = 5

_Changed = dict[int, tuple[str, ErrorType | None]]
"""By word: its new text, and the error type. The later words of a transposition have no type."""


@dataclass
class RandomCorrupter:
    confusions: ConfusionSampler
    word_rate: float
    character_rate: float

    @staticmethod
    def _sample_indices(count: int, rate: float, rng: Random) -> list[int]:
        expected_count = rng.gauss(rate, rate / 2) * count
        return [
            int(rng.random() * count) for _ in range(min(count, int(expected_count + rng.random())))
        ]

    def _corrupt_word(
        self, tagged: list[tuple[str, str]], index: int, changed: _Changed, rng: Random
    ) -> None:
        (word, tag), draw = tagged[index], rng.random()
        if draw < _DELETE and tag in NAME_TAGS:
            return
        if draw < _SUBSTITUTE:
            if (wrong := self.confusions.sample_substitute(word, rng)) != word:
                changed[index] = wrong, S
        elif draw < _DELETE:
            if len(tagged) > 1 and index - 1 not in changed and index + 1 not in changed:
                changed[index] = "", M
        elif draw < _INSERT:
            changed[index] = self.confusions.sample_insertion(rng), R
        else:
            last = index + (1 if rng.random() < 0.5 else rng.randint(2, _MAX_SWAP_DISTANCE))
            block = [word for word, _ in tagged[index : last + 1]]
            span = range(index, index + len(block))
            swapped = "".join([block[-1], *block[1:-1], block[0]])
            if (
                len(block) > 1
                and is_han(swapped)
                and swapped != "".join(block)
                and changed.keys().isdisjoint(span)
            ):
                changed.update(dict.fromkeys(span, ("", None)))
                changed[index] = swapped, W

    def _corrupt_character(self, word: str, is_name: bool, rng: Random) -> str:
        index, draw = int(rng.random() * len(word)), rng.random()
        before, character, after = word[:index], word[index], word[index + 1 :]
        if draw < _DELETE and is_name:
            return word
        if draw < _SUBSTITUTE:
            return (
                before + self.confusions.sample_substitute(character, rng, same_length=True) + after
            )
        if draw < _DELETE:
            return before + after or word
        if draw < _INSERT:
            return (
                before + character + self.confusions.sample_insertion(rng)[0] + after
                if after
                else word
            )
        return before + after[:1] + character + after[1:]

    def corrupt_sentence(self, sentence: str, rng: Random) -> tuple[str, tuple[Edit, ...]]:
        """The erroneous sentence, and the edits that lead back to the clean one."""
        tagged = rjieba.tag(sentence, False)
        changed: _Changed = {}
        for index in self._sample_indices(len(tagged), self.word_rate, rng):
            if index not in changed and is_han(tagged[index][0]):
                self._corrupt_word(tagged, index, changed, rng)
        # Only words that are still whole, so that no edit lies on another.
        per_word = self.character_rate * len(sentence) / max(len(tagged), 1)
        for index in self._sample_indices(len(tagged), per_word, rng):
            word, tag = tagged[index]
            if index not in changed and is_han(word):
                wrong = self._corrupt_character(word, tag in NAME_TAGS, rng)
                if wrong != word:
                    changed[index] = wrong, S

        text, edits, done = "", [], 0
        clean = [word for word, _ in tagged]
        for index in sorted(changed):
            new, error_type = changed[index]
            text += "".join(clean[done:index])
            done = index + 1
            if error_type is None:
                continue
            text += clean[index] * (error_type is R)
            right = (
                "".join(clean[index : index + len(new)])[: len(new)]
                if error_type is W
                else clean[index]
            )
            answers = () if error_type is R else (right,)
            edits.append(Edit(len(text) + 1, len(text) + max(len(new), 1), error_type, answers))
            text += new
        return text + "".join(clean[done:]), tuple(edits)
