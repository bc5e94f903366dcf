"""The training loss: every head's gold labels, and distillation from teachers on the device."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cged.config.recipe import Recipe
from cged.errors import InputError
from cged.models.layers.head import Batch
from cged.models.layers.losses import LossTerm, compute_term_loss
from cged.models.multitask import MultiTaskModel
from cged.training.collator import REPLACEMENT_HEAD, get_input_format, list_input_formats

# Scales the auxiliary heads' gradient into the encoder, so that they do not harm the primary head.
_AUXILIARY_GRADIENT_SCALE = 0.2
_STATE_LOSS_WEIGHTS = (0.2, 0.3, 0.5)  # at a third of the layers, at two thirds, and at the last
_RIDGE_STRENGTH = 0.1


def compute_loss_terms(
    model: MultiTaskModel, batch: Batch, states: Tensor, head_names: Sequence[str]
) -> dict[tuple[str, str], LossTerm]:
    """By head and output name, the terms of those `head_names` that `batch` has targets for."""
    terms: dict[tuple[str, str], LossTerm] = {}
    for name in head_names:
        if name in batch.targets:
            inputs = states
            if name != head_names[0] and states.requires_grad:
                inputs = states.detach().lerp(states, _AUXILIARY_GRADIENT_SCALE)
            outputs = model.heads[name].compute_loss_terms(inputs, batch, batch.targets[name])
            terms |= {(name, key): term for key, term in outputs.items()}
    if REPLACEMENT_HEAD in batch.targets and model.replacement_head:
        term = model.replacement_head.build_loss_term(
            states, batch, batch.targets[REPLACEMENT_HEAD]
        )
        terms[REPLACEMENT_HEAD, "characters"] = term
    return terms


class StateMatcher(nn.Module):
    """Linear maps from three student layers to a teacher's standardized hidden states.

    `teacher_layers` gives the teacher's layer for each of the student's.
    """

    def __init__(self, student_width: int, teacher_width: int, teacher_layers: Sequence[int]):
        super().__init__()
        count = len(teacher_layers)
        self._pairs = [(i, teacher_layers[i]) for i in (count // 3, 2 * count // 3, count - 1)]
        self.maps = nn.ModuleList(nn.Linear(student_width, teacher_width) for _ in self._pairs)
        shape = len(self._pairs), teacher_width
        self.means = nn.Parameter(torch.zeros(shape), requires_grad=False)
        self.scales = nn.Parameter(torch.ones(shape), requires_grad=False)

    @torch.no_grad()
    def fit_maps(self, states: list[Tensor], teacher_states: list[Tensor], batch: Batch) -> None:
        """Initialize the standardization, and the maps by ridge regression, from one batch."""
        for index, (layer, teacher_layer) in enumerate(self._pairs):
            inputs, targets = (
                each.flatten(0, 1)[batch.is_token].float()
                for each in (states[layer], teacher_states[teacher_layer])
            )
            self.means[index], self.scales[index] = targets.mean(0), 1 / (targets.std(0) + 1e-6)
            targets, mean = (targets - self.means[index]) * self.scales[index], inputs.mean(0)
            covariance = inputs.T.cov(correction=0)
            covariance.diagonal().add_(_RIDGE_STRENGTH * covariance.diagonal().mean())
            weight = torch.linalg.solve(covariance, (inputs - mean).T @ targets / len(inputs)).T
            self.maps[index].load_state_dict({"weight": weight, "bias": -weight @ mean})

    def forward(self, states: list[Tensor], teacher_states: list[Tensor], batch: Batch) -> Tensor:
        """The mean squared error of each token, summed over the tokens."""
        losses = []
        for index, (layer, teacher_layer) in enumerate(self._pairs):
            targets = (teacher_states[teacher_layer] - self.means[index]) * self.scales[index]
            errors = (self.maps[index](states[layer]).float() - targets).square().mean(-1)
            losses.append(_STATE_LOSS_WEIGHTS[index] * (errors.flatten() * batch.is_token).sum())
        return torch.stack(losses).sum()


class TrainingObjective(nn.Module):
    """Holds all that is trained. The teachers are not submodules, so they are never saved."""

    def __init__(self, recipe: Recipe, model: MultiTaskModel, teachers: Sequence[MultiTaskModel]):
        super().__init__()
        self.recipe, self.model, self.teachers = recipe, model, tuple(teachers)
        self._teacher_heads = [
            self._find_shared_heads(name, teacher)
            for name, teacher in zip(recipe.teachers, teachers, strict=True)
        ]
        formats = list_input_formats([model, *teachers])
        self._batch_indices = [formats.index(get_input_format(teacher)) for teacher in teachers]
        self._shares_answers = [
            teacher.vocabulary.answers == model.vocabulary.answers
            and teacher.use_lexicon_features == model.use_lexicon_features
            for teacher in teachers
        ]
        self.state_matcher = self._build_state_matcher() if recipe.uses_hidden_states else None

    def _find_shared_heads(self, teacher_name: str, teacher: MultiTaskModel) -> list[str]:
        names = [
            name
            for name, head in self.model.heads.items()
            if name in teacher.heads and type(teacher.heads[name]) is type(head)
        ]
        if not names or self.recipe.group == "syntax":
            raise InputError(f"teachers: {teacher_name} cannot teach a {self.recipe.architecture}")
        return names

    def _build_state_matcher(self) -> StateMatcher:
        if not (self.model.supports_packing and self.teachers[0].supports_packing):
            raise InputError("hidden_state_weights requires BERT or ELECTRA taggers")
        student, teacher = self.model.encoder.config, self.teachers[0].encoder.config
        count, teacher_count = student.num_hidden_layers, teacher.num_hidden_layers
        layers = [-(-(index + 1) * teacher_count // count) - 1 for index in range(count)]
        if (pruning := self.recipe.encoder.prune) and max(pruning.layers) < teacher_count:
            layers = pruning.layers
        return StateMatcher(student.hidden_size, teacher.hidden_size, layers)

    @torch.no_grad()
    def fit_state_matcher(self, batches: Sequence[Batch]) -> None:
        assert self.state_matcher is not None
        teacher_states = self.teachers[0].encode_batch(batches[self._batch_indices[0]], True)
        states = self.model.eval().encode_batch(batches[0], True)
        with torch.autocast(self.model.device.type, enabled=False):
            self.state_matcher.fit_maps(states, teacher_states, batches[0])

    def forward(self, batches: Sequence[Batch], state_weight: float = 0.0) -> Tensor:
        """The loss of one micro-batch from the collator, for each of `batch_tokens` tokens."""
        batch, all_layers = batches[0], bool(state_weight)
        teacher_terms, teacher_states = [], []
        with torch.no_grad():
            for index, teacher in enumerate(self.teachers):
                own_batch = batches[self._batch_indices[index]]
                states = teacher.encode_batch(own_batch, all_layers and not index)
                terms = compute_loss_terms(
                    teacher, own_batch, states[-1], self._teacher_heads[index]
                )
                if not self._shares_answers[index]:
                    terms = {key: term for key, term in terms.items() if key[1] != "characters"}
                teacher_terms.append(terms)
                teacher_states.append(states)
        states = self.model.encode_batch(batch, all_layers)
        terms = compute_loss_terms(self.model, batch, states[-1], list(self.model.heads))
        losses = [
            compute_term_loss(
                term,
                [each[key] for each in teacher_terms if key in each],
                self.recipe.distillation_weight,
            )
            for key, term in terms.items()
        ]
        if self.state_matcher and state_weight:
            losses.append(state_weight * self.state_matcher(states, teacher_states[0], batch))
        return torch.stack(losses).sum() / self.recipe.batch_tokens
