"""The user's choices for a diagnosis, and their form as keyword arguments."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Unpack

from cged.errors import InputError, check_choice
from cged.explanations import KINDS
from cged.formats.files import PathLike
from cged.voting.word_lists import Replacements, read_replacements, read_words

_FILE_NAME = re.compile(r".*(\.[A-Za-z]{2,4}|[/\\][\w.-]+)")


@dataclasses.dataclass(frozen=True)
class DecisionOptions:
    """The user's choices, which apply to any vote."""

    by_character: bool = False
    punctuation: bool = True
    min_confidence: float = 0.0
    suggestions: bool = False
    disable: frozenset[str] = frozenset()  # kinds of error
    never_flag: tuple[str, ...] = ()
    replacements: Replacements = ()  # (wrong, right)

    def __post_init__(self) -> None:
        confidence = self.min_confidence
        if not (isinstance(confidence, int | float) and 0 <= confidence <= 1):
            raise InputError(f"min_confidence must be a number from 0 to 1, not {confidence!r}")
        if unknown := self.disable.difference(KINDS):
            raise InputError(f"cannot disable {min(unknown)!r}: expected one of {', '.join(KINDS)}")


class DecisionKeywords(TypedDict, total=False):
    """The keywords of `load` that `Diagnoser.diagnose` also takes, for one call."""

    spans: str
    punctuation: bool
    min_confidence: float
    suggestions: bool
    disable: str | Iterable[str]
    never_flag: PathLike | Iterable[str]
    replacements: PathLike | Mapping[str, str] | Iterable[tuple[str, str]]


def update_options(
    options: DecisionOptions, **keywords: Unpack[DecisionKeywords]
) -> DecisionOptions:
    """Return `options` changed by `keywords`. Lists of words and kinds add to those it has."""
    changes: dict[str, Any] = dict(keywords)
    if unknown := changes.keys() - DecisionKeywords.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if "spans" in changes:
        check_choice("spans", changes["spans"], ("word", "char"))
        changes["by_character"] = changes.pop("spans") == "char"
    words, pairs = changes.get("never_flag", ()), changes.get("replacements", ())
    if isinstance(words, os.PathLike) or (isinstance(words, str) and _is_file_name(words)):
        if not os.path.exists(words):
            raise InputError(f"never_flag: no file {words}; for one word, pass [{str(words)!r}]")
        words = read_words(words)
    if isinstance(pairs, str | os.PathLike):
        pairs = read_replacements(pairs)
    pairs = list(pairs.items() if isinstance(pairs, Mapping) else pairs)
    for pair in pairs:
        if not isinstance(pair, tuple | list) or list(map(type, pair)) != [str, str] or not pair[0]:
            raise InputError(f"replacements must be (wrong, right) strings, not {pair!r}")
    changes["disable"] = options.disable.union(list_strings("disable", changes.get("disable", ())))
    changes["never_flag"] = (*options.never_flag, *filter(None, list_strings("never_flag", words)))
    changes["replacements"] = tuple((dict(options.replacements) | dict(pairs)).items())
    return dataclasses.replace(options, **changes)


def _is_file_name(value: str) -> bool:
    return bool(_FILE_NAME.fullmatch(value)) or os.path.isfile(value)


def list_strings(name: str, values: str | Iterable[str]) -> list[str]:
    """Return `values` as a list. Iterating a table or a mapping would give its keys instead."""
    if isinstance(values, str):
        return [values]
    is_table = isinstance(values, Mapping) or hasattr(values, "columns")
    if is_table or isinstance(values, bytes) or not isinstance(values, Iterable):
        advice = ': pass one column or its values, as in table["text"]' if is_table else ""
        raise InputError(f"{name} must be strings, not {type(values).__name__}{advice}")
    strings = list(values)
    for index, value in enumerate(strings):
        if not isinstance(value, str):
            raise InputError(f"{name}[{index}] must be a string, not {value!r:.40}")
    return strings
