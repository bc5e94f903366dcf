"""Finding the prose of a text: its paragraphs without markup, code or line wraps."""

import re
from collections.abc import Iterator, Sequence

from annotate.segment import HAN
from cged.text.structure import Bounds, Passage, Region, Structure

_INLINE_SYNTAX = re.compile(r"[*_`~\[<|\\]|&#?\w+;")
_BLOCK_SYNTAX = re.compile(r"(?m)^[ \t]*(?:[#>]|[-+=]+\s|[-=]+$|\d+[.)]\s)|^(?: {4}|\t|\$\$)")
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
# Structure that CommonMark does not know. A URL runs on into Chinese only where a part of its path
# or query begins with it.
_EXTENSION = re.compile(
    rf"(?P<url>(?:https?://|www\.)(?:[!#-'+-;=?-Z_a-z~]|(?<=[/=#_-])[{HAN}]+)++)"
    r"|(?P<code><code>[^<]*+</code>|\$(?![\s$])[^$\n]{1,200}+(?<!\s)\$(?![0-9]))"
    r"|(?P<marker>(?<=[-*+] )\[[ xX]\] |\[\^[^][\s]{1,80}+\]:?)"
    r"|(?P<wikilink>\[\[[^][\n]{1,200}+\]\])"
    # Paths, which may hold sentence punctuation if a separator follows, then tags and mentions.
    r"|(?P<name>(?:(?<![A-Za-z])[A-Za-z]:[\\/]|(?<![!-~])(?:[~.]{0,2}/[!-~]|\\\\))"
    r"(?:[^\s\\/]{0,100}+[\\/])*+[\w.-]*+|(?<![&A-Za-z0-9])[#@][\w/-]++)"
)


def _find_extension_regions(text: str) -> Iterator[Region]:
    for match in _EXTENSION.finditer(text):
        start, end = match.span()
        if match.lastgroup in ("url", "code"):
            yield Region(start, end, "placeholder")
        if match.lastgroup in ("url", "name"):  # a change to the next character could extend it
            yield Region(start, end + 1, "protected")
        elif match.lastgroup == "marker":
            yield Region(start, end, "close")
        elif match.lastgroup == "wikilink":
            yield from (Region(start, start + 2, "open"), Region(end - 2, end, "close"))
            yield Region(start, end, "protected")


def _iterate_plain_blocks(text: str) -> Iterator[list[Bounds]]:
    lines: list[Bounds] = []
    for line in _LINE.finditer(text):
        gap = text[lines[-1][1] : line.start()] if lines else ""
        if max(gap.count("\n"), gap.count("\r")) > 1:
            yield lines
            lines = []
        lines.append(line.span())
    if lines:
        yield lines


def find_passages(
    text: str,
    regions: Sequence[Region] = (),
    *,
    is_wrapped: bool = False,
    is_markdown: bool = False,
) -> tuple[Passage, ...]:
    """The prose of each paragraph, heading and table cell in `text`.

    `regions` is structure that the text's characters do not show, such as a Word file's links.
    `is_wrapped` joins every line that lacks a full stop to the next. `is_markdown` reads an
    indented block and an unclosed fence as code.
    """
    regions = [*regions, *_find_extension_regions(text)]
    has_syntax = _INLINE_SYNTAX.search(text) or _BLOCK_SYNTAX.search(text)
    if not (has_syntax or regions or "\n" in text or "\r" in text):
        return (Passage(text, range(len(text))),)
    from cged.text.markdown import Markdown  # slow to import, and a plain sentence needs neither
    from cged.text.wraps import join_wrapped_lines

    markdown = Markdown(text, is_markdown) if has_syntax else None

    def parse_structure(paragraphs: Sequence[Sequence[Bounds]]) -> Structure:
        all_regions = list(regions)
        for start, end in ((lines[0][0], lines[-1][1]) for lines in paragraphs):
            if markdown and _INLINE_SYNTAX.search(text, start, end):
                all_regions += markdown.find_regions(start, end)
        return Structure(text, all_regions)

    blocks = list(markdown.iterate_blocks() if markdown else _iterate_plain_blocks(text))
    # Each line is parsed alone first, so that a stray ` or * cannot pair with one far below it.
    structure = parse_structure(single_lines := [[line] for lines in blocks for line in lines])
    paragraphs = list(join_wrapped_lines(text, blocks, structure, is_wrapped))
    if paragraphs != single_lines:
        structure = parse_structure(paragraphs)
    return tuple(passage for lines in paragraphs for passage in structure.extract_passages(lines))
