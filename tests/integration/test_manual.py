"""The manual's `sh` and `python` blocks run, and print the `output` block that follows each.

With CGED_REFRESH_MANUAL=1, the `output` blocks are written afresh from what was printed.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.samples import EXAMPLES, ROOT

READMES = [ROOT / "README.md", ROOT / "README.zh.md"]
DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [*READMES, *DOCS, ROOT / "CHANGELOG.md"]

EXAMPLE = re.compile(
    r"^```(?P<language>sh|python)\n(?P<code>.*?)^```\n(?:\n```output\n(?P<shown>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
ELLIPSIS = "..."
# Eight-bit products round differently on different processors.
PROBABILITY = re.compile(
    r'(?:(?<=error )|(?<=fix )|(?<=有错 )|(?<=改对 ))\d+%|(?<="p_wrong": )[\d.]+'
)


def read_page(page):
    return page.read_text("utf-8")


def parametrize_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def truncate_output(printed, shown):
    """What was printed, cut where the manual cuts it."""
    lines, shown_lines = [line.rstrip() for line in printed.splitlines()], shown.splitlines()
    if shown_lines[-1:] == [ELLIPSIS] and len(lines) >= len(shown_lines):
        lines[len(shown_lines) - 1 :] = [ELLIPSIS]
    return "".join(line + "\n" for line in lines)


def mask_probabilities(output):
    return PROBABILITY.sub("P", output)


def format_example(example, output):
    block = "```{language}\n{code}```\n".format_map(example.groupdict())
    return f"{block}\n```output\n{output}```\n" if output else block


@pytest.fixture
def run_commands(cli, request, tmp_path, monkeypatch):
    """Runs an `sh` block in a directory that holds the examples, and returns what it printed."""
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)

    def train_at_tiny_size(recipe, *options):
        data, settings = map(request.getfixturevalue, ("tiny_data", "tiny_settings"))
        if not Path("data/prepared").exists():
            shutil.copytree(data, "data/prepared")
            cli("annotate", data / "dev.jsonl", "-o", "data/prepared/dev.jsonl", "--force")
        changes = [f"--set={change}" for change in settings("models/tiny")]
        cli("train", recipe.replace("cpu/", "tiny/"), *changes, *options)

    def run(block):
        printed, is_tiny = "", False
        for line in block.replace("\\\n", "").splitlines():
            program, command, *arguments = shlex.split(line, comments=True)
            assert program in ("cged", "./run")
            if command == "train":
                train_at_tiny_size(*arguments)
                is_tiny = True
                continue
            out = cli(command, *arguments).out
            if "-o" in arguments:
                output = Path(arguments[arguments.index("-o") + 1])
                assert any(output.iterdir()) if output.is_dir() else output.stat().st_size, line
            # A tiny model's output is not what a reader would get, so the manual does not show it.
            assert out or "-o" in arguments or command == "validate", line
            printed += "" if is_tiny else out
        return printed

    return run


@pytest.mark.slow
@parametrize_pages([page for page in PAGES if EXAMPLE.search(read_page(page))])
def test_examples_match_output(page, run_commands, capsys):
    names = {}

    def run_example(example):
        if example["language"] == "sh":
            printed = run_commands(example["code"])
        else:
            exec(example["code"], names)
            printed = capsys.readouterr().out
        return format_example(example, truncate_output(printed, example["shown"] or ""))

    actual = EXAMPLE.sub(run_example, read_page(page))
    if os.environ.get("CGED_REFRESH_MANUAL"):
        page.write_text(actual, "utf-8")
    assert mask_probabilities(read_page(page)) == mask_probabilities(actual)


def test_output_comparison():
    shown = "7-7 S  个 → 本  (error 91%, fix 85%)\n...\n"

    def is_match(printed):
        return mask_probabilities(truncate_output(printed, shown)) == mask_probabilities(shown)

    assert is_match("7-7 S  个 → 本  (error 90%, fix 9%)\nmore\n")
    assert not is_match("7-7 S  个 → 张  (error 91%, fix 85%)\nmore\n")
    assert not is_match("7-7 S  个 → 本  (error 91%, fix 85%)\n")
    assert not is_match("")


def find_links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_page(page))


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_page(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@parametrize_pages(PAGES)
def test_links_resolve(page):
    for file, anchor in find_links(page):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in find_anchors(target), f"{file}#{anchor}"


@parametrize_pages([*READMES, *DOCS])
def test_named_paths_exist(page):
    directories = "annotate|benchmarks|cged|ensemble|examples|scripts|tests|train_scripts"
    named = re.findall(rf"(?<![\w/.-])(?:{directories})/[\w/.-]*[\w/]", read_page(page))
    assert [path for path in named if not (ROOT / path).exists()] == []


@parametrize_pages(READMES)
def test_readme_lists_pages(page):
    assert set(DOCS) <= {ROOT / file for file, _ in find_links(page)}


def test_readmes_have_equal_figures():
    english, chinese = (re.findall(r"\| (\d[\d.]*%?) (?=\|)", read_page(page)) for page in READMES)
    assert english
    assert english == chinese
