"""The rules in grammar/. Files are read and patterns compiled on first use, for a quick start."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

Notations = Sequence[tuple[str, str]]


class Rule(NamedTuple):
    pattern: str
    features: Sequence[str] = ()  # all must hold
    en: str = ""
    zh: str = ""
    point: int | None = None
    is_generic: bool = False  # the wording states no specific rule


@cache
def load_table(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text("utf-8"))


@cache
def get_rules(section: str) -> list[Rule]:
    """Return the rules of `section`, which is a kind or `fallback`."""
    return [Rule(**fields) for fields in load_table(f"grammar/{section}")["rule"]]


def _expand_macros(pattern: str) -> str:
    macros = load_table("grammar/patterns")["patterns"]
    return re.sub(r"@([a-z]+)", lambda match: f"(?:{_expand_macros(macros[match[1]])})", pattern)


@cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile `pattern`, in which @name stands for an entry of [patterns]."""
    return re.compile(_expand_macros(pattern))


def find_rule(
    section: str, features: set[str], notations: Notations, swap_notations: Notations = ()
) -> tuple[Rule, dict[str, str]] | None:
    """Return the first matching rule of `section`, and the text of its named groups.

    Each of `notations` is a simplified notation to match, and the same in the writer's script.
    A pattern with ⇄ is matched against `swap_notations` instead.
    """
    for rule in get_rules(section):
        if features.issuperset(rule.features):
            for simplified, original in swap_notations if "⇄" in rule.pattern else notations:
                if match := compile_pattern(rule.pattern).search(simplified):
                    return rule, {n: original[slice(*match.span(n))] for n in match.groupdict()}
    return None


def are_linked(pair_notation: str) -> bool:
    """Whether `«old→new»between«old→new»` matches a pattern of two edits that make one fix."""
    links = load_table("grammar/patterns")["links"]["patterns"]
    return any(compile_pattern(link).search(pair_notation) for link in links)
