"""The base classes of the heads, and the tensors that they are trained on."""

from collections.abc import Mapping
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cged.models.layers.examples import Arrays, PackedExamples, TrainingExample
from cged.models.layers.losses import LossTerm
from cged.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from cged.models.layers.replacement_head import ReplacementHead

DEFAULT_HEAD_WIDTH = 384
SAMPLE_TEXTS = (
    "去年夏天我跟朋友一起去了北京旅行，虽然天气很热，但是我们玩得很高兴。",
    "吸烟不但对身体有害，而且影响别人的健康。我觉得政府应该采取措施吗？",
)

type Tensors = dict[str, Tensor]
type LossTerms = dict[str, LossTerm]
type HeadConfig = Mapping[str, Any]


class Batch(NamedTuple):
    """The collator's output: R rows of L tokens, T = R * L tokens in all, and E examples."""

    ids: Tensor  # [R, L]
    mask: Tensor  # [R, L]: 0 at padding, and elsewhere a number that the example's tokens share
    position_ids: Tensor  # [R, L]: 0 at each example's start token
    example_indices: Tensor  # [T]: E at padding
    is_character: Tensor  # [T]
    use_distillation: Tensor  # [T]
    offsets: Tensor  # [E]: the start tokens
    has_error: Tensor  # [E]
    targets: dict[str, Tensors]  # by head name

    @property
    def is_token(self) -> Tensor:
        return self.mask.flatten() > 0


class HeadContext(NamedTuple):
    """The parts of the model that a head may use."""

    state_width: int
    vocabulary: Vocabulary
    encoder: Any
    masked_lm: Any  # the base model's masked-LM head, or None
    replacement_head: ReplacementHead | None


class Head(nn.Module):
    """A module that reads the encoder's states.

    Its `graph_methods` take and return named tensors only, so that they run in PyTorch or,
    exported, in ONNX Runtime. Its class methods run in data loader processes.
    """

    graph_methods: tuple[str, ...] = ()
    # Outputs of graph methods that the decoder only indexes and passes back: they stay tensors.
    device_outputs: ClassVar[tuple[str, ...]] = ()
    supports_packing: ClassVar[bool] = True  # whether a row may hold several examples
    requires_corrections: ClassVar[bool] = False  # whether an edit without an answer is unusable
    trains_span_replacements: ClassVar[bool] = False  # whether it decodes with the shared loss
    # The entry of the targets that `class_weights` balances, and its class count.
    balanced_target: ClassVar[tuple[str, int]] = ("has_error", 2)

    def __init__(self, config: HeadConfig, context: HeadContext) -> None:
        super().__init__()
        self.config = config
        self.inference: dict[str, Any] = {}  # the default settings of its decoder
        self.class_weights = nn.Buffer(torch.ones(self.balanced_target[1]), persistent=False)

    @classmethod
    def requires_replacement_head(cls, config: HeadConfig) -> bool:
        return False

    @classmethod
    def augment_example(cls, example: TrainingExample, rng: Random) -> TrainingExample:
        """Change an example before it is packed. Only the primary head is asked."""
        return example

    @classmethod
    def build_targets(cls, packed: PackedExamples, config: HeadConfig, rng: Random) -> Arrays:
        """The arrays that `compute_loss_terms` receives as `targets`."""
        return {}

    def compute_loss_terms(self, states: Tensor, batch: Batch, targets: Tensors) -> LossTerms:
        """Each output with its labels, from `states` [R, L, width]. No host synchronization."""
        raise NotImplementedError

    def get_example_inputs(self, method: str, states: Tensor, mask: Tensor) -> Tensors:
        """Typical arguments of a graph method, from the `states` and `mask` of SAMPLE_TEXTS."""
        return {"states": states, "mask": mask}


def shift_left(values: Tensor) -> Tensor:
    """Each token's right neighbour in `values` [B, L, ...]. The last token repeats."""
    return torch.cat([values[:, 1:], values[:, -1:]], 1)


def mask_end_tokens(mask: Tensor) -> Tensor:
    """`mask` [B, L] with 0 at each example's end token, where no span can end."""
    return mask * (mask == functional.pad(mask[:, 1:], (0, 1)))


def select_tokens(values: Tensor, tokens: Tensor) -> Tensor:
    """From `values` [R, L, width] and flat indices `tokens` [N, K] to [N, K, width]."""
    selected = values.flatten(0, 1).index_select(0, tokens.flatten())
    return selected.view(*tokens.shape, values.shape[-1])


class UnitClassifier(Head):
    """Predicts whether a unit has any error. The taggers add token-level outputs to it."""

    graph_methods: tuple[str, ...] = ("predict_error_probability",)

    def __init__(self, config: HeadConfig, context: HeadContext) -> None:
        super().__init__(config, context)
        self.width: int = config.get("width", DEFAULT_HEAD_WIDTH)
        self.context = nn.Linear(2 * context.state_width, self.width)
        self.unit = nn.Linear(2 * self.width, 1)

    def compute_features(
        self, states: Tensor, mask: Tensor, batch: Batch | None = None
    ) -> tuple[Tensor, Tensor]:
        """From `states` [B, L, width] to features [B, L, self.width] and each unit's error logit.

        A row is one unit, unless `batch` gives the layout of packed examples.
        """
        # A missing word lies between two characters, so each token also reads its left neighbour.
        previous = torch.cat([states[:, :1], states[:, :-1]], 1)
        if batch:
            previous = torch.where(batch.position_ids[..., None] == 0, states, previous)
        features = functional.gelu(self.context(torch.cat([states, previous], -1)))
        if batch:
            flat = features.flatten(0, 1).float()
            indices = batch.example_indices[:, None].expand_as(flat)
            maxima = flat.new_full((len(batch.offsets) + 1, self.width), -1.0)
            maxima = maxima.scatter_reduce(0, indices, flat, "amax")[:-1]
            first = flat.index_select(0, batch.offsets)
        else:
            first, maxima = features[:, 0], features.masked_fill(mask[..., None] == 0, -1).amax(1)
        return features, self.unit(torch.cat([first, maxima], -1))[:, 0].float()

    def build_unit_term(self, logits: Tensor, batch: Batch, weights: Tensor | float) -> LossTerm:
        return LossTerm(logits, batch.has_error, batch.use_distillation[batch.offsets], weights)

    def compute_loss_terms(self, states: Tensor, batch: Batch, targets: Tensors) -> LossTerms:
        logits = self.compute_features(states, batch.mask, batch)[1]
        # The trainer divides by the token count, and this loss is a mean over units.
        weights = self.class_weights[batch.has_error] * (batch.ids.numel() / len(logits))
        return {"unit": self.build_unit_term(logits, batch, weights)}

    def predict_error_probability(self, states: Tensor, mask: Tensor) -> Tensors:
        return {"error_probability": self.compute_features(states, mask)[1].sigmoid()}
