"""The structure of a Markdown text. markdown-it-py parses it; this module adds the offsets."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_inline import StateInline

from annotate.segment import HAN
from cged.text.structure import Bounds, Region

_FRONT_MATTER = (
    r"\A(?:---|\+\+\+)[ \t]*\n(?=(?:[ \t]*(?:#.*)?\n)*+[\w-]+(?::\s| *=))"
    r"(?:.*\n)+?(?:---|\+\+\+|\.\.\.)[ \t]*$"
)
HIDDEN_CONTENT = re.compile(rf"{_FRONT_MATTER}|<!--(?:(?!<!--)[\s\S])*?-->", re.MULTILINE)
# Front matter, display formulas and raw HTML that is not prose. They may hold blank lines.
_NON_PROSE_BLOCK = re.compile(
    rf"{_FRONT_MATTER}|(?s:^\$\$.*?\$\$"
    r"|^[ \t]*(?:<!--.*?(?:-->|\Z)|<(?P<tag>script|style|pre)\b.*?(?:</(?P=tag)>|\Z)))",
    re.MULTILINE,
)
_CHINESE_INDENT = re.compile(rf"^[ \t]+(?=[{HAN}“‘「『《（\u3000])", re.MULTILINE)
_FENCE = re.compile(r"^[ \t>]*(```+[^`\n]*|~~~+[ -~]*)$", re.MULTILINE)
_ADDRESS = re.compile(r"[ -~]*|.*[/.#:][!-~].*|[/#].*")
_BREAKING_TAG = re.compile(r"</?(?:p|br|div|li|t[dhr]|h[1-6]|title)\b", re.IGNORECASE)


def _record_regions(name: str, rule: RuleFuncInlineType) -> RuleFuncInlineType:
    """Wrap an inline `rule` to add its regions to the state, since tokens have no offsets."""

    def run_rule(state: StateInline, silent: bool) -> bool:
        start, token_count = state.pos, len(state.tokens)
        matched = rule(state, silent)
        if silent or not matched:
            return matched
        regions, end = state.env["regions"], state.pos
        if name in ("emphasis", "strikethrough"):
            _record_delimiters(state, start)
        elif name == "link":
            label_end = state.md.helpers.parseLinkLabel(state, start, True)
            regions += [Region(start, start + 1, "open"), Region(label_end, end, "close")]
            if state.src[label_end:end] in ("]", "][]"):  # the label is the definition's key
                regions.append(Region(start, end, "protected"))
        elif name == "escape":
            if not state.src[start + 1 : end].isalnum():
                regions.append(Region(start, start + 1, "open"))
        elif _BREAKING_TAG.match(state.src, start):
            regions.append(Region(start, end, "break"))
        elif name in ("html_inline", "image"):
            regions.append(Region(start, end, "close" if state.src[start + 1] == "/" else "open"))
        elif len(state.tokens) > token_count:  # a lone backtick gives no token
            regions.append(Region(start, end, "placeholder"))
        return True

    return run_rule


def _record_delimiters(state: StateInline, start: int) -> None:
    """Store the bounds of each `*`, `_` or `~~`, and let stars open and close beside punctuation.

    CommonMark's rule assumes spaces between words, so it would miss `**注意：**请`.
    """
    before, after = state.src[start - 1 : start], state.src[state.pos : state.pos + 1]
    end = state.pos
    for delimiter in reversed(state.delimiters):
        token = state.tokens[delimiter.token]
        if token.meta:
            break
        token.meta = {"bounds": (end - len(token.content), end)}
        end -= len(token.content)
        if token.content != "_":
            delimiter.open, delimiter.close = bool(after.strip()), bool(before.strip())


@cache
def _create_parser(is_inline: bool) -> MarkdownIt:
    class Parser(MarkdownIt):
        def normalizeLink(self, url: str) -> str:
            return url

        def validateLink(self, url: str) -> bool:
            """`[小王]: 你好。` is a line of dialogue, not a link definition."""
            return is_inline or _ADDRESS.fullmatch(url) is not None

    parser = Parser("commonmark", {"maxNesting": 20}).enable(["table", "strikethrough"])
    parser.disable(["html_block", "inline", "fragments_join"])
    ruler = parser.inline.ruler
    for name, rule in zip(ruler.get_active_rules(), list(ruler.getRules("")), strict=True):
        if name not in ("text", "newline", "linkify"):
            ruler.at(name, _record_regions(name, rule))
    return parser


def _mask_false_fences(text: str) -> str:
    """Outside a Markdown file, `~~~` before Chinese and an unclosed fence open no code block."""
    fences = list(_FENCE.finditer(text))
    for fence in fences[-1:] if len(fences) % 2 else ():
        text = f"{text[: fence.start(1)]}'{text[fence.start(1) + 1 :]}"
    return re.sub(rf"(?m)^( *)~(?=~~.*[{HAN}])", r"\1'", text)


class Markdown:
    """A parsed text. Unless `is_strict`, indented Chinese is a paragraph rather than code."""

    def __init__(self, text: str, is_strict: bool = False) -> None:
        # Every replacement here keeps the length, and so the offsets.
        text = text.replace("\r\n", " \n").replace("\r", "\n").replace("\0", "\ufffd")
        text = _NON_PROSE_BLOCK.sub(lambda m: re.sub(".", " ", m[0]), text).replace("\\|", "\\!")
        if not is_strict:
            text = _mask_false_fences(text)
            indent = _CHINESE_INDENT if "\n" in text.strip() else re.compile(r"^[ \t]+", re.M)
            text = indent.sub(lambda match: "\u3000" * len(match[0]), text)
        self._text = text
        self._env: dict[str, Any] = {}
        self._tokens = _create_parser(is_inline=False).parse(text, self._env)

    def iterate_blocks(self) -> Iterator[list[Bounds]]:
        """The lines of each paragraph, heading and table cell, without their block markers."""
        line_offsets = [0, *accumulate(len(line) + 1 for line in self._text.split("\n"))]
        end = 0
        for token in self._tokens:
            if token.type != "inline" or token.map is None:
                continue
            lines = []
            end = max(end, line_offsets[token.map[0]])
            for content in filter(None, map(str.strip, token.content.split("\n"))):
                start = self._text.index(content, end)
                end = start + len(content)
                lines.append((start, end))
            if lines:
                yield lines

    def find_regions(self, start: int, end: int) -> list[Region]:
        """The inline structure between the offsets `start` and `end`."""
        regions: list[Region] = []
        parser, text = _create_parser(is_inline=True), self._text[start:end]
        for token in parser.inline.parse(text, parser, self._env | {"regions": regions}, []):
            if token.meta.get("bounds") and token.type != "text":
                left, right = token.meta["bounds"]
                is_double = token.tag == "strong"  # only the inner of its stars became the token
                opening = Region(left - is_double, right, "open")
                closing = Region(left, right + is_double, "close")
                regions.append(opening if token.nesting > 0 else closing)
        return [Region(start + left, start + right, kind) for left, right, kind in regions]
