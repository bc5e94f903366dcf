"""The Transformer's alphabet."""

from collections.abc import Iterable, Sequence

import numpy as np

from cged.text.vocabulary import Array, Vocabulary

PADDING, START, END, OTHER = range(4)

# All else is one symbol. No edit may touch it, so Latin text and rare characters come through.
_PLACEHOLDER = "□"
_PUNCTUATION = "，。、；：？！“”‘’《》（）…—,.?!"


class Alphabet:
    def __init__(self, vocabulary: Vocabulary) -> None:
        characters = _PLACEHOLDER + _PUNCTUATION + vocabulary.answers[1:]
        self._characters = dict(enumerate(dict.fromkeys(characters), OTHER))
        self._symbols = {character: symbol for symbol, character in self._characters.items()}

    def __len__(self) -> int:
        return OTHER + len(self._characters)

    def encode(self, texts: Sequence[str]) -> Array:
        """[texts, longest + 2], with a START and an END, so in line with the encoder's tokens."""
        symbols = np.full((len(texts), max(map(len, texts)) + 2), PADDING, dtype=np.int64)
        for row, text in enumerate(texts):
            text_symbols = (self._symbols.get(character, OTHER) for character in text)
            symbols[row, : len(text) + 2] = [START, *text_symbols, END]
        return symbols

    def decode(self, symbols: Iterable[int]) -> str:
        return "".join(self._characters.get(symbol, "") for symbol in symbols)
