"""Running an encoder whose tokens are subwords, while the heads get one state a character."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from cged.text.vocabulary import Vocabulary

_COMMON_WORDS = "我们今天学习中国文化"
_CHARACTER_EMBEDDING_SCALE = 0.5  # relative to the norm of a state


def is_subword_tokenizer(tokenizer: Any) -> bool:
    return len(tokenizer.tokenize(_COMMON_WORDS)) < len(_COMMON_WORDS)


class SubwordEncoder:
    def __init__(self, tokenizer: Any, vocabulary: Vocabulary) -> None:
        self._tokenizer, self._padding = tokenizer, vocabulary.padding
        self._characters = {token: character for character, token in vocabulary.ids.items()}

    def split_subwords(self, ids: Sequence[int]) -> tuple[list[int], list[int]]:
        """From character `ids` to subword ids, and each character's index among those."""
        subword_ids: list[int] = []
        subword_indices: list[int] = []
        for is_text, group in groupby(ids, self._characters.__contains__):
            tokens = list(group)
            subwords = list(enumerate(tokens))  # each subword with its first character
            if is_text:
                text = "".join(self._characters[token] for token in tokens)
                output = self._tokenizer(
                    text, add_special_tokens=False, return_offsets_mapping=True
                )
                starts = [start for start, _ in output["offset_mapping"]]
                subwords = list(zip(starts, output["input_ids"], strict=True))
            for index in range(len(tokens)):
                started_count = sum(start <= index for start, _ in subwords)
                subword_indices.append(len(subword_ids) + started_count - 1)
            subword_ids += [token for _, token in subwords]
        return subword_ids, subword_indices

    def __call__(self, encoder: Any, ids: Tensor, mask: Tensor) -> Tensor:
        """States [texts, characters + 2, width]."""
        rows = (row[row_mask > 0].tolist() for row, row_mask in zip(ids, mask, strict=True))
        subword_ids, subword_indices = zip(*map(self.split_subwords, rows), strict=True)

        def pad_lists(lists: Sequence[list[int]], value: int) -> Tensor:
            return pad_sequence([ids.new_tensor(each) for each in lists], True, value)

        states = encoder(
            input_ids=pad_lists(subword_ids, self._padding),
            attention_mask=pad_lists([[1] * len(row) for row in subword_ids], 0),
        )[0].float()
        row_indices = torch.arange(len(ids), device=ids.device)[:, None]
        states = states[row_indices, pad_lists(subword_indices, 0)]
        # The characters of one subword share a state, so each adds its own embedding to differ.
        embeddings = functional.normalize(encoder.get_input_embeddings()(ids).float(), dim=-1)
        embeddings = functional.pad(embeddings, (0, states.shape[-1] - embeddings.shape[-1]))
        norms = states.detach().norm(dim=-1, keepdim=True)
        result: Tensor = states + _CHARACTER_EMBEDDING_SCALE * norms * embeddings
        return result
