"""What a decoder needs from a model, whichever runtime computes it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from cged.cpu_cores import count_usable_cores
from cged.text.vocabulary import SPECIAL_TOKEN_COUNT, Array, Vocabulary, batch_by_length

REPLACEMENT_METHOD = "predict_next_character"  # shared by the heads of a model, like `encode`
_MAX_WORKER_COUNT = 16  # more would only wait for the interpreter lock
_MIN_BATCH_TOKENS = 96  # a smaller batch is not worth a thread
_CACHED_BATCH_TOKENS = 1024  # with no encoder pass to make, fewer and larger calls are faster
_MAX_CACHED_TOKEN_COUNT = 48_000  # 150 MB of BERT-base's states; further texts are encoded again


def get_graph_name(head_name: str, method: str) -> str:
    """Return the name under which the graph of a head's `method` is stored."""
    return method if method == REPLACEMENT_METHOD else f"{head_name}.{method}"


class EncodedBatch(NamedTuple):
    """The encoder's output for a batch. Character p of a text, counted from 1, is token p."""

    ids: Array  # [texts, tokens]
    mask: Array  # [texts, tokens], 0 at padding
    states: Array  # [texts, tokens, width]


class StateCache(dict[str, Array]):
    """Each text's states [tokens, width], kept from the first head on an encoder for the others.

    The heads cannot take turns on one batch, since the vote's gate judges whole units between them.
    """

    token_count = 0

    def add_batch(self, texts: Sequence[str], batch: EncodedBatch) -> None:
        for text, states, mask in zip(texts, batch.states, batch.mask, strict=True):
            if self.token_count < _MAX_CACHED_TOKEN_COUNT:
                self[text] = states[mask > 0]
                self.token_count += len(self[text])

    def pad_states(self, texts: Sequence[str], mask: Array) -> Array:
        states = np.zeros((*mask.shape, self[texts[0]].shape[1]), np.float32)
        states[mask > 0] = np.concatenate([self[text] for text in texts])
        return states


class Engine(ABC):
    """Runs one head of a model, with the model's encoder and replacement head."""

    vocabulary: Vocabulary
    config: Mapping[str, Any]  # the head's, from the metadata
    batch_tokens: int
    threads: int | None = 1  # how many batches run at once; None is one for each core
    encoder_key: str | None = None  # engines with equal keys compute equal states
    state_cache: StateCache | None = None

    @abstractmethod
    def run(self, method: str, **inputs: Array) -> dict[str, Array]:
        """Call the graph method `method`, and return its named outputs."""

    @property
    def use_lexicon_features(self) -> bool:
        return bool(self.config.get("use_lexicon_features"))

    def encode(self, texts: Sequence[str]) -> EncodedBatch:
        ids, mask = self.vocabulary.encode(texts)
        if self.state_cache and all(text in self.state_cache for text in texts):
            return EncodedBatch(ids, mask, self.state_cache.pad_states(texts, mask))
        batch = EncodedBatch(ids, mask, self.run("encode", ids=ids, mask=mask)["states"])
        if self.state_cache is not None:
            self.state_cache.add_batch(texts, batch)
        return batch

    def map_batches[T](
        self, function: Callable[[list[str]], Sequence[T]], texts: Sequence[str]
    ) -> list[T]:
        """Apply `function` to batches of similar length; return its results in `texts` order."""
        distinct = list(dict.fromkeys(texts))
        lengths = list(map(len, distinct))
        worker_count = self.threads or min(count_usable_cores(), _MAX_WORKER_COUNT)
        max_tokens = max(self.batch_tokens, _CACHED_BATCH_TOKENS if self.state_cache else 0)
        if worker_count > 1:  # so that a short input also occupies every core
            token_count = sum(lengths) + SPECIAL_TOKEN_COUNT * len(lengths)
            max_tokens = min(max_tokens, max(token_count // worker_count, _MIN_BATCH_TOKENS))
        batches = [[distinct[i] for i in batch] for batch in batch_by_length(lengths, max_tokens)]
        if len(batches) < 2 or worker_count == 1:
            outputs = list(map(function, batches))
        else:
            with ThreadPoolExecutor(worker_count) as pool:
                outputs = list(pool.map(function, batches))
        results = {
            text: result
            for batch, output in zip(batches, outputs, strict=True)
            for text, result in zip(batch, output, strict=True)
        }
        return [results[text] for text in texts]
