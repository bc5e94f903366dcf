"""What every page shares: one HTML file that works offline, in English or Chinese."""

import base64
import hashlib
import tomllib
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jinja2

from cged.explanations import get_kind_names
from cged.text.checkability import UNCHECKED_REASONS, describe_unchecked_reason

_DIRECTORY = Path(__file__).parent


def _load_strings(template_path: Path, language: str) -> dict[str, Any]:
    """The shared strings in `language`, and those of the TOML file beside `template_path`."""
    unchecked = {key: describe_unchecked_reason(key, language) for key in UNCHECKED_REASONS}
    strings: dict[str, Any] = {"kinds": get_kind_names(language), "unchecked": unchecked}
    for path in (_DIRECTORY / "marks.toml", template_path.with_suffix(".toml")):
        strings |= tomllib.loads(path.read_text("utf-8"))[language]
    return strings


def _hash_script(script: str) -> str:
    """The source expression with which the Content-Security-Policy allows only `script`."""
    return "sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def render_page(template: str | Path, language: str, data: object, **values: Any) -> str:
    """Render `template`, a path or a file name in this directory, in `language`.

    The page's script gets `data` as DATA, and the template gets `values`.
    """
    path = _DIRECTORY / template
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([path.parent, _DIRECTORY]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["hash_script"] = _hash_script
    strings = _load_strings(path, language)
    return environment.get_template(path.name).render(
        language=language,
        strings=SimpleNamespace(**strings),  # on a dict, `strings.copy` would be the method
        script_strings=strings,
        data=data,
        **values,
    )
