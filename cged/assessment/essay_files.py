"""The files that `cged progress` reads: essays, pairs of ids, and outside features."""

import html
import math
import re
from collections import ChainMap
from collections.abc import Container, Iterator, Sequence
from itertools import dropwhile

from cged.errors import InputError, log, make_line_error
from cged.formats.documents import DEFAULT_OPTIONS, InputOptions
from cged.formats.files import PathLike, read_lines, read_text_file
from cged.formats.inputs import parse_document, read_records
from cged.formats.tables import check_width, split_rows

_DOCUMENT = re.compile(
    r"""<doc\s+id\s*=\s*["']([^"']+)["'][^>]*>(.*?)(</doc>|(?=<doc\s)|\Z)""", re.DOTALL
)
_MAX_HEADING_LINE_COUNT = 3
_PAIR_HEADINGS = re.compile(r"\D+|(\D+)1\t\1[2]")  # such as Essay_1 and Essay_2
_ID_HEADING = re.compile(r"(essay|doc|document)?[ _]?id", re.IGNORECASE)
_SWAP_SEPARATORS = str.maketrans(",.", ".,")


def _iterate_essays(path: PathLike, options: InputOptions) -> Iterator[tuple[int, str, str]]:
    """Yield each essay's line number, id and text."""
    if str(path).lower().endswith((".docx", ".xlsx")):
        yield from ((unit.line, unit.id, unit.text) for unit in read_records(path, options))
        return
    file = read_text_file(path, options.encoding)
    document = "\n".join(file.lines)
    if _DOCUMENT.search(document):  # LangLearn's markup
        line, offset = 1, 0
        for match in _DOCUMENT.finditer(document):
            line, offset = line + document.count("\n", offset, match.start()), match.start()
            if not match[3]:
                raise make_line_error(path, line, "<doc> is not closed")
            yield line, match[1].strip(), html.unescape(match[2]).strip()
        return
    units = parse_document(file, path, options, "lines").records
    if "<P>" not in document:
        yield from ((unit.line, unit.id, unit.text) for unit in units)
        return
    joined: dict[str, tuple[int, list[str]]] = {}  # TOCFL gives a unit for each paragraph
    for unit in units:
        joined.setdefault(unit.id.rpartition("-")[0], (unit.line, []))[1].append(unit.text)
    yield from ((line, name, "\n".join(parts)) for name, (line, parts) in joined.items())


def read_essays(path: PathLike, options: InputOptions = DEFAULT_OPTIONS) -> dict[str, str]:
    """Return the essays of the file at `path`, read with `options`, by id."""
    essays: dict[str, str] = {}
    for line, essay_id, text in _iterate_essays(path, options):
        if essays.setdefault(essay_id, text) != text:
            raise make_line_error(path, line, f"the id {essay_id} already names another essay")
    return essays


class EssayCollection:
    """The essays of several files, which may use one id for different essays."""

    def __init__(self, paths: Sequence[PathLike], options: InputOptions = DEFAULT_OPTIONS) -> None:
        self._files = {str(path): read_essays(path, options) for path in paths}
        self.texts: dict[str, str] = {}  # by key, for the essays that pairs have named
        self.ids: dict[str, str] = {}

    def read_pairs(self, path: PathLike) -> list[tuple[str, str]]:
        """Read the id pairs at `path` as keys of `texts`.

        An id that several files use means the essay in the file that holds most of these ids.
        """
        pairs = read_id_pairs(path, ChainMap(*self._files.values()))
        used_ids = {essay_id for pair in pairs for essay_id in pair}
        match_counts = {name: len(used_ids & essays.keys()) for name, essays in self._files.items()}

        def resolve_key(essay_id: str) -> str:
            paths = [name for name, essays in self._files.items() if essay_id in essays]
            max_count = max(match_counts[name] for name in paths)
            best_paths = [name for name in paths if match_counts[name] == max_count]
            if len({self._files[name][essay_id] for name in best_paths}) > 1:
                names = " and ".join(best_paths)
                raise InputError(f"{path}: the id {essay_id} names different essays in {names}")
            text = self._files[best_paths[0]][essay_id]
            is_first = self.texts.get(essay_id, text) == text
            key = essay_id if is_first else f"{essay_id} in {best_paths[0]}"
            self.texts[key], self.ids[key] = text, essay_id
            return key

        return [(resolve_key(first), resolve_key(second)) for first, second in pairs]


def read_id_pairs(path: PathLike, known_ids: Container[str]) -> list[tuple[str, str]]:
    """Read the first two columns at `path`, which must be in `known_ids`. Others are ignored."""
    pairs: list[tuple[str, str]] = []
    heading_count = 0
    for line_number, line in enumerate(read_lines(path), 1):
        separator = r"[\t,;|]" if re.search(r"[\t,;|]", line) else r"\s+"
        cells = [cell.strip('" ') for cell in re.split(separator, line.strip())]
        if not any(cells):
            continue
        ids = cells[:2]
        is_heading = not any(cell in known_ids for cell in ids) and (
            len(ids) < 2 or not ids[1] or _PAIR_HEADINGS.fullmatch("\t".join(ids))
        )
        if is_heading and not pairs and heading_count < _MAX_HEADING_LINE_COUNT:
            heading_count += 1
            log.info("%s:%d: skipped as a heading", path, line_number)
            continue
        if len(ids) < 2 or ids[0] == ids[1]:
            raise make_line_error(path, line_number, "expected the ids of two different essays")
        if unknown := [cell for cell in ids if cell not in known_ids]:
            raise make_line_error(path, line_number, f"no essay has the id {unknown[0]!r}")
        pairs.append((ids[0], ids[1]))
    return pairs


def read_features(path: PathLike) -> dict[str, dict[str, float]]:
    """Read the table at `path`: a header, an id column and numbers. An empty cell is unknown."""
    lines = read_lines(path)
    # The header is the first line with a delimiter: a title may precede it.
    header_line = next((line for line in lines if re.search(r"\w.*[,;\t].*\w", line)), "")
    delimiter = max(",;\t", key=header_line.count)
    rows = split_rows(lines, delimiter, path)
    if not (rows := list(dropwhile(lambda row: len(row.filled_cells) < 2, rows))):
        raise InputError(f"{path}: expected a header, with the id's column and then features")
    names = [cell.strip() for cell in rows[0].cells]
    rows = [row for row in rows if row.cells != rows[0].cells]
    id_column = next((i for i, name in enumerate(names) if _ID_HEADING.fullmatch(name)), 0)
    # A column of remarks is no feature.
    columns = [i for i in range(len(names)) if any(re.search(r"\d", r.get_cell(i)) for r in rows)]
    # Where semicolons separate the cells, a comma may be the decimal mark.
    has_decimal_comma = delimiter == ";" and any("," in cell for row in rows for cell in row.cells)
    features: dict[str, dict[str, float]] = {}
    for row in rows:
        check_width(row, len(names), path)
        if (essay_id := row.get_cell(id_column).strip()) in features:
            raise make_line_error(path, row.line, f"a second row for {essay_id}")
        features[essay_id] = {}
        for name, cell in ((names[i], row.get_cell(i).strip()) for i in columns if i != id_column):
            number = cell.translate(_SWAP_SEPARATORS) if has_decimal_comma else cell
            try:
                value = math.nan if cell.upper() in ("", "NA", "N/A") else float(number)
            except ValueError:
                message = f"{name} is {cell!r}, not a plain number"
                raise make_line_error(path, row.line, message) from None
            if math.isfinite(value):
                features[essay_id][name] = value
    return features
