"""Deeply nested JSON and TOML."""

import pytest

from cged import InputError
from cged.formats.inputs import read_units
from cged.formats.toml import read_toml
from cged.parallel_text.readers import read_system_output


@pytest.mark.parametrize("depth", [5000, 500_000])
@pytest.mark.parametrize(
    ("reader", "template"),
    [
        (read_toml, "a = %s"),
        (read_system_output, '{"id": "1", "edits": %s}'),
        (read_units, '[{"text": %s}]'),
    ],
)
def test_reader_refuses_deep_nesting(write, reader, template, depth):
    with pytest.raises(InputError, match=r"deep\.txt"):
        reader(write("deep.txt", template % ("[" * depth + "]" * depth)))


@pytest.mark.parametrize(
    "text",
    ["a = " + "{a = " * 5000 + "1" + "}" * 5000, "a." * 5000 + "a = 1", "[" + '"a".' * 5000 + "a]"],
    ids=["inline table", "dotted key", "header"],
)
def test_read_toml_refuses_deep_tables(write, text):
    with pytest.raises(InputError, match=r"deep\.toml"):
        read_toml(write("deep.toml", text))


def test_reader_ignores_brackets_in_strings(write):
    text = '\\"' + "[{." * 200
    assert read_toml(write("a.toml", f'a = "{text}" # {text}'))["a"] == text[1:]
    assert read_units(write("a.jsonl", f'{{"text": "{text}"}}'))[0].text == text[1:]
