"""Migrations from the stored formats of earlier releases. No other module knows their keys.

Every function takes a record of any released version and returns it in the current one. Files on
disk are never changed.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

type Record = dict[str, Any]

MODEL_FORMAT_VERSION = 3

# Model directories of versions 1 and 2 hold one head each, identified by (group, decoder).
_ARCHITECTURES = {
    ("position", "characters"): "position_tagger",
    ("correction", "characters"): "character_tagger",
    ("correction", "edits"): "edit_tagger",
    ("nmt", "characters"): "transformer",
    ("nmt", "edits"): "edit_decoder",
    ("acceptability", "characters"): "unit_classifier",
    ("syntax", "characters"): "syntax",
}
_ENCODER_DEFAULTS = {"revision": None, "lora_rank": 0, "first_tuned_layer": 0, "subwords": False}
_MODULE_NAMES = {
    "speller": "replacement_head",
    "hint_worth": "lexicon_weights",
    "typo_hints": "typo_features",
    "answer_judge": "cloze_classifier",
    "wrong": "output",
}
_TRANSFORMER_MODULE_NAMES = {
    "reading": "encoder_layers",
    "writing": "decoder_layers",
    "history": "self_attention",
    "source": "fused_block",
    "usual": "source_attention",
    "bert": "bert_attention",
    "hint_weights": "feature_weights",
}
GRAPH_METHOD_NAMES = {
    "locate": "predict_spans",
    "locate_with_hints": "predict_spans",
    "weigh_blanks": "score_cloze_spans",
    "spell": "predict_next_character",
    "spell_with_hints": "predict_next_character",
    "classify": "predict_error_probability",
    "tag": "predict_operations",
    "tag_edits": "predict_edit_tags",
    "survey": "encode_source",
    "point": "predict_edit_start",
    "write": "predict_edit_character",
    "continue_rewrite": "predict_next_symbol",
}
GRAPH_INPUT_NAMES = {"hints": "lexicon_features"}
PRIMARY_MODEL_SUBDIRECTORY = "tagger"
# Bundled with 0.2.0, and so named by stored vote settings and recipes.
RETIRED_TAGGER_NAMES = ("position2", "position3")
# Bundled since version 3 of the vote settings. In earlier ones they name the user's directories.
_NEW_MODEL_NAMES = ("small", "base", "large")
_RECIPE_KEYS = {
    "averaging": "ema_decay",
    "keep": "save_strategy",
    "teacher_share": "distillation_weight",
    "speller": "replacement_head",
    "lexicon": "use_lexicon_features",
    "hidden_words": "word_mask_probability",
    "answer_judge": "cloze_classifier",
    "warmup": "warmup_ratio",
    "final_rate_share": "final_learning_rate_ratio",
    "mend": "precorrection_probability",
    "taught": "use_distillation",
}


def _rename_recipe_keys(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_rename_recipe_keys, value))
    if isinstance(value, dict):
        return {_RECIPE_KEYS.get(key, key): _rename_recipe_keys(v) for key, v in value.items()}
    return value


def migrate_recipe(table: Mapping[str, Any]) -> dict[str, Any]:
    """Return a recipe, or part of one, with the current keys. Recipes have no version key."""
    recipe: dict[str, Any] = _rename_recipe_keys(dict(table))
    recipe.pop("eight_bits", None)
    riders = recipe.get("riders")
    if isinstance(riders, list) and all(isinstance(rider, dict) for rider in riders):
        recipe["auxiliary_heads"] = [rider.get("group") for rider in recipe.pop("riders")]
    encoder = recipe.get("encoder")
    if isinstance(encoder, dict) and (primary_model := encoder.pop("tuned_by", None)):
        recipe |= {"start_from": recipe.get("start_from") or primary_model, "frozen": ["encoder"]}
    return recipe


def _migrate_head_config(architecture: str, recipe: Record) -> Record:
    heads = recipe.get("heads", {})
    lexicon = {"use_lexicon_features": heads.get("lexicon", False)}
    match architecture:
        case "position_tagger":
            return lexicon | {
                "span_pointer": heads.get("span_pointer", False),
                "replacement_head": heads.get("speller", False),
                "cloze_classifier": heads.get("answer_judge", False),
            }
        case "transformer":
            is_fused = any(stage.get("fused") for stage in recipe["stages"])
            return {**recipe["transformer"], "fused": is_fused}
        case "syntax":
            return {"syntax_tasks": heads["syntax_tasks"]}
        case "unit_classifier":
            return {}
    return lexicon


def migrate_model_metadata(record: Record, primary_record: Record | None = None) -> Record:
    """Return the model.json of version 1 or 2 as that of a model with one head.

    Args:
        record: The stored metadata.
        primary_record: For an auxiliary head, the metadata of the model that holds its encoder.

    Raises:
        KeyError: A required key is missing.
    """
    record, recipe = dict(record), record["recipe"]
    group = recipe["group"]
    decoder = (
        recipe.get("decoder", "characters") if group in ("correction", "nmt") else "characters"
    )
    if (architecture := _ARCHITECTURES.get((group, decoder))) is None:
        raise ValueError(f"recipe: unknown group={group!r} or decoder={decoder!r}")
    owner = primary_record or record
    encoder = owner["recipe"]["encoder"]
    if architecture == "transformer" and owner is record:
        encoder = encoder | {"lora_rank": 0}  # it reads the base model unchanged
    head = {
        "architecture": architecture,
        "config": _migrate_head_config(architecture, recipe),
        "inference": {k: value for k, value in record.pop("inference").items() if k != "hinted"},
        "vote": record.pop("vote"),
        "development_scores": record.pop("development_scores"),
    }
    changes = {
        "version": MODEL_FORMAT_VERSION,
        "max_length": recipe["max_length"],
        "encoder": {
            "config": owner["encoder_config"],
            "name": encoder["name"],
            **{key: encoder.get(key, default) for key, default in _ENCODER_DEFAULTS.items()},
        },
        "heads": {group: head},
        "recipe": migrate_recipe(recipe),
    }
    removed_keys = ("encoder_config", "fused_weights", "carrier")
    return {key: value for key, value in record.items() if key not in removed_keys} | changes


def migrate_weight_name(name: str, head_name: str) -> str:
    """Return the current name of a tensor of version 1 or 2 that belongs to `head_name`."""
    if name.startswith("encoder."):
        return name
    renames = _TRANSFORMER_MODULE_NAMES if name.startswith("transformer.") else _MODULE_NAMES
    name = ".".join(renames.get(part, part) for part in name.split("."))
    return name if name.startswith("replacement_head.") else f"heads.{head_name}.{name}"


def _list_primary_model_candidates(directory: Path, record: Record) -> Iterator[Path]:
    original_path = Path(record["recipe"]["encoder"]["tuned_by"])
    yield directory / PRIMARY_MODEL_SUBDIRECTORY
    yield directory.parent / original_path.name
    yield directory / (record.get("carrier") or PRIMARY_MODEL_SUBDIRECTORY)
    yield original_path
    yield from sorted(path.parent for path in directory.parent.glob("*/weights.safetensors"))


def find_primary_model(
    directory: Path, record: Record, get_digest: Callable[[Path], str]
) -> Path | None:
    """Return the directory that holds the encoder of an auxiliary head of version 1 or 2.

    It is identified by `get_digest`, the SHA-256 of its weights. Any other model gives None.
    """
    if not (original_name := record["recipe"]["encoder"].get("tuned_by")):
        return None
    expected_digest = record["fused_weights"]
    for candidate in _list_primary_model_candidates(directory, record):
        weights_path = candidate / "weights.safetensors"
        if weights_path.is_file() and get_digest(weights_path) == expected_digest:
            return candidate
    raise ValueError(
        f"this head reads the encoder of {original_name}, which has other weights now or has "
        f"moved: copy that model, as it was, to {directory / PRIMARY_MODEL_SUBDIRECTORY}. "
        "The models that an earlier release bundled are in its cged/pretrained"
    )


# For each dropped feature of the vote: the features that take its coefficient, with factors.
_VOTE_FEATURES: dict[str, dict[str, float]] = {
    "length": {"long_sentence": 1.05, "bias": -0.45},
    "agreement": {"bias": 1},
    "against": {"bias": 0.2},
    "beside": {},
    "stronger_fix": {"elsewhere": 0.5},
    "vote_by_length": {},
    "own_chance": {"own_probability": 1},
    "own_suspicion": {"bias": 0.4},
    "one_guest": {"external_count": 0.75},
    "two_guests": {"external_count": 0.25},
    "guest_share": {"external_ratio": 1},
    "guest_and_own": {"own_probability": 0.5},
    "guests_against": {"bias": 0.2},
    "guests_touching": {"bias": 0.2},
    "guests_elsewhere": {"external_elsewhere": 1},
}


def infer_settings_version(record: Record, directory: Path) -> Record:
    """`record`, as version 2 if it has none and names a model in `directory` by a bundled name."""
    runs = record.get("runs")
    runs = runs.values() if isinstance(runs, dict) else ()
    models = [run.get("model") for run in runs if isinstance(run, dict)]
    is_old = any(n in models and (directory / n / "model.json").exists() for n in _NEW_MODEL_NAMES)
    return {"version": 2} | record if is_old else record


def migrate_vote_settings(record: Record) -> Record:
    """Vote settings of any version as version 3. Invalid values are left for the validation."""
    migrated = {"external" if key == "guests" else key: value for key, value in record.items()}
    for key, value in migrated.items():
        if key in ("answers", "nbest") and isinstance(value, float) and value.is_integer():
            migrated[key] = int(value)
        elif key == "char" and isinstance(value, dict):
            migrated[key] = migrate_vote_settings(value)
        elif key in ("fix", "external") and isinstance(value, dict):
            with suppress(AttributeError, KeyError, TypeError):
                migrated[key] = _migrate_classifier(key, value)
        elif key == "runs" and isinstance(value, dict) and record.get("version") in (1, 2):
            migrated[key] = {name: _migrate_run(run) for name, run in value.items()}
    return migrated


def _migrate_run(run: Any) -> Any:
    is_local = isinstance(run, dict) and run.get("model") in _NEW_MODEL_NAMES
    return run | {"model": f"./{run['model']}"} if is_local else run


def _migrate_classifier(name: str, table: Record) -> Record:
    """Fold the dropped features and thresholds of version 2 into the nearest coefficients."""
    table, coefficients = dict(table), Counter[str]()
    for old, value in table.get("coefficients", {}).items():
        coefficients.update({k: value * f for k, f in _VOTE_FEATURES.get(old, {old: 1}).items()})
    long = table.pop("long_threshold", table["threshold"])
    thresholds = (table["threshold"], long, table.pop("typo_threshold", long))
    plain, long, typo = (math.log(max(p, 1e-3) / max(1 - p, 1e-3)) for p in thresholds)
    if not coefficients and plain == long == typo:
        return table
    if not coefficients:
        from ensemble.settings import DEFAULT_CLASSIFIERS

        coefficients.update(DEFAULT_CLASSIFIERS[name].coefficients)
    if not plain == long == typo:
        coefficients.update({"long_sentence": plain - long, "long_typo": long - typo})
    return table | {"coefficients": dict(coefficients)}
