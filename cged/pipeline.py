"""The main job: the models propose edits, the vote selects, and each mark is explained."""

import dataclasses
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Unpack, get_args
from uuid import UUID, uuid4

from cged.errors import InputError, check_choice
from cged.explanations import LANGUAGES
from cged.formats.files import PathLike
from cged.models.model import Model, load_model, share_encoder_states
from cged.text.chunks import chunk_units
from cged.text.prose import predict_on_prose, project_to_prose
from cged.text.units import TextUnit, find_text_error
from cged.voting.diagnosis import Diagnosis
from cged.voting.explaining import add_explanations
from cged.voting.gate import find_suspect_units
from cged.voting.options import (
    DecisionKeywords,
    DecisionOptions,
    list_strings,
    update_options,
)
from cged.voting.presets import list_models, load_settings, replace_models
from cged.voting.selection import select_edits
from ensemble.runs import Prediction, Run, Use
from ensemble.settings import RunWeights, VoteSettings


@dataclasses.dataclass(frozen=True)
class _ModelSpec:
    """What another process needs to load the same models."""

    references: tuple[tuple[str, PathLike], ...]  # (run name, model)
    exact: bool
    device: str
    threads: int | None
    load_id: UUID  # differs for each `load`, since a directory may have been retrained

    def load_models(self) -> dict[str, Model]:
        load_one = partial(load_model, exact=self.exact, device=self.device, threads=self.threads)
        return {name: load_one(reference) for name, reference in self.references}


def load(
    ensemble: PathLike | None = None,
    *,
    fast: bool = False,
    model: PathLike | None = None,
    replace: Mapping[str, PathLike] | Sequence[str] = (),
    exact: bool = False,
    device: str = "auto",
    threads: int | None = None,
    language: str = "en",
    **keywords: Unpack[DecisionKeywords],
) -> Diagnoser:
    """Load the default models, the preset or settings file `ensemble`, `fast`, or one `model`.

    `replace` maps members of the vote to model directories. `exact` runs PyTorch in fp32, on
    `device` with `threads`. `language` and `keywords` are the defaults of each diagnosis.
    """
    if sum((fast, ensemble is not None, model is not None)) > 1:
        raise InputError("choose one of fast, ensemble and model")
    check_choice("language", language, LANGUAGES)
    options = update_options(DecisionOptions(), **keywords)
    if model is None:
        settings = load_settings(ensemble or ("fast" if fast else "default"))
        settings = replace_models(settings, replace)
        spec = _ModelSpec(tuple(list_models(settings).items()), exact, device, threads, uuid4())
        return Diagnoser(settings, spec.load_models(), options, language, spec)
    if replace:
        raise InputError("replace changes a member of an ensemble, so it cannot go with model")
    spec = _ModelSpec((("model", model),), exact, device, threads, uuid4())
    models = spec.load_models()
    settings = dataclasses.replace(models["model"].settings, runs={"model": RunWeights()})
    return Diagnoser(settings, models, options, language, spec)


