"""The exception for bad input, the logger, and helpers for error messages."""

import logging
from collections.abc import Collection

from annotate.errors import InputError as InputError

log = logging.getLogger("cged")

# A terminal takes control characters as commands, so each is shown as a symbol: ESC as ␛.
_VISIBLE = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n"}
_VISIBLE |= dict.fromkeys(range(127, 160), 0xFFFD)


def make_line_error(source: object, line: int, message: str) -> InputError:
    """Return an error whose `message` names the file `source` and the `line`."""
    return InputError(f"{source}:{line}: {message}")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise an InputError unless `value`, the argument `name`, is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def abbreviate_list(names: list[str], max_count: int = 5) -> str:
    """Join the first `max_count` of `names`, and count the rest."""
    more = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + more


def escape_control_characters(text: str) -> str:
    """Return `text` with visible symbols in place of its control characters."""
    return text.replace("\r\n", "\n").translate(_VISIBLE)
