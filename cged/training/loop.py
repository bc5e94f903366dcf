"""The one training loop, for every architecture."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import send_to_device
from torch import Tensor
from torch.optim import Optimizer
from torch.utils.data import DataLoader
from tqdm import tqdm

from cged.config.recipe import Recipe
from cged.cpu_cores import count_usable_cores
from cged.errors import InputError, log
from cged.formats.files import compute_file_digest
from cged.models.layers.encoder import cast_frozen_weights_to_bf16
from cged.models.layers.head import Batch
from cged.models.loading import load_network
from cged.models.multitask import HEAD_CLASSES
from cged.models.runtime.hardware import configure_torch_device, has_fast_bf16
from cged.models.store.directory import ModelDirectory
from cged.models.store.references import METADATA_FILE
from cged.training.checkpoint import (
    CHECKPOINT_FILE,
    OptimizerStates,
    Progress,
    load_checkpoint,
    save_checkpoint,
)
from cged.training.collator import REPLACEMENT_HEAD, Collator, StepDataset
from cged.training.dataset import CorpusStore, TrainingDataset
from cged.training.evaluation import Evaluation, Evaluator
from cged.training.initialization import create_model
from cged.training.objective import TrainingObjective
from cged.training.optimization import (
    WeightAverage,
    build_optimizers,
    compute_learning_rate,
    has_prefix,
)
from cged.training.serialization import finalize_directory, save_model

_LOG_DIRECTORY = "logs"
_MAX_GRADIENT_NORM = 1.0
_CALIBRATION_TEXT_COUNT = 200
_CLASS_COUNT_TOKENS = 200_000  # class weights are estimated from a sample of this size


def open_datasets(recipe: Recipe, store: CorpusStore, process_count: int) -> list[TrainingDataset]:
    requires_corrections = HEAD_CLASSES[recipe.architecture].requires_corrections
    batches_per_step = process_count * recipe.gradient_accumulation_steps
    return [
        TrainingDataset(recipe, index, store, batches_per_step, requires_corrections)
        for index in range(len(recipe.stages))
    ]


class Trainer:
    """One run of `recipe`. Corpora that have no packed copy are packed in `temporary_directory`."""

    def __init__(
        self, recipe: Recipe, temporary_directory: Path, device: str | None, threads: int | None
    ) -> None:
        self.recipe, self._threads = recipe, threads
        self._checkpoint_path = Path(recipe.output, CHECKPOINT_FILE)
        is_resuming = self._checkpoint_path.exists()
        if Path(recipe.output, METADATA_FILE).exists() and not is_resuming:
            raise InputError(f"{recipe.output} already holds a model: choose another output")
        device = configure_torch_device(device, threads)
        self.accelerator = accelerator = Accelerator(
            cpu=device == "cpu",
            mixed_precision="bf16" if has_fast_bf16(device) else "no",
            log_with="tensorboard",
            project_dir=recipe.output,
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
        self._is_compiled = recipe.compile and device == "cuda"
        store = CorpusStore(recipe, temporary_directory, threads)
        self.datasets = open_datasets(recipe, store, accelerator.num_processes)
        self._development_units = store.read_development_units()

        torch.manual_seed(recipe.seed)
        self.model = create_model(recipe, self._sample_texts())
        teachers = [ModelDirectory(reference) for reference in recipe.teachers]
        networks = [load_network(teacher).to(accelerator.device) for teacher in teachers]
        self.objective = TrainingObjective(recipe, self.model, networks).to(accelerator.device)
        self._prepare_models()
        weights = self.model.get_stored_weights()
        if matcher := self.objective.state_matcher:
            weights |= dict(matcher.named_parameters("state_matcher"))
        self._trainable = {name: weight for name, weight in weights.items() if weight.requires_grad}
        self._weights, self._average = weights, WeightAverage(weights, recipe.ema_decay)
        self._check_prefixes()

        self._inputs = self._describe_inputs(teachers)
        self.progress = Progress()
        self._optimizer_states: OptimizerStates = {}
        self._optimizers: list[Optimizer] = []
        accelerator.wait_for_everyone()  # before the main process writes its first checkpoint
        if is_resuming:
            self.progress, self._optimizer_states = load_checkpoint(
                self._checkpoint_path, self._inputs, self._get_checkpoint_weights()
            )
            log.info("resuming at stage %d, step %d", self.progress.stage + 1, self.progress.step)
        self._prepared_objective = accelerator.prepare_model(self.objective)

    def _sample_texts(self) -> list[str]:
        texts: list[str] = []
        for dataset in self.datasets[:1] if self.recipe.encoder.prune else ():
            for index in range(dataset.batch_count):
                texts += [example.input_text for example in dataset.read_examples(index)]
                if len(texts) >= _CALIBRATION_TEXT_COUNT:
                    break
        return texts[:: math.ceil(len(texts) / _CALIBRATION_TEXT_COUNT) or 1]

    def _prepare_models(self) -> None:
        for model in (self.model, *self.objective.teachers):
            if model.encoder is None:
                continue
            is_never_saved = model is not self.model or not model.stores_encoder
            if is_never_saved and self.accelerator.mixed_precision == "bf16":
                cast_frozen_weights_to_bf16(model.encoder)
            if self._is_compiled and model.supports_packing:
                # The layers share one compiled graph. The heads' shapes vary, so they stay eager.
                for layer in model.encoder.encoder.layer:
                    layer.forward = torch.compile(layer.forward)

    @contextmanager
    def _run_eagerly(self) -> Iterator[None]:
        """For passes outside a training step, whose shapes would each be compiled anew."""
        stance = torch.compiler.set_stance("force_eager") if self._is_compiled else nullcontext()
        with stance, self.accelerator.autocast():
            yield

    def _check_prefixes(self) -> None:
        names = [name for name, _ in self.model.named_parameters()]
        for prefix in (*self.recipe.frozen, *(g.prefix for g in self.recipe.parameter_groups)):
            if not any(has_prefix(name, prefix) for name in names):
                raise InputError(f"no parameter's name has the prefix {prefix!r}")

    def _describe_inputs(self, teachers: Sequence[ModelDirectory]) -> dict[str, Any]:
        """All that a resumed run must share with the interrupted one."""
        recipe = self.recipe
        inputs = recipe.model_dump(mode="json")
        inputs["the process count"] = self.accelerator.num_processes
        for stream in (stream for dataset in self.datasets for stream in dataset.streams):
            inputs[f"the data in {stream.source.path}"] = stream.corpus.source_digest
        for name in (recipe.development, *recipe.held_out):
            inputs[f"the data in {name}"] = compute_file_digest(Path(recipe.data_dir, name))
        for name, teacher in zip(recipe.teachers, teachers, strict=True):
            inputs[f"the weights of the teacher {name}"] = teacher.digest
        return inputs

    def _get_checkpoint_weights(self) -> dict[str, Tensor]:
        return self._weights | {f"average/{name}": w for name, w in self._average.means.items()}

    @property
    def _global_step(self) -> int:
        earlier_stages = self.datasets[: self.progress.stage]
        return sum(dataset.step_count for dataset in earlier_stages) + self.progress.step

    def _begin_stage(self, dataset: TrainingDataset) -> StepDataset:
        """Freeze what the stage does not train, and build its optimizers and its collator."""
        recipe, model, stage = self.recipe, self.model, dataset.stage
        frozen = recipe.frozen + ["encoder"] * stage.freeze_encoder
        for name, weight in self._trainable.items():
            weight.requires_grad_(not any(has_prefix(name, prefix) for prefix in frozen))
        trained = {name: weight for name, weight in self._trainable.items() if weight.requires_grad}
        if not trained:
            raise InputError(f"the stage {stage.name!r} has no parameter to train")
        self._optimizers = build_optimizers(recipe, trained)
        for index, optimizer in enumerate(self._optimizers):
            state = self._optimizer_states.pop(index, {})
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        self._trains_encoder = any(has_prefix(name, "encoder") for name in trained)
        module_names = {name.removeprefix("heads.").partition(".")[0] for name in trained}
        if self._trains_encoder:  # through frozen heads too
            module_names |= {*model.heads, REPLACEMENT_HEAD}
        if recipe.architecture == "transformer":
            model.heads[recipe.group].inference["fused"] = stage.fused
        models, accelerator = [model, *self.objective.teachers], self.accelerator
        collator = Collator(recipe, models, module_names, self._is_compiled)
        steps = StepDataset(dataset, collator, accelerator.process_index, accelerator.num_processes)
        shared_steps = StepDataset(dataset, collator, 0, 1)  # the same in every process
        if recipe.heads.class_weights:
            self._estimate_class_weights(shared_steps)
        if self.objective.state_matcher and not self._global_step:
            with self._run_eagerly():
                batches = send_to_device(shared_steps[0][0], accelerator.device)
                self.objective.fit_state_matcher(batches)
        return steps

    def _estimate_class_weights(self, steps: StepDataset) -> None:
        """Weigh each of C classes by N / (C * N_c), from its count N_c among N labels."""
        head, dataset = self.model.heads[self.recipe.group], steps.dataset
        key, class_count = head.balanced_target
        counts = torch.zeros(class_count)
        stride = math.ceil(dataset.token_count / _CLASS_COUNT_TOKENS)
        for step in range(0, dataset.step_count, stride):
            for batch, *_ in steps[step]:
                labels = batch.targets[self.recipe.group].get(key, batch.has_error).long()
                counts += labels[labels >= 0].bincount(minlength=class_count)
        head.class_weights.copy_(counts.sum() / (class_count * counts.clamp(min=1)))

    def _load_steps(self, steps: StepDataset) -> DataLoader[Any]:
        is_cuda, worker_count = self.accelerator.device.type == "cuda", self.recipe.workers
        if worker_count is None:
            core_count = count_usable_cores(self._threads) if is_cuda else 0
            local_count = min(self.accelerator.num_processes, torch.cuda.device_count()) or 1
            worker_count = max(core_count // local_count - 2, 0)
        remaining = range(self.progress.step, steps.dataset.step_count)
        worker_count = min(worker_count, len(remaining))
        return DataLoader(
            steps, batch_size=None, sampler=remaining, num_workers=worker_count, pin_memory=is_cuda
        )

    def run_step(self, micro_batches: list[list[Batch]], dataset: TrainingDataset) -> Tensor:
        """One optimizer step, with no host synchronization. Returns the loss, on the device."""
        accelerator, progress, stage = self.accelerator, self.progress, dataset.stage
        # Seeding each step makes a resumed run draw what an uninterrupted one would.
        torch.manual_seed(hash((self.recipe.seed, self._global_step, accelerator.process_index)))
        first, last = stage.hidden_state_weights
        state_weight = first + (last - first) * progress.step / dataset.step_count
        losses = []
        for index, batches in enumerate(micro_batches, 1):
            is_last = index == len(micro_batches)
            with nullcontext() if is_last else accelerator.no_sync(self._prepared_objective):
                batches = send_to_device(batches, accelerator.device, non_blocking=True)
                loss = self._prepared_objective(batches, state_weight)
                loss = loss / self.recipe.gradient_accumulation_steps
                accelerator.backward(loss)
            losses.append(loss.detach())
        accelerator.clip_grad_norm_(list(self._trainable.values()), _MAX_GRADIENT_NORM)
        learning_rate = compute_learning_rate(stage, progress.step, dataset.step_count)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * group["learning_rate_ratio"]
            optimizer.step()
            optimizer.zero_grad()
        progress.step += 1
        self._average.update_means(self._global_step)
        return torch.stack(losses).sum()

    def _enter_training_mode(self) -> None:
        self.objective.train()
        if self.model.encoder and not self._trains_encoder:
            self.model.encoder.eval()

    def load_stage(self, dataset: TrainingDataset) -> Iterator[list[list[Batch]]]:
        """Prepare the model for `dataset`'s stage, and iterate over its remaining steps."""
        steps = self._begin_stage(dataset)
        self._enter_training_mode()
        return iter(self._load_steps(steps))

    def _train_stage(self, dataset: TrainingDataset, bar: tqdm) -> None:
        recipe, progress, stage = self.recipe, self.progress, dataset.stage
        count = stage.evaluations
        evaluation_steps = {math.ceil(dataset.step_count * (n + 1) / count) for n in range(count)}
        if dataset is self.datasets[-1]:
            evaluation_steps.add(dataset.step_count)
        bar.set_description(stage.name, refresh=False)
        steps = self.load_stage(dataset)
        is_main = self.accelerator.is_main_process
        if is_main and not progress.step:
            self._save_checkpoint()
        saved_at, losses = time.monotonic(), []
        for micro_batches in steps:
            losses.append(self.run_step(micro_batches, dataset))
            bar.update(dataset.tokens_per_step)
            if len(losses) == recipe.logging_steps or progress.step == dataset.step_count:
                self._log_loss(torch.stack(losses).mean().item(), dataset, bar)
                losses.clear()
            is_due = time.monotonic() - saved_at >= recipe.checkpoint_seconds
            if recipe.checkpoint_steps:
                is_due = self._global_step % recipe.checkpoint_steps == 0
            if not is_main or not (is_due or progress.step in evaluation_steps):
                continue
            with self._average.apply_means():
                if progress.step in evaluation_steps:
                    self._evaluate_and_save(f"{stage.name}, step {progress.step}")
                elif recipe.save_strategy == "latest":
                    save_model(recipe, self.model, {})
            self._save_checkpoint()
            self._enter_training_mode()
            saved_at = time.monotonic()

    def _log_loss(self, loss: float, dataset: TrainingDataset, bar: tqdm) -> None:
        stage = dataset.stage
        if not math.isfinite(loss):
            raise InputError(f"the loss is {loss}: lower learning_rate={stage.learning_rate}")
        learning_rate = compute_learning_rate(stage, self.progress.step - 1, dataset.step_count)
        self.accelerator.log({"loss": loss, "learning_rate": learning_rate}, self._global_step)
        bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)

    def _save_checkpoint(self) -> None:
        path, weights = self._checkpoint_path, self._get_checkpoint_weights()
        save_checkpoint(path, self._inputs, weights, self._optimizers, self.progress)

    def _evaluate_head(self, name: str, label: str) -> Evaluation:
        with self._run_eagerly():
            evaluator = Evaluator(self.recipe, self.model, name, self._development_units)
            evaluation = evaluator.evaluate_head()
        scores = evaluation.scores.items()
        log.info("%s, %s: %s", name, label, ", ".join(f"{key} {x:.3f}" for key, x in scores))
        self.accelerator.log({f"{name}/{key}": float(x) for key, x in scores}, self._global_step)
        return evaluation

    def _evaluate_and_save(self, label: str) -> None:
        """The primary head's score decides for the auxiliary heads, which share its encoder."""
        primary, *auxiliary = self.model.heads
        evaluation, best_score = self._evaluate_head(primary, label), self.progress.best_score
        is_best = best_score is None or evaluation.criterion >= best_score
        if is_best or self.recipe.save_strategy == "latest":
            self.progress.best_score = evaluation.criterion
            evaluations = {name: self._evaluate_head(name, label) for name in auxiliary}
            save_model(self.recipe, self.model, evaluations | {primary: evaluation})

    def train(self) -> None:
        """Run the remaining stages, and write the model to `recipe.output`, without graphs."""
        recipe, progress, accelerator = self.recipe, self.progress, self.accelerator
        accelerator.init_trackers(_LOG_DIRECTORY)
        if accelerator.is_main_process and not recipe.stages:
            self._evaluate_and_save("the average")
            self._save_checkpoint()
        is_evaluated = recipe.start_from and any(stage.evaluations for stage in recipe.stages)
        if accelerator.is_main_process and is_evaluated and not self._global_step:
            self._evaluate_head(recipe.group, "at the start")
        token_counts = [each.tokens_per_step * each.step_count for each in self.datasets]
        with tqdm(
            total=sum(token_counts),
            initial=sum(token_counts[: progress.stage]),
            unit=" tokens",
            unit_scale=True,
            mininterval=5,
            smoothing=0.05,
            disable=not (accelerator.is_main_process and token_counts),
        ) as bar:
            for index, dataset in enumerate(self.datasets[progress.stage :], progress.stage):
                if index > progress.stage:
                    progress.stage, progress.step = index, 0
                bar.update(dataset.tokens_per_step * progress.step)
                self._train_stage(dataset, bar)
        accelerator.wait_for_everyone()
        accelerator.end_training()


def train(recipe: Recipe, *, device: str | None = "auto", threads: int | None = None) -> Path:
    """Train, or resume training, on `device` with `threads` cores. Returns the model directory."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        trainer = Trainer(recipe, Path(temporary_directory), device, threads)
        trainer.train()
    if trainer.accelerator.is_main_process:
        finalize_directory(recipe)
    return Path(recipe.output)
