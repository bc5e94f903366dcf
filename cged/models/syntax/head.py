"""Syntax pre-training: masked LM, plus classifying pairs of words by their dependency."""

from collections.abc import Iterator, Sequence
from random import Random

import numpy as np
from torch import Tensor, nn

from cged.formats.conllu import RELATIONS
from cged.models.layers.examples import Arrays, PackedExamples, to_columns
from cged.models.layers.head import (
    Batch,
    Head,
    HeadConfig,
    HeadContext,
    LossTerms,
    Tensors,
    select_tokens,
)
from cged.models.layers.losses import LossTerm
from cged.models.layers.replacement_head import CharacterHead
from cged.text.units import Word
from cged.text.vocabulary import MASK_CHARACTER

_MASK_PROBABILITY = 0.15
_CLASSIFIER_WIDTH = 256
PARENT, CHILD, NEITHER = range(3)
_CLASS_COUNTS = {"dsp": 2, "dsp+": 3, "drp": len(RELATIONS)}


def sample_word_pairs(
    words: Sequence[Word], task: str, rng: Random
) -> Iterator[tuple[int, int, int]]:
    """(first word, second word, class). For DSP the class says what the first is to the second."""
    for index, word in enumerate(words):
        if word.head < 0:
            continue
        if task == "drp":
            yield word.head, index, RELATIONS.index(word.relation)
            continue
        yield from ((word.head, index, PARENT), (index, word.head, CHILD))
        other = rng.randrange(len(words))
        if task == "dsp+" and other not in (index, word.head) and words[other].head != index:
            yield index, other, NEITHER


def _build_classifier(state_width: int, class_count: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for input_width in (2 * state_width, _CLASSIFIER_WIDTH, _CLASSIFIER_WIDTH):
        layers += nn.Linear(input_width, _CLASSIFIER_WIDTH), nn.ReLU()
    return nn.Sequential(*layers, nn.Linear(_CLASSIFIER_WIDTH, class_count))


def _mask_characters(packed: PackedExamples, rng: Random) -> Arrays:
    """BERT's masking: of the chosen characters 80% are masked, and 10% replaced at random."""
    vocabulary, records = packed.vocabulary, []
    for offset, example in packed:
        for index, label in enumerate(vocabulary.get_answer_indices(example.text)):
            if label and rng.random() < _MASK_PROBABILITY:
                random_character = vocabulary.answers[rng.randrange(1, len(vocabulary.answers))]
                options = MASK_CHARACTER, random_character, example.text[index]
                token_id = vocabulary.get_token_id(rng.choices(options, (8, 1, 1))[0])
                records.append((offset + 1 + index, token_id, label))
    return to_columns(("substituted_tokens", "substituted_ids", "character_labels"), records)


class SyntaxHead(Head):
    def __init__(self, config: HeadConfig, context: HeadContext) -> None:
        super().__init__(config, context)
        self.characters = CharacterHead(context.encoder, context.masked_lm, context.vocabulary)
        self.tasks = nn.ModuleDict()
        for task in config["syntax_tasks"]:
            self.tasks[task] = _build_classifier(context.state_width, _CLASS_COUNTS[task])

    @classmethod
    def build_targets(cls, packed: PackedExamples, config: HeadConfig, rng: Random) -> Arrays:
        bounds: list[tuple[int, int]] = []
        pairs = {task: list[tuple[int, int, int]]() for task in config["syntax_tasks"]}
        for offset, example in packed:
            for task, task_pairs in pairs.items():
                sampled = sample_word_pairs(example.words, task, rng)
                task_pairs += [(a + len(bounds), b + len(bounds), c) for a, b, c in sampled]
            bounds += [(offset + word.start + 1, offset + word.end) for word in example.words]
        first, last = np.array(bounds).T
        # Repeating a word's last character does not change its maximum.
        tokens = np.minimum(first[:, None] + np.arange((last - first).max() + 1), last[:, None])
        targets = {task: np.array(each, np.int64).reshape(-1, 3) for task, each in pairs.items()}
        return targets | _mask_characters(packed, rng) | {"word_tokens": tokens}

    def compute_loss_terms(self, states: Tensor, batch: Batch, targets: Tensors) -> LossTerms:
        masked_states = select_tokens(states, targets["substituted_tokens"])
        outputs = {"characters": (self.characters(masked_states), targets["character_labels"])}
        words = select_tokens(states, targets["word_tokens"]).amax(1)
        for task, classifier in self.tasks.items():
            outputs[task] = classifier(words[targets[task][:, :2]].flatten(1)), targets[task][:, 2]
        # The trainer divides by the token count, and each of these losses is a mean.
        return {
            name: LossTerm(
                logits, labels, states.new_zeros(()), batch.ids.numel() / max(len(labels), 1)
            )
            for name, (logits, labels) in outputs.items()
        }
