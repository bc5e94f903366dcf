"""Reading a recipe: finding it by name, merging it with those it extends, and validating it."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cged.config.recipe import Recipe
from cged.errors import InputError
from cged.formats.files import PathLike
from cged.formats.toml import read_toml
from cged.migrations import migrate_recipe

RECIPE_DIRECTORY = Path(__file__).parents[1] / "recipes"
_PARTS = "parts"  # the directory of tables that recipes extend, which cannot be trained alone

type Table = dict[str, Any]


def list_recipe_names() -> list[str]:
    paths = (path for path in RECIPE_DIRECTORY.rglob("*.toml") if path.parent.name != _PARTS)
    return sorted(path.relative_to(RECIPE_DIRECTORY).with_suffix("").as_posix() for path in paths)


def _find_recipe(name: PathLike, directory: Path) -> Path:
    """The file `name` under `directory`, or else the bundled recipe of that name."""
    for path in (directory / name, RECIPE_DIRECTORY / f"{name}.toml"):
        if path.is_file():
            return path.resolve()
    names = ", ".join(list_recipe_names())
    raise InputError(f"{name} is neither a file nor one of the recipes {names}")


def _merge_values(old: Any, new: Any, key: str = "") -> Any:
    """Tables merge key by key, and a table with numeric keys changes those items of a list."""
    if not isinstance(new, dict) or old is None:
        return new
    if isinstance(old, list):
        items = {str(index): item for index, item in enumerate(old)}
        if missing := new.keys() - items.keys():
            raise InputError(f"the recipe has no {key}{min(missing)}")
        return list(_merge_values(items, new, key).values())
    if not isinstance(old, dict):
        raise InputError(f"{key.rstrip('.')} is not a table")
    if key == "encoder." and new.get("name", old.get("name")) != old.get("name"):
        old = {name: value for name, value in old.items() if name != "revision"}
    return old | {
        name: _merge_values(old.get(name), value, f"{key}{name}.") for name, value in new.items()
    }


def _read_with_parents(path: Path, children: Sequence[Path] = ()) -> Table:
    if path in children:
        raise InputError(f"{path.name} extends itself")
    own_table = migrate_recipe(read_toml(path))
    parents = own_table.pop("extends", [])
    table: Table = {}
    for parent in parents if isinstance(parents, list) else [parents]:
        parent_path = _find_recipe(str(parent), path.parent)
        table = _merge_values(table, _read_with_parents(parent_path, [*children, path]))
    merged: Table = _merge_values(table, own_table)
    return merged


def _parse_assignment(assignment: str) -> Any:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise InputError(f"--set {assignment}: expected key=value")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return value


def _describe_errors(error: ValidationError) -> str:
    messages = []
    for each in error.errors():
        is_unknown = each["type"] == "extra_forbidden"
        message = "there is no such key" if is_unknown else each["msg"]
        key = ".".join(map(str, each["loc"])) or "recipe"
        messages.append(f"{key}: {message.removeprefix('Value error, ')}")
    return "; ".join(messages)


def read_recipe(name: PathLike, overrides: Sequence[str | Table] = ()) -> Recipe:
    """Read the file or bundled recipe `name`.

    `overrides` are tables, or assignments such as `stages.0.epochs=3`.
    """
    table = _read_with_parents(_find_recipe(name, Path()))
    try:
        for override in overrides:
            changes = _parse_assignment(override) if isinstance(override, str) else override
            table = _merge_values(table, migrate_recipe(changes))
        return Recipe.model_validate(table)
    except ValidationError as error:
        raise InputError(f"{name}: {_describe_errors(error)}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
