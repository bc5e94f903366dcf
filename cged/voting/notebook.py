"""A diagnosis as HTML for a notebook cell: no script and no style sheet."""

from collections.abc import Mapping
from html import escape
from itertools import groupby
from typing import Any

_MARK = '<mark style="background:#fdd;color:#000;text-decoration:underline wavy #c00">{}</mark>'
_SUGGESTION = '<span style="text-decoration:underline dotted">{}</span>'
_INSERTION_SYMBOL = "‸"


def render_diagnosis(diagnosis: Mapping[str, Any]) -> str:
    """Render `diagnosis`, a result of `Diagnosis.to_dict`: the marked text, then each reason."""
    # Slot 2i is the gap before character i, and slot 2i + 1 is that character.
    slots = [part for character in diagnosis["text"] for part in ("", character)] + [""]
    templates = ["{}"] * len(slots)
    for edit in sorted(diagnosis["edits"], key=lambda edit: not edit["suggestion"]):
        start, stop = 2 * edit["start"] - 1, 2 * edit["end"]
        if edit["type"] == "M":
            start, stop = start - 1, start
            slots[start] = _INSERTION_SYMBOL
        templates[start:stop] = [_SUGGESTION if edit["suggestion"] else _MARK] * (stop - start)
    text = "".join(
        template.format(escape("".join(part for _, part in group)))
        for template, group in groupby(zip(templates, slots, strict=True), lambda pair: pair[0])
    )
    reasons = {
        (edit["fix_id"], edit["explanation"] or edit["type"]): None for edit in diagnosis["edits"]
    }
    items = "".join(f"<li>{escape(reason)}</li>" for _, reason in reasons)
    if diagnosis["unchecked_reason"]:
        items += f"<li>Not checked: {escape(diagnosis['unchecked_reason'])}</li>"
    # The classes keep MathJax from typesetting text between dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f'<p lang="zh" style="white-space:pre-wrap;font-size:1.2em">{text}</p>'
        f"<ul>{items}</ul></div>"
    )
