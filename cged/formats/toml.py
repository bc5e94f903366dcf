"""TOML files, with errors that name the file."""

import tomllib
from typing import Any

from cged.errors import InputError
from cged.formats.files import PathLike, read_lines


def read_toml(path: PathLike) -> dict[str, Any]:
    text = "\n".join(read_lines(path))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
