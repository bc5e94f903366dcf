"""Loading a vote's settings: a bundled preset, or a user's file."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cged.bundled import PRETRAINED_DIRECTORY
from cged.config.vote_settings import parse_settings, read_settings
from cged.errors import InputError, log
from cged.formats.files import PathLike
from cged.models.store.references import is_bundled_name, resolve_settings_reference
from ensemble.settings import RunWeights, VoteSettings

PRESET_DIRECTORY = PRETRAINED_DIRECTORY / "votes"


def list_presets() -> list[str]:
    return sorted(path.stem for path in PRESET_DIRECTORY.glob("*.toml"))


def _set_models(settings: VoteSettings, models: Mapping[str, str]) -> VoteSettings:
    changed = {name: replace(settings.runs[name], model=model) for name, model in models.items()}
    return replace(settings, runs=settings.runs | changed)


def load_settings(name: PathLike) -> VoteSettings:
    """The preset called `name`, or the settings file at that path."""
    if isinstance(name, str) and name in list_presets():
        record = tomllib.loads((PRESET_DIRECTORY / f"{name}.toml").read_text("utf-8"))
        return parse_settings(record, trusted=True)
    if not Path(name).exists():
        presets = ", ".join(list_presets())
        raise InputError(f"{name} is neither a settings file nor one of {presets}")
    settings, directory = read_settings(name), Path(name).parent.resolve()
    # A model's path is relative to the settings file, so that the two can move together.
    paths = {
        run_name: str(directory / run.model)
        for run_name, run in settings.runs.items()
        if run.model and not is_bundled_name(run.model)
    }
    return _set_models(settings, paths)


def list_models(settings: VoteSettings, with_unused: bool = False) -> dict[str, str]:
    """The model of each run with a weight in `settings`, or of all `with_unused`, by name."""
    models = {}
    for name, run in settings.runs.items():
        if run.is_enabled or (with_unused and run.model):
            if run.model is None:
                raise InputError(f"the run {name} has no `model` in the settings: use `cged vote`")
            models[name] = resolve_settings_reference(run.model)
    if not models:
        raise InputError("the settings name no models: `cged tune` writes settings that do")
    return models


def make_models_relative(settings: VoteSettings, path: Path) -> VoteSettings:
    """Make the models under the directory of the settings file `path` relative to it."""
    directory = path.parent.resolve()
    paths = {
        name: f"./{Path(run.model).relative_to(directory).as_posix()}"
        for name, run in settings.runs.items()
        if run.model and Path(run.model).is_relative_to(directory)
    }
    return _set_models(settings, paths)


def _find_member(settings: VoteSettings, member: str) -> str:
    """The key of `settings.runs` that is `member`, or the only one of the group `member`."""
    if member in settings.runs:
        return member
    names = [name for name, run in settings.runs.items() if run.group == member]
    if len(names) != 1:
        expected = ", ".join(settings.runs)
        raise InputError(f"the vote has no member {member!r}: expected one of {expected}")
    return names[0]


def replace_models(
    settings: VoteSettings, replacements: Iterable[str] | Mapping[str, PathLike]
) -> VoteSettings:
    """Give members other models. `replacements` is a mapping, or strings `MEMBER=DIRECTORY`."""
    if not isinstance(replacements, Mapping):
        items = [replacements] if isinstance(replacements, str) else replacements
        replacements = dict(item.partition("=")[::2] for item in items)
    models = {}
    for member, model in replacements.items():
        if not model:
            raise InputError(f"expected MEMBER=DIRECTORY to replace a model, not {member!r}")
        # An absolute path cannot be mistaken for a bundled model of the same name.
        name = _find_member(settings, member)
        models[name] = str(Path(model).resolve() if Path(model).is_dir() else model)
        if not settings.runs[name].is_enabled:
            log.warning("%s has no weight in these settings until `cged tune` gives it one", name)
    return _set_models(settings, models)


def remove_runs(settings: VoteSettings, names: Iterable[str]) -> VoteSettings:
    """`settings` without the members `names`. The others' weights keep the previous totals."""
    if not (removed := {_find_member(settings, name) for name in names}):
        return settings
    kept = {name: run for name, run in settings.runs.items() if name not in removed}
    if not kept:
        raise InputError("no run is left to vote")

    def get_total(runs: Mapping[str, RunWeights]) -> float:
        return sum(r.weight * settings.groups.get(r.group or n, 1.0) for n, r in runs.items())

    # A weight that only the removed runs had is shared equally by the others.
    for field in ("weight", "gate_weight", "fix_weight"):
        attribute = "weight_in_fixes" if field == "fix_weight" else field
        if not any(getattr(run, attribute) for run in kept.values()):
            changes: dict[str, Any] = {field: 1.0}
            kept = {name: replace(run, **changes) for name, run in kept.items()}
    scale = get_total(settings.runs) / (get_total(kept) or 1.0)
    runs = {name: replace(run, weight=run.weight * scale) for name, run in kept.items()}
    kept_groups = {run.group or name for name, run in kept.items()}
    groups = {group: weight for group, weight in settings.groups.items() if group in kept_groups}
    return replace(settings, runs=runs, groups=groups)
