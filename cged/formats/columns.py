"""What each column of a table holds. Where two readings are plausible, it is an error."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from cged.errors import InputError, abbreviate_list, make_line_error
from cged.formats.corrections import resolve_correction
from cged.formats.documents import InputOptions, ReadMode
from cged.formats.files import PathLike
from cged.formats.headings import Role, get_heading_role, normalize_heading
from cged.formats.tables import ASCII_ID, Row
from cged.text.checkability import count_han, has_han

PUNCTUATION = re.compile(r"[。！？，；…]|[.!?]\s*$")

_SAMPLE_ROW_COUNT = 300
_MIN_SIMILARITY = 40  # per cent, between a sentence and its correction
_MAX_NAME_LENGTH = 6  # in Chinese characters
_MIN_PHRASE_LENGTH = 5
_NAME_PART = re.compile("first|last|given|family|surname", re.IGNORECASE)


class Columns(NamedTuple):
    """Column indices. In this module, `text` is always the index of the text's column."""

    text: int
    id: int | None = None
    references: Sequence[int] = ()
    names: Sequence[int] = ()
    student_id: int | None = None
    has_tabs_in_text: bool = False  # the few cells after the text are parts of it


def is_sentence(cell: str) -> bool:
    han_count = count_han(cell[:200])
    return han_count > _MAX_NAME_LENGTH or bool(han_count and PUNCTUATION.search(cell))


def _is_phrase(cell: str) -> bool:
    return is_sentence(cell) or count_han(cell) >= _MIN_PHRASE_LENGTH


def is_correction(text: str, candidate: str) -> bool:
    if resolve_correction(text, candidate) != candidate:
        return True
    return fuzz.ratio(*("".join(t[:500].split()) for t in (text, candidate))) >= _MIN_SIMILARITY


