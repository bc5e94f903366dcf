"""One head of a trained model, ready to predict."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from cged.cpu_cores import check_threads
from cged.errors import InputError
from cged.extras import require_training
from cged.formats.files import PathLike
from cged.models.architectures import Decoder
from cged.models.layers.engine import Engine, StateCache
from cged.models.layers.hub import DownloadError
from cged.models.runtime.hardware import choose_device, configure_torch_device
from cged.models.runtime.onnx_engine import OnnxEngine
from cged.models.store.directory import ModelDirectory
from cged.text.normalized import NormalizedText
from cged.text.units import TextUnit
from ensemble.runs import Prediction, Run
from ensemble.settings import VoteSettings
from ensemble.vote import vote


def load_engine(
    directory: ModelDirectory,
    exact: bool = False,
    *,
    device: str | None = "auto",
    threads: int | None = None,
) -> Engine:
    """Load the selected head of `directory`: in 8-bit ONNX Runtime on a CPU, else in PyTorch.

    Args:
        directory: The model.
        exact: Use PyTorch in float32 on any device.
        device: `auto`, `cpu` or `cuda`.
        threads: The number of cores to use; None is all that the process may use.
    """
    check_threads(threads)
    device = choose_device(device)
    try:
        if device == "cpu" and not exact and directory.supports_onnx:
            return OnnxEngine(directory, threads)
        require_training("exact prediction" if exact else f"the encoder of {directory.name}")
        from cged.models.runtime.torch_engine import load_torch_engine

        return load_torch_engine(directory, configure_torch_device(device, threads), exact)
    except DownloadError as error:
        problem = f"the model {directory.name} needs a download: {error}"
        raise DownloadError(f"{problem}. With no download, you can use --fast") from None


def propose_edits(
    decode: Decoder,
    engine: Engine,
    inference: Mapping[str, Any],
    max_length: int,
    units: Sequence[TextUnit],
) -> list[Prediction]:
    """Return each unit's candidate edits, decoded in segments of up to `max_length` characters."""
    texts = [NormalizedText(unit.text, max_length, engine.vocabulary.ids) for unit in units]
    segments = [segment for text in texts for segment in text.segments]
    predictions = iter(decode(engine, segments, inference))
    return [
        text.merge_predictions(unit.id, [next(predictions) for _ in text.segments])
        for unit, text in zip(units, texts, strict=True)
    ]


@dataclass
class Model:
    directory: ModelDirectory
    engine: Engine
    inference: dict[str, Any]
    group: str

    def propose(self, units: Sequence[TextUnit]) -> list[Prediction]:
        """Return each unit's candidate edits with their probabilities, none of them chosen."""
        decode = self.directory.architecture.decode
        assert decode is not None
        max_length = self.directory.metadata["max_length"]
        return propose_edits(decode, self.engine, self.inference, max_length, units)

    def to_run(self, predictions: Sequence[Prediction]) -> Run:
        predictions_by_id = {prediction.id: prediction for prediction in predictions}
        return Run(self.directory.name, predictions_by_id, self.group, self.directory.reference)

    @property
    def settings(self) -> VoteSettings:
        return replace(self.directory.settings, runs={})

    def predict(self, units: Sequence[TextUnit]) -> list[Prediction]:
        """Like `propose`, with the edits that pass the model's own thresholds chosen."""
        run, predictions = self.to_run(self.propose(units)), []
        for raw, voted in zip(run.predictions.values(), vote([run], self.settings), strict=True):
            answer_counts = {edit.span: len(edit.answers) for edit in voted.edits}
            chosen = tuple(
                proposal._replace(offered=answer_counts[proposal.edit.span])
                for proposal in raw.candidates
                if proposal.edit.span in answer_counts
            )
            others = tuple(p for p in raw.candidates if p.edit.span not in answer_counts)
            predictions.append(raw._replace(chosen=chosen, candidates=others))
        return predictions


class AcceptabilityModel(Model):
    """A position tagger that reports only each unit's error probability, and no edits."""

    def propose(self, units: Sequence[TextUnit]) -> list[Prediction]:
        return [Prediction(p.id, p.text, p.error_probability) for p in super().propose(units)]


def share_encoder_states(models: Mapping[str, Model]) -> dict[str, Model]:
    """Return `models` for one chunk of units: those with one encoder encode each text once."""
    head_counts = Counter(model.engine.encoder_key for model in models.values())
    caches = {key: StateCache() for key, count in head_counts.items() if key and count > 1}
    shared = {name: replace(model, engine=copy(model.engine)) for name, model in models.items()}
    for model in shared.values():
        model.engine.state_cache = caches.get(model.engine.encoder_key or "")
    return shared


def _override_inference(directory: ModelDirectory, changes: Mapping[str, float]) -> dict[str, Any]:
    from cged.models.store.schema import validate_inference

    inference = dict(directory.head["inference"])
    for key, value in changes.items():
        if key not in inference:
            known_keys = ", ".join(inference) or "none"
            raise InputError(f"{directory.name} has no setting {key}; it has: {known_keys}")
        inference[key] = int(value) if float(value).is_integer() else value
    try:
        validate_inference(directory.head["architecture"], inference)
    except ValueError as error:
        raise InputError(f"{directory.name}: {error}") from None
    return inference


def load_model(
    reference: PathLike,
    exact: bool = False,
    averaged_with: Sequence[PathLike] = (),
    changes: Mapping[str, float] | None = None,
    *,
    device: str | None = "auto",
    threads: int | None = None,
) -> Model:
    """Load one head of a model. `exact`, `device` and `threads` are as for `load_engine`.

    Args:
        reference: A bundled name, a directory or a repository, optionally with `:HEAD`.
        averaged_with: Further correction taggers, whose probabilities are averaged with its own.
        changes: Values that override its inference settings.
    """
    directory, others = ModelDirectory(reference), list(map(ModelDirectory, averaged_with))
    if directory.architecture.decoder_name is None:
        raise InputError(
            f"{reference} is a pre-trained encoder: name its `encoder` directory in a recipe"
        )
    inference = _override_inference(directory, changes) if changes else directory.head["inference"]
    designs = {
        (d.head["architecture"], d.head["config"].get("use_lexicon_features"))
        for d in (directory, *others)
    }
    if others and (directory.group != "correction" or len(designs) > 1):
        raise InputError("only correction taggers of one design can be averaged; let others vote")
    engines = [load_engine(d, exact, device=device, threads=threads) for d in (directory, *others)]
    if directory.reference == "acceptability":
        return AcceptabilityModel(directory, engines[0], inference, "acceptability")
    if others:
        from cged.models.correction.average import AveragedEngine

        return Model(directory, AveragedEngine(engines), inference, directory.group)
    return Model(directory, engines[0], inference, directory.group)
