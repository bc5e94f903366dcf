"""Which line breaks only wrap a paragraph, and which end a title, a paragraph or a sentence.

A break after a full stop does no harm either way. The others are *open*, and are judged together:
a text is wrapped if its open lines are cut at one width, or where no sentence can end.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from annotate.segment import is_han, segment_words
from cged.text.structure import Bounds, Structure

# After its full stop, a line may have a quotation mark, an emoji, or a note such as （10分）.
_TRAILER = r"(?:[^\w，、；,;“‘「『《（(\[【]|[（(\[【][^（(\[【）)\]】]{1,12}[）)\]】])"
_ENDS_SENTENCE = re.compile(rf"(?:[。！？!?…：]|(?<![0-9])[.．:]){_TRAILER}{{0,12}}+$")
_ENDS_CLAUSE = re.compile(r"[，、；,;“‘「『《（(]$")
_CLOSING_PUNCTUATION = re.compile(r"[，。、；：！？,;!?”’」』》）)]")
_NON_FINAL_WORD = re.compile(
    "[但而和与與跟把被从從向比很更最也都就才又还還太不这這那每是在一让讓]|非常|但是|可是|因为|因為"
    "|所以|就是|还是|還是|虽然|雖然|如果|而且|已经|已經|正在|[一两兩这這那每][个個些本张張件]"
)
_NON_INITIAL_WORD = re.compile(
    "[的地得了着过過们們吗嗎呢吧个個里裡是都也就才很更和]|非常|已经|已經"
)
_INITIAL_WORD = re.compile("[我你您他她这這那请請]|[今明昨每][天年]|[虽雖]然|因[为為]|如果")
_MIN_SENTENCE_LENGTH = 4  # with the full stop
_MAX_WORD_LENGTH = 6
_MIN_FILL_RATIO = 0.7  # of the wrap width, for a wrapped line
_SAMPLE_BREAK_COUNT = 200
_MAX_INDENT_LENGTH = 80
# In columns, of which a Chinese character takes two:
_WIDTH_TOLERANCE = 2  # a wrapper may move a character to keep punctuation in place
_MIN_WRAP_WIDTH = 16  # shorter lines of one width are a list or a poem
_MIN_TOTAL_WIDTH = 60  # so much text rarely falls into lines of one width by accident


class Line(NamedTuple):
    prose: str
    width: int  # in columns, with its markup
    is_indented: bool  # further than a wrapped line would be, so that it opens a paragraph


def _measure_width(text: str) -> int:
    return 2 * len(text) - len(text.encode("ascii", "ignore"))


def _is_inside_clause(above: str, below: str) -> bool:
    return bool(_ENDS_CLAUSE.search(above) or _CLOSING_PUNCTUATION.match(below))


def _is_inside_sentence(above: str, below: str) -> bool:
    """Whether no sentence could end at this break: 中国的文 / 化, or 我非常 / 喜欢."""
    uses_full_stops = re.search("[。！？]", above)  # such a writer would have put one here
    is_remainder = len(below) < _MIN_SENTENCE_LENGTH and _ENDS_SENTENCE.search(below)
    if uses_full_stops or is_remainder or _is_inside_clause(above, below):
        return True
    before, after = above[-_MAX_WORD_LENGTH:], below[:_MAX_WORD_LENGTH]
    if not is_han(before[-1] + after[0]):
        return False
    words = segment_words(before + after)
    if len(before) not in (ends := list(accumulate(map(len, words)))):
        return True
    last, first = words[ends.index(len(before)) :][:2]
    return bool(_NON_FINAL_WORD.fullmatch(last) or _NON_INITIAL_WORD.fullmatch(first))


def _can_join(above: Line, below: Line) -> bool:
    has_tab = "\t" in above.prose + below.prose
    return bool(above.prose and below.prose) and not (below.is_indented or has_tab)


def _is_open(above: Line, below: Line) -> bool:
    return not _ENDS_SENTENCE.search(above.prose) or bool(_CLOSING_PUNCTUATION.match(below.prose))


def _is_wrapped_at(width: int, lines: Sequence[Line], breaks: Sequence[tuple[Line, Line]]) -> bool:
    def fits(max_width: float) -> bool:
        return sum(_measure_width(line.prose) > max_width for line in lines) <= len(lines) // 20

    # Titles and the last lines of paragraphs are short, and are no evidence.
    opened = [pair for pair in breaks if _is_open(*pair) and 2 * pair[0].width >= width]
    closed = [p for p in breaks if not _is_open(*p) and p[0].width >= _MIN_FILL_RATIO * width]
    if len(opened) < len(closed) or not fits(width / _MIN_FILL_RATIO):
        return False
    even_count = sum(abs(above.width - width) <= _WIDTH_TOLERANCE for above, _ in opened)
    is_even = even_count >= 0.8 * len(opened) and fits(width + 2 * _WIDTH_TOLERANCE)
    is_even = is_even and any(_ENDS_SENTENCE.search(below.prose) for _, below in opened)
    is_one_sentence = len(opened) == len(lines) - 1 and all(
        "，" in above.prose and not _INITIAL_WORD.match(below.prose) for above, below in opened[:1]
    )
    is_significant = even_count * width >= _MIN_TOTAL_WIDTH or is_one_sentence
    if is_even and is_significant and width >= _MIN_WRAP_WIDTH:
        return True
    flags = [_is_inside_sentence(a.prose, b.prose) for a, b in opened[:_SAMPLE_BREAK_COUNT]]
    return sum(flags) / len(flags) >= (1 / 3 if is_even else 3 / 5)


def _find_wrap_width(blocks: Sequence[Sequence[Line]], is_wrapped: bool) -> int | None:
    breaks = [pair for lines in blocks for pair in pairwise(lines) if _can_join(*pair)]
    # A title is shorter than the line under it; a wrapped line is not, or not by much.
    widths = [a.width for a, b in breaks if _is_open(a, b) and a.width >= _MIN_FILL_RATIO * b.width]
    if not widths:
        return None
    width, lines = sorted(widths)[3 * len(widths) // 4], [line for b in blocks for line in b]
    return width if is_wrapped or _is_wrapped_at(width, lines, breaks) else None


def _is_wrap(above: Line, below: Line, width: int | None, is_wrapped: bool) -> bool:
    if not _can_join(above, below):
        return False
    if not _is_open(above, below):
        return width is not None and abs(above.width - width) <= _WIDTH_TOLERANCE
    if is_wrapped or width is None:
        return is_wrapped
    # Some wrappers count characters, not columns.
    is_full = max(above.width, 2 * len(above.prose)) >= _MIN_FILL_RATIO * width
    return is_full or _is_inside_clause(above.prose, below.prose)


def _measure_lines(text: str, lines: Sequence[Bounds], structure: Structure) -> list[Line]:
    # What precedes each line's prose: whitespace, or the marker of a quotation or a list item.
    prefixes = [re.split("[\r\n]", text[max(s - _MAX_INDENT_LENGTH, 0) : s])[-1] for s, _ in lines]
    indents = [_measure_width(prefix.expandtabs(4)) for prefix in prefixes]
    # A list item's later lines hang under its text; a new paragraph is indented further.
    margin = indents[0] if prefixes[0].strip() else min(indents)
    return [
        Line(
            "".join(passage.text for passage in structure.extract_passages([line])).strip("*_~ "),
            indent + _measure_width(text[slice(*line)]),
            indent > margin + 1,
        )
        for line, indent in zip(lines, indents, strict=True)
    ]


def join_wrapped_lines(
    text: str, blocks: Sequence[list[Bounds]], structure: Structure, is_wrapped: bool
) -> Iterator[list[Bounds]]:
    """The lines of each paragraph in the `blocks` of `text`. `is_wrapped` joins at open breaks."""
    measured = [_measure_lines(text, block, structure) for block in blocks]
    text_width = _find_wrap_width(measured, is_wrapped)
    for block, lines in zip(blocks, measured, strict=True):
        # A paragraph may be wrapped at a width of its own, or be the only one that is wrapped.
        is_complete = _ENDS_SENTENCE.search(lines[-1].prose)
        width = (_find_wrap_width([lines], is_wrapped) if is_complete else None) or text_width
        pairs = enumerate(pairwise(lines), 1)
        ends = [index for index, pair in pairs if not _is_wrap(*pair, width, is_wrapped)]
        yield from (block[start:end] for start, end in pairwise([0, *ends, len(block)]))