class ColumnFinder:
    """Decides from the `header` and from a sample of the `rows`. `source` names the file."""

    def __init__(self, header: Row | None, rows: Sequence[Row], source: PathLike) -> None:
        self._header, self._rows, self._source = header, rows, source
        self._headings = [normalize_heading(cell) for cell in header.cells] if header else []
        self._sample = rows[:: len(rows) // _SAMPLE_ROW_COUNT + 1]
        self._width = max(len(row.cells) for row in rows)
        cells = {c: [r.get_cell(c).strip() for r in self._sample] for c in range(self._width)}
        self._cells = {c: [*filter(None, values)] for c, values in cells.items() if any(values)}
        self._roles = dict(enumerate(map(get_heading_role, self._headings)))
        self._sentences = [c for c in self._cells if self._is_mostly(c, is_sentence)]
        for column in self._get_columns("name"):  # `Learner` may head what the learner wrote
            if column in self._sentences and self._is_mostly(column, PUNCTUATION.search):
                self._roles[column] = None

    def _is_mostly(self, column: int, predicate: Callable[[str], object]) -> bool:
        cells = self._cells.get(column, ())
        return 2 * sum(bool(predicate(cell)) for cell in cells) >= max(len(cells), 1)

    def _has_sentence(self, column: int) -> bool:
        return any(map(is_sentence, self._cells.get(column, ())))

    def _is_correction(self, column: int, text: int) -> bool:
        pairs = ((row.get_cell(text), row.get_cell(column)) for row in self._sample)
        flags = [is_correction(*pair) for pair in pairs if all(map(str.strip, pair))]
        return self._is_mostly(text, has_han) and 2 * sum(flags) >= max(len(flags), 1)

    def _get_columns(self, *roles: Role | None) -> list[int]:
        """The columns with one of `roles`. None stands for an unknown or missing heading."""
        columns = sorted({*self._cells, *self._roles})
        return [column for column in columns if self._roles.get(column) in roles]

    def make_error(self, problem: str, option: str = "--text-column") -> InputError:
        first_row = self._header or self._rows[0]
        labels = {c: first_row.get_cell(c) or cells[0] for c, cells in self._cells.items()}
        names = [f"{c + 1} ({name[:12]}{'…' * (len(name) > 12)})" for c, name in labels.items()]
        advice = f"the columns are {abbreviate_list(names, 12)}. Choose one with {option}"
        return make_line_error(self._source, first_row.line, f"{problem}: {advice}")

    def _find_requested(self, name: str, option: str) -> int:
        if self._headings.count(normalize_heading(name)) == 1:
            return self._headings.index(normalize_heading(name))
        if name.isdecimal() and 1 <= int(name) <= self._width:
            return int(name) - 1
        raise self.make_error(f"{name!r} does not name one column", option)

    def _find_text(self, layout: str | None) -> int:
        if headed := self._get_columns("text"):
            return max(headed, key=lambda c: (self._has_sentence(c), self._is_mostly(c, has_han)))
        filled = list(self._cells) or [0]
        chinese = [c for c in self._get_columns(None, "output") if self._is_mostly(c, has_han)]
        has_only_ids = len(filled) < self._width == 2 and not chinese
        if not self._header and (layout == "ids" or has_only_ids):
            return 1
        if len(chinese) == 1 or (chinese and self._is_correction(chinese[1], chinese[0])):
            return chinese[0]
        if sentences := [column for column in chinese if column in self._sentences]:
            return sentences[0]
        if len(filled) > 2 or self._roles.get(filled[-1]) in ("name", "id", "student_id"):
            raise self.make_error("cannot tell which column holds the text")
        return filled[-1]

    def _find_references(self, text: int, expects_pairs: bool) -> list[int]:
        # Without `expects_pairs`, a second column that is headed as text makes the table ambiguous.
        roles: list[Role | None] = [None, "output", "text"] if expects_pairs else [None, "output"]
        later = [column for column in self._get_columns(*roles) if column > text]
        columns = [column for column in self._get_columns("reference") if column != text]
        columns = columns or [column for column in later if self._is_correction(column, text)]
        if expects_pairs and not columns:
            columns = [column for column in later[:1] if self._is_mostly(column, has_han)]
        if columns and not self._header and columns[0] == later[0]:
            return list(range(text + 1, self._width))
        if len(self._roles) - 1 in columns:  # MuCGEC has any number of them in a row
            columns += range(len(self._roles), self._width)
        return columns

    def _is_key(self, column: int, text: int) -> bool:
        """Whether rows that share a cell in `column` repeat one writer's text."""
        seen: dict[str, list[str]] = {"": []}  # an empty cell is no id
        end = None if self._header else text + 1
        pairs = ((row.get_cell(column).strip(), row.cells[:end]) for row in self._rows)
        return all(seen.setdefault(key, cells) == cells and "," not in key for key, cells in pairs)

    def _find_id(self, text: int, may_repeat: bool) -> int | None:
        if headed := self._get_columns("id"):
            return headed[0]
        candidates, first = self._get_columns("student_id", "number"), min(self._cells, default=0)
        if first < text and not self._roles.get(first) and first not in self._sentences:
            if not (self._header or may_repeat) and self._is_mostly(first, ASCII_ID.fullmatch):
                return first
            candidates += [first] * (self._roles.get(text) != "text")
        return next((column for column in candidates if self._is_key(column, text)), None)

    def _find_names(self, name_column: str | None) -> list[int]:
        if name_column is not None:
            return [self._find_requested(name_column, "--name-column")]
        names = [column for column in self._get_columns("name") if column in self._cells]
        return [c for c in names if _NAME_PART.match(self._headings[c])] or names[:1]

    def _find_output(self) -> int | None:
        """The column of a system's output. Beside a reference, a `response` is the learner's."""
        if outputs := self._get_columns("output"):
            return outputs[0]
        if references := self._get_columns("reference"):
            return None if self._get_columns("text") else references[0]
        return self._headings.index("response") if "response" in self._headings else None

    def find_columns(self, options: InputOptions, mode: ReadMode) -> Columns:
        if mode == "output" and (output := self._find_output()) is not None:
            text = next((c for c in self._get_columns("text") if c != output), output)
            return Columns(text, self._find_id(text, True), [output] * (text != output))
        if options.text_column is None:
            text = self._find_text(options.layout)
        else:
            text = self._find_requested(options.text_column, "--text-column")
        expects_pairs = mode in ("pairs", "output") or options.layout == "pairs"
        references = self._find_references(text, expects_pairs)
        names = self._find_names(options.name_column)
        trailing = [column for column in self._cells if column > text]
        has_tabs_in_text = not (self._header or references) and all(
            2 * len(self._cells[column]) < len(self._sample) for column in trailing
        )
        if options.text_column is None and (self._header or options.layout != "ids"):
            # Under an unknown heading, what resembles the text may be a pupil's second draft.
            unknown = self._get_columns(None) * bool(self._header and mode == "text")
            explained = {*references}.difference(unknown).union(names, trailing * has_tabs_in_text)
            self._check_ambiguity(text, explained)
        # Before corrections, a number may count the errors or the corrections.
        may_repeat = options.text_column is not None or bool(references and mode != "output")
        student_id = next(iter(self._get_columns("student_id")), None)
        id_column = self._find_id(text, may_repeat)
        return Columns(text, id_column, references, names, student_id, has_tabs_in_text)

    def _check_ambiguity(self, text: int, explained: set[int]) -> None:
        if not self._has_sentence(text) and set(self._sentences) - explained:
            raise self.make_error(f"column {text + 1} holds no Chinese sentences, but another does")
        headed = self._get_columns("text")
        chinese = [c for c in self._cells if any(map(has_han, self._cells[c]))]
        candidates = {column for column in headed if column in chinese or text not in chinese}
        # Beside a headed column of sentences, a short cell is a name or a topic.
        is_candidate = is_sentence if text in headed and self._has_sentence(text) else _is_phrase
        unnamed = self._get_columns(None, "output")
        candidates |= {column for column in unnamed if self._is_mostly(column, is_candidate)}
        if not self._header:  # only numbers may stand between an id and its text
            candidates |= {column for column in range(1, text) if self._is_mostly(column, has_han)}
        if candidates - explained - {text}:
            raise self.make_error("more than one column could hold the text")
