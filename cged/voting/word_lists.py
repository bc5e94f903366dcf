"""The user's lists, in either script: words never to change, and replacements always to make."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from annotate.edits import Edit, R, S, W, are_overlapping
from cged.errors import make_line_error
from cged.formats.files import PathLike, read_lines
from cged.text.chinese_script import has_traditional, is_traditional, to_simplified, to_traditional
from ensemble.changes import minimize_span

Replacements = tuple[tuple[str, str], ...]


def read_words(path: PathLike) -> tuple[str, ...]:
    """The words in the file at `path`, separated by line breaks, tabs, ASCII commas or 、."""
    words = re.split("[\n\t,、]", "\n".join(read_lines(path)))
    return tuple(filter(None, (word.strip().strip('"') for word in words)))


def read_replacements(path: PathLike) -> Replacements:
    """The (wrong, right) pairs at `path`: one a line, split by a tab, `,`, `;` or →."""
    pairs = []
    for line_number, line in enumerate(read_lines(path), 1):
        row = line if "\t" in line else re.sub("→|->|[,，;]", "\t", line)
        fields = [field.strip() for field in next(csv.reader([row.rstrip()], "excel-tab"))]
        if len(fields) == 2 and all(fields):
            pairs.append((fields[0], fields[1]))
        elif any(fields):
            raise make_line_error(path, line_number, "expected `wrong<tab>right`")
    return tuple(pairs)


@lru_cache(maxsize=16)
def _index_words(words: tuple[str, ...]) -> tuple[dict[str, int], list[int]]:
    """Each spelling's index in `words`, and the spellings' lengths in falling order."""
    indices = {to_simplified(word): index for index, word in enumerate(words) if word}
    indices |= {word: index for index, word in enumerate(words) if word}
    return indices, sorted({len(word) for word in indices}, reverse=True)


def _find_words(text: str, words: tuple[str, ...]) -> Iterator[tuple[Edit, int]]:
    """At each offset of `text`, the span of the longest of `words`, and that word's index."""
    (indices, lengths), simplified = _index_words(words), to_simplified(text)
    for start in range(len(text)):
        slices = (form[start : start + n] for n in lengths for form in (text, simplified))
        if word := next(filter(indices.__contains__, slices), None):
            yield Edit(start + 1, start + len(word), S), indices[word]


def find_word_spans(text: str, words: tuple[str, ...]) -> list[Edit]:
    """The spans of `words` in `text`."""
    return [span for span, _ in _find_words(text, words)] if words else []


def changes_any_word(text: str, edits: Iterable[Edit], word_spans: Sequence[Edit]) -> bool:
    """Whether `edits` respell, split or delete a word at `word_spans`. Moving it whole does not."""

    def keeps_word(edit: Edit, word: Edit) -> bool:
        if edit.start > word.start or edit.end < word.end:
            return False
        if edit.replacement is None:
            return edit.type is W and edit.bounds != word.bounds
        return word.get_source_text(text) in edit.replacement

    return any(
        are_overlapping(edit, word) and not keeps_word(edit, word)
        for edit in (minimize_span(text, edit) for edit in edits)
        for word in word_spans
    )


def find_listed_edits(text: str, replacements: Replacements) -> list[Edit]:
    """The edits that `replacements` asks for in `text`, in the text's script."""
    if not replacements:
        return []
    wrong_words, right_words = zip(*replacements, strict=True)
    right_spans = find_word_spans(text, right_words)
    edits: list[Edit] = []
    for span, index in _find_words(text, wrong_words):
        right = right_words[index]
        if not is_traditional(text):
            right = to_simplified(right)
        elif not has_traditional(right):
            right = to_traditional(right, "", "")
        # With 微软 → 微软公司, a text that has 微软公司 stays as it is.
        is_right = right == span.get_source_text(text) or any(
            word.start <= span.start and span.end <= word.end and word != span
            for word in right_spans
        )
        if not is_right and not (edits and are_overlapping(edits[-1], span)):
            edits.append(span._replace(answers=(right,)) if right else span._replace(type=R))
    return edits
