"""Vote settings as TOML, and as a table of a model directory's metadata."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from annotate.edits import ErrorType
from cged.errors import InputError
from cged.formats.files import PathLike
from cged.formats.jsonl import Record, check_version
from cged.formats.toml import read_toml
from cged.migrations import infer_settings_version, migrate_vote_settings
from ensemble.settings import (
    DEFAULT_CLASSIFIERS,
    FEATURE_NAMES,
    Classifier,
    RunWeights,
    SpanThresholds,
    VoteSettings,
)

SETTINGS_VERSION = 3


def _expand_shorthands(record: Record) -> Record:
    """Expand `threshold`, a run given as a number, and a classifier without coefficients."""
    fields: Record = {"thresholds": {}, **record}
    thresholds = dict.fromkeys(ErrorType, fields.pop("threshold", 0.5))
    for key, value in fields.items():
        if not isinstance(value, dict):
            continue
        if key == "thresholds":
            fields[key] = thresholds | value
        elif key == "runs":
            fields[key] = {n: w if isinstance(w, dict) else {"weight": w} for n, w in value.items()}
        elif key == "char":
            fields[key] = _expand_shorthands(value)
        elif key in DEFAULT_CLASSIFIERS:
            fields[key] = asdict(DEFAULT_CLASSIFIERS[key]) | value
    return fields


def _validate_settings(fields: Record) -> VoteSettings:
    from pydantic import TypeAdapter, ValidationError

    document = json.dumps(fields, default=str)  # strict validation takes dataclasses only as JSON
    try:
        settings = TypeAdapter(VoteSettings).validate_json(document, strict=True)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
        if problem["type"] == "unexpected_keyword_argument":
            raise ValueError(f"unknown key {key!r}: docs/voting.md lists the keys") from None
        raise ValueError(f"{key}: {problem['msg']}") from None
    for name, known in FEATURE_NAMES.items():
        if unknown := settings.get_classifier(name).coefficients.keys() - known:
            expected = ", ".join(known)
            raise ValueError(f"{name}.coefficients: unknown {min(unknown)!r}; expected {expected}")
    return settings


def _build_table[T](table_type: type[T], fields: Record) -> T:
    return table_type(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})


def parse_settings(record: Record, trusted: bool = False) -> VoteSettings:
    """Build settings from `record`, of any version. A ValueError names the first invalid key.

    `trusted` skips the validation of bundled settings, which would add 0.1 s to each start.
    """
    if not isinstance(record, dict):
        raise ValueError("the settings must be a table")
    check_version(record, SETTINGS_VERSION)
    fields = _expand_shorthands(migrate_vote_settings(record))
    fields.pop("version", None)
    if not trusted:
        return _validate_settings(fields)
    fields["runs"] = {name: RunWeights(**run) for name, run in fields.get("runs", {}).items()}
    tables = {"char": SpanThresholds} | dict.fromkeys(DEFAULT_CLASSIFIERS, Classifier)
    fields |= {key: _build_table(tables[key], fields[key]) for key in tables if key in fields}
    return _build_table(VoteSettings, fields)


def dump_settings(settings: VoteSettings) -> Record:
    """`settings` as plain data, without unset keys."""

    def convert(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(k): convert(item) for k, item in value.items() if item not in (None, {})}
        return list(value) if isinstance(value, tuple) else value

    return {"version": SETTINGS_VERSION, **convert(asdict(settings))}


def read_settings(path: PathLike) -> VoteSettings:
    record = infer_settings_version(read_toml(path), Path(path).parent)
    try:
        return parse_settings(record)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def format_settings(settings: VoteSettings) -> list[str]:
    """The lines of a TOML file for `settings`."""
    import tomli_w

    return tomli_w.dumps(dump_settings(settings)).removesuffix("\n").split("\n")
