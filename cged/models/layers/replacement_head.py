"""The heads that predict Chinese characters, initialized from the encoder's masked LM."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cged.models.layers.head import SAMPLE_TEXTS, Batch, Tensors, select_tokens
from cged.models.layers.lexicon_features import build_feature_table
from cged.models.layers.losses import LossTerm
from cged.models.layers.replacement_inputs import (
    MAX_COPY_LENGTH,
    ReplacementQuery,
    build_replacement_inputs,
    get_max_replacement_length,
)
from cged.text.vocabulary import Vocabulary

_SHORTCUT_GAIN = 4  # so that the few weights that add directly to a logit learn faster


class CharacterHead(nn.Module):
    """Scores the answer characters with the encoder's input embeddings, as its masked LM does."""

    def __init__(self, encoder: Any, masked_lm: Any, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.embeddings = encoder.get_input_embeddings()
        width = self.embeddings.embedding_dim
        token_ids = torch.tensor(vocabulary.get_answer_token_ids())
        self.token_ids = nn.Buffer(token_ids, persistent=False)
        self.dense = nn.Linear(encoder.config.hidden_size, width)
        self.norm = nn.LayerNorm(width)
        self.bias = nn.Parameter(torch.zeros(len(token_ids)))
        if masked_lm is not None:
            self.dense.load_state_dict(masked_lm.transform.dense.state_dict())
            self.norm.load_state_dict(masked_lm.transform.LayerNorm.state_dict())
            self.bias.data.copy_(masked_lm.bias[token_ids])

    def embed_answers(self, answer_indices: Tensor) -> Tensor:
        embeddings: Tensor = self.embeddings(self.token_ids[answer_indices])
        return embeddings

    def forward(self, states: Tensor) -> Tensor:
        states = self.norm(functional.gelu(self.dense(states)))
        return functional.linear(states, self.embeddings(self.token_ids), self.bias).float()


class ReplacementHead(nn.Module):
    """Predicts a span's replacement one character at a time, and may copy from the span.

    Lexicon features say which characters sound or look like the replaced one, and which would
    complete a word. The head predicts their weights from the context.
    """

    def __init__(
        self,
        encoder: Any,
        masked_lm: Any,
        vocabulary: Vocabulary,
        use_lexicon_features: bool,
        width: int,
    ) -> None:
        super().__init__()
        state_width = encoder.config.hidden_size
        self.vocabulary, self.use_lexicon_features = vocabulary, use_lexicon_features
        self.characters = characters = CharacterHead(encoder, masked_lm, vocabulary)
        self.span = nn.Linear(5 * state_width, width)
        self.previous = nn.Linear(characters.embeddings.embedding_dim, width)
        step_count = get_max_replacement_length(use_lexicon_features) + 1
        self.steps = nn.Embedding(step_count * (MAX_COPY_LENGTH + 1), width)
        self.change = nn.Linear(width, state_width)
        self.shortcuts = nn.Linear(width, MAX_COPY_LENGTH + 2)
        nn.init.zeros_(self.change.weight)  # so that it starts as the masked LM
        if use_lexicon_features:
            self.feature_table = nn.Buffer(torch.tensor(build_feature_table()), persistent=False)
            self.lexicon_weights = nn.Linear(width, self.feature_table.shape[1])
            nn.init.zeros_(self.lexicon_weights.weight)
            nn.init.constant_(self.lexicon_weights.bias, 0.2)

    def _compute_logits(
        self, states: Tensor, codes: Tensor, state_change: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Logits [N, answers] without lexicon features, and the hidden layer [N, width]."""
        if state_change is not None:
            states = torch.cat([states[:, :1] + state_change[:, None], states[:, 1:]], 1)
        previous = self.characters.embed_answers(codes[:, 1])
        previous = functional.layer_norm(previous, (self.previous.in_features,))
        hidden = self.span(states.flatten(1)) + self.previous(previous) + self.steps(codes[:, 0])
        hidden = functional.gelu(hidden)
        logits = self.characters(states[:, 0] + self.change(hidden))
        # The shortcuts stop, repeat the last character, or copy one from the span.
        columns = torch.cat([torch.zeros_like(codes[:, :1]), codes[:, 1:]], 1)
        shortcuts = _SHORTCUT_GAIN * self.shortcuts(hidden).float()
        return logits.scatter_add(1, columns, shortcuts), hidden

    def _score_features(self, hidden: Tensor) -> Tensor:
        """What each value of a lexicon feature adds to a logit: [N, values]."""
        scores = functional.linear(self.lexicon_weights(hidden), self.feature_table)
        return _SHORTCUT_GAIN * scores.float()

    def forward(
        self,
        states: Tensor,
        codes: Tensor,
        lexicon_features: Tensor | None = None,
        state_change: Tensor | None = None,
    ) -> Tensor:
        """Logits [N, answers] from `build_replacement_inputs`' arrays and `states` [N, 5, width].

        `state_change` [N, width] is added to the state of the current token.
        """
        logits, hidden = self._compute_logits(states, codes, state_change)
        if lexicon_features is None:
            return logits
        return logits + self._score_features(hidden).gather(1, lexicon_features.long())

    def build_loss_term(
        self, states: Tensor, batch: Batch, queries: Tensors, state_change: Tensor | None = None
    ) -> LossTerm:
        """The loss of `queries` from `encode_queries`, over the batch's `states` [R, L, width]."""
        tokens = queries["tokens"]
        span_states = select_tokens(states, tokens)
        logits, hidden = self._compute_logits(span_states, queries["codes"], state_change)
        if self.use_lexicon_features:
            indices, scores = queries["feature_indices"].long(), self._score_features(hidden)
            score_indices = indices // logits.shape[1] * scores.shape[1] + queries["features"]
            additions = scores.flatten().index_select(0, score_indices)
            logits = logits.flatten().index_add(0, indices, additions).view_as(logits)
        use_distillation = batch.use_distillation[tokens[:, 1]]
        return LossTerm(logits, queries["labels"], use_distillation, queries["weights"])

    def get_example_inputs(self, states: Tensor) -> Tensors:
        """Typical arguments of `forward`, from the `states` of SAMPLE_TEXTS."""
        starts = range(1, len(SAMPLE_TEXTS[0]))
        queries = [ReplacementQuery(0, start, start + 1, False) for start in starts]
        (_, tokens), arrays = build_replacement_inputs(
            self.vocabulary, SAMPLE_TEXTS, queries, self.use_lexicon_features
        )
        tensors = {name: torch.as_tensor(a, device=states.device) for name, a in arrays.items()}
        return {"states": states[0, torch.as_tensor(tokens)], **tensors}