class Diagnoser:
    """Loaded models and their vote. It is thread-safe, and can be sent to a process pool."""

    def __init__(
        self,
        settings: VoteSettings,
        models: Mapping[str, Model],
        options: DecisionOptions | None = None,
        language: str = "en",
        spec: _ModelSpec | None = None,
    ) -> None:
        self.settings, self.language = settings, language
        self.options = options or DecisionOptions()
        self._models, self._spec = models, spec
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Callable[..., Diagnoser], tuple[object, ...]]:
        return _restore_diagnoser, (self.settings, self.options, self.language, self._spec)

    def diagnose(
        self,
        texts: Iterable[str],
        *,
        use: Use = "marks",
        others: Iterable[Sequence[str]] = (),
        language: str | None = None,
        **keywords: Unpack[DecisionKeywords],
    ) -> list[Diagnosis]:
        """Return a diagnosis for each of `texts`, in order. A single string is one text.

        `use` is "marks", "fix" or "submission". Each of `others` holds an external system's reply
        to every text. `language` and `keywords` apply to this call only.
        """
        units = _build_units(texts)
        external_runs = [
            _build_external_run(f"others[{index}]", units, replies)
            for index, replies in enumerate(others)
        ]
        options = update_options(self.options, **keywords)
        predictions = self.predict(units, use, external_runs, language, options)
        return list(map(Diagnosis.from_prediction, predictions))

    def predict(
        self,
        units: Iterable[TextUnit],
        use: Use = "marks",
        others: Sequence[Run] = (),
        language: str | None = None,
        options: DecisionOptions | None = None,
    ) -> Iterator[Prediction]:
        """Yield a prediction for each of `units`, with offsets in the text as given.

        `use`, `others` and `language` are as in `diagnose`. `options` replace the diagnoser's.
        """
        language = language or self.language
        check_choice("use", use, get_args(Use))
        check_choice("language", language, LANGUAGES)
        by_sentence = use != "submission"
        for chunk in chunk_units(units):
            external_runs = [_project_run(run, chunk, by_sentence) for run in others]
            predict_chunk = partial(
                self._predict_chunk, use, external_runs, language, options or self.options
            )
            yield from predict_on_prose(predict_chunk, chunk, by_sentence)

    def _predict_chunk(
        self,
        use: Use,
        external_runs: Sequence[Run],
        language: str,
        options: DecisionOptions,
        units: Sequence[TextUnit],
    ) -> list[Prediction]:
        with self._lock:
            runs = self._run_models(units, use, bool(external_runs))
        document_ids = {unit.id: unit.document for unit in units if unit.document}
        predictions = select_edits(runs, self.settings, use, options, external_runs, document_ids)
        if use != "marks":
            return predictions
        return [add_explanations(prediction, language) for prediction in predictions]

    def _run_models(self, units: Sequence[TextUnit], use: Use, has_external: bool) -> list[Run]:
        """Run the gate's models on all `units`, and the rest on those that the vote may change."""
        models = share_encoder_states(self._models)
        empty = {unit.id: Prediction(unit.id, unit.text, 0.0) for unit in units}
        runs = [Run(name, dict(empty), model.group) for name, model in models.items()]
        run_weights = self.settings.get_run_weights(runs)
        for_fixes = self.settings.needs_fixes(use, has_external)

        def fill_run(run: Run, selected: Sequence[TextUnit]) -> None:
            run.predictions.update((p.id, p) for p in models[run.name].propose(selected))

        for run, weights in zip(runs, run_weights, strict=True):
            if weights.gate_weight:
                fill_run(run, units)
        if not has_external:
            suspect_ids = find_suspect_units(runs, run_weights, self.settings, for_fixes)
            units = [unit for unit in units if unit.id in suspect_ids]
        for run, weights in zip(runs, run_weights, strict=True):
            has_weight = weights.weight or (for_fixes and weights.weight_in_fixes)
            if units and has_weight and not weights.gate_weight:
                fill_run(run, units)
        return runs


# A pool unpickles its diagnoser for every task, so each worker keeps the loaded models.
_load_cached_models = lru_cache(maxsize=2)(_ModelSpec.load_models)


def _restore_diagnoser(
    settings: VoteSettings, options: DecisionOptions, language: str, spec: _ModelSpec
) -> Diagnoser:
    return Diagnoser(settings, _load_cached_models(spec), options, language, spec)


def _build_units(texts: Iterable[str]) -> list[TextUnit]:
    numbered = enumerate(list_strings("texts", texts), 1)
    units = [TextUnit(str(number), text) for number, text in numbered]
    for unit in units:
        if error := find_text_error(unit.text):
            raise InputError(f"text {unit.id}: {error}")
    return units


def _build_external_run(name: str, units: Sequence[TextUnit], replies: Sequence[str]) -> Run:
    from cged.voting.replies import parse_replies

    return parse_replies(name, units, [[(reply, 1.0)] for reply in list_strings(name, replies)])


def _project_run(run: Run, units: Sequence[TextUnit], by_sentence: bool) -> Run:
    """Map the edits of `run` into the prose of `units`, which has no markup or line wraps."""
    predictions = {
        part.id: part
        for unit in units
        if unit.id in run.predictions
        for part in project_to_prose(unit, run.predictions[unit.id], by_sentence)
    }
    return dataclasses.replace(run, predictions=predictions)
