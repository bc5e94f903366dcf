"""From published files to training corpora: a JSON Lines file and its packed copy for each."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from annotate.edits import ANSWERED_TYPES, apply_edits
from cged.data import everyday
from cged.data.answers import recover_answers
from cged.data.corpora import annotate_unit, is_usable, split_labelled_unit, stream_records
from cged.data.overlap import NearDuplicateIndex, remove_punctuation
from cged.data.packed import PackedRecord, encode_unit, get_packed_path, write_packed_corpus
from cged.data.parallel import map_chunks
from cged.data.simplify import simplify_unit
from cged.errors import InputError, log
from cged.formats.documents import DEFAULT_OPTIONS, InputOptions
from cged.formats.fairseq import split_characters
from cged.formats.files import read_lines, write_file_atomically
from cged.formats.inputs import read_pairs, read_records, read_units
from cged.formats.jsonl import format_corpus_line
from cged.formats.output_files import check_output_path, record_output, write_output
from cged.formats.submission import parse_labels
from cged.parallel_text.alignment import is_unrelated
from cged.text.chinese_script import to_simplified
from cged.text.units import TextUnit

# Each entry is training markup, or an input and its truth.
_OFFICIAL_FILES: dict[str, list[tuple[str, ...]]] = {
    "hsk": [
        ("cged2020/train*",),
        ("cged2018/train*",),
        ("cged2016/*/Training/*HSK*",),
        ("cged2017/train*",),
        ("cged2017/test*Input*", "cged2017/test*truth*"),
        ("cged2016/*/Test/*HSK*Input*", "cged2016/*/Test/*HSK*Truth*"),
    ],
    "tocfl": [
        ("cged2016/*/Training/*TOCFL*",),
        ("cged2016/*/Test/*TOCFL*Input*", "cged2016/*/Test/*TOCFL*Truth*"),
        ("cged2015/*/T*/*.sgml",),
        ("cged2014/*/T*/*.sgml",),
    ],
}
DEVELOPMENT = ("cged2018/test_CGED2018*", "cged2018/test_truth0*")
_TEST_INPUTS = ("cged2020/test_2020*", "cged202[1-9]/test*")
_ESSAY_UNIT_LENGTH = 60
_DEVELOPMENT_STRIDE, _MAX_DEVELOPMENT_PAIR_COUNT = 10, 2000
_RESERVED_NAMES = (*_OFFICIAL_FILES, "essays", "everyday", "dev")
COUNT_NAMES = ("read", "broken", "unrelated", "duplicates", "held_out", "kept", "edits", "answered")

type NamedPaths = Mapping[str, Sequence[Path]]  # by the name of the corpus that they make


@dataclass
class CorpusPaths:
    official: Path | None = None
    essays: Sequence[Path] = ()
    pairs: NamedPaths = field(default_factory=dict)
    partial: NamedPaths = field(default_factory=dict)  # pairs that correct only some errors
    clean: NamedPaths = field(default_factory=dict)
    held_out: Sequence[Path] = ()  # further development or test text
    options: InputOptions = DEFAULT_OPTIONS  # for `pairs`, `partial` and `clean`


class _Outcome(NamedTuple):
    status: str  # one of COUNT_NAMES
    source_key: str = ""
    corrected: str | None = None  # only of a bare pair
    line: str = ""
    record: PackedRecord | None = None
    edit_count: int = 0
    answered_count: int = 0


def read_official_units(root: Path, patterns: tuple[str, ...]) -> list[TextUnit]:
    """The labelled units under `root` of training markup, or of an input and its truth."""
    files = [sorted(root.glob(pattern)) for pattern in patterns]
    if len(files) == 1 or not all(files):
        return [unit for path in files[0] for unit in read_records(path) if unit.edits is not None]
    labels = parse_labels(read_lines(files[1][0]), files[1][0])
    units = read_units(files[0][0])
    return [unit._replace(edits=tuple(labels[unit.id])) for unit in units if unit.id in labels]


def is_held_out_diary(source: str) -> bool:
    """Whether the Lang-8 sentence `source` is the one in 400 that is kept for development."""
    return zlib.crc32(source.encode()) % 400 == 0


def _complete_labels(unit: TextUnit, corrections: Mapping[str, str]) -> TextUnit:
    """Derive edits or answers from the corrected sentence, or that from the answers."""
    if not unit.edits:
        return annotate_unit(unit)
    if corrected := unit.corrected or corrections.get(remove_punctuation(unit.text)):
        edits = recover_answers(unit.text, unit.edits, corrected)
        return unit._replace(edits=edits, corrected=corrected)
    return unit._replace(corrected=unit.target) if unit.has_replacements else unit


def _process_units(
    held_out: NearDuplicateIndex, corrections: Mapping[str, str], units: Sequence[TextUnit]
) -> list[_Outcome]:
    outcomes = []
    for unit in map(simplify_unit, units):
        key, corrected = remove_punctuation(unit.text), unit.corrected or unit.text
        is_pair = unit.edits is None
        if not key or not is_usable(unit):
            outcomes.append(_Outcome("broken"))
        elif is_pair and is_unrelated(unit.text, corrected):
            outcomes.append(_Outcome("unrelated"))
        elif unit.text in held_out or corrected in held_out:
            outcomes.append(_Outcome("held_out"))
        else:
            unit = _complete_labels(unit, corrections)
            edits = unit.edits or ()
            counts = len(edits), sum(bool(e.answers) for e in edits if e.type in ANSWERED_TYPES)
            encoded = format_corpus_line(unit), encode_unit(unit)
            outcomes.append(
                _Outcome("kept", key, corrected if is_pair else None, *encoded, *counts)
            )
    return outcomes


def _read_pair_files(paths: Sequence[Path], options: InputOptions) -> list[TextUnit]:
    """One unit for each correction of each source."""
    return [
        TextUnit(unit.id, unit.text, unit.edits, corrected, unit.line)
        for path in paths
        for unit in read_pairs(path, options)
        for corrected in unit.references or (unit.corrected,)
    ]


def _read_corpora(paths: CorpusPaths) -> dict[str, list[TextUnit]]:
    corpora = {name: _read_pair_files(files, paths.options) for name, files in paths.pairs.items()}
    if "lang8" in corpora:
        corpora["lang8"] = [unit for unit in corpora["lang8"] if not is_held_out_diary(unit.text)]
    for name, entries in _OFFICIAL_FILES.items():
        if root := paths.official:
            corpora[name] = [unit for each in entries for unit in read_official_units(root, each)]
    paragraphs = (unit for path in paths.essays for unit in read_records(path))
    corpora["essays"] = [s for u in paragraphs for s in split_labelled_unit(u, _ESSAY_UNIT_LENGTH)]
    for name, files in paths.partial.items():
        corpora[name] = _read_pair_files(files, paths.options)
    corpora["everyday"] = [
        TextUnit(str(number), example.text, None, example.corrections[0])
        for number, example in enumerate(everyday.read_everyday(everyday.TRAINING_PATH), 1)
    ]
    for name, files in paths.clean.items():
        units = (unit for path in files for unit in read_records(path, paths.options))
        corpora[name] = [TextUnit(unit.id, unit.text, ()) for unit in units]
    return {name: units for name, units in corpora.items() if units}


def _select_development_units(official: Path | None, pairs: Sequence[TextUnit]) -> list[TextUnit]:
    """The 2018 test set or, without the `official` data, a tenth of the `pairs`."""
    if official:
        if units := read_official_units(official, DEVELOPMENT):
            return units
        raise InputError(f"{official} has no cged2018 test set: run `cged data download`")
    if len(pairs) < _DEVELOPMENT_STRIDE:
        raise InputError(f"name the official data, or {_DEVELOPMENT_STRIDE} or more --pairs")
    stride = max(_DEVELOPMENT_STRIDE, len(pairs) // _MAX_DEVELOPMENT_PAIR_COUNT)
    return [
        annotate_unit(unit._replace(id=str(number)))
        for number, unit in enumerate(map(simplify_unit, pairs[stride - 1 :: stride]), 1)
        if not is_unrelated(unit.text, unit.corrected or unit.text)
    ]


def _index_held_out_texts(
    paths: CorpusPaths, development: Sequence[TextUnit]
) -> NearDuplicateIndex:
    files = list(paths.held_out)
    if paths.official:
        tests = (path for name in _TEST_INPUTS for path in sorted(paths.official.glob(name)))
        files += [path for path in tests if "truth" not in path.name]
    units = [*development, *(unit for path in files for unit in read_records(path))]
    texts = [to_simplified(unit.text) for unit in units]
    examples = everyday.read_everyday(everyday.DEVELOPMENT_PATH)
    return NearDuplicateIndex(texts + [example.text for example in examples])


def _write_corpus(
    path: Path, outcomes: Iterator[_Outcome], counts: Counter[str]
) -> Iterator[_Outcome]:
    """Write the kept `outcomes` that repeat no earlier one to `path`, and yield them."""
    seen_hashes = set()
    with write_file_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        for outcome in outcomes:
            key = hash((outcome.source_key, outcome.corrected))
            is_duplicate = outcome.record and key in seen_hashes
            counts["read"] += 1
            counts["duplicates" if is_duplicate else outcome.status] += 1
            if outcome.record and not is_duplicate:
                seen_hashes.add(key)
                counts["edits"] += outcome.edit_count
                counts["answered"] += outcome.answered_count
                file.write(f"{outcome.line}\n".encode())
                yield outcome
    record_output(path)


def _write_fairseq_files(path: Path) -> None:
    # The development set stays whole, so that fairseq's sentence numbers match its units.
    pairs = [
        (unit.text, unit.corrected or apply_edits(unit.text, unit.edits or ()))
        for unit in stream_records(path)
        if unit.corrected or path.stem == "dev"
    ]
    for side, suffix in enumerate(("src", "tgt")):
        lines = (split_characters(pair[side]) for pair in pairs)
        write_output(path.parent / "fairseq" / f"{path.stem}.{suffix}", lines)


def _check_paths(paths: CorpusPaths, output: Path, force: bool) -> None:
    named = (paths.pairs, paths.partial, paths.clean)
    names = Counter([*_RESERVED_NAMES, *(name for each in named for name in each)])
    if repeated_names := [name for name, count in names.items() if count > 1]:
        raise InputError(f"the corpus name {repeated_names[0]} is in use: choose another")
    inputs = [path for each in named for files in each.values() for path in files]
    outputs = [
        *(output / f"{name}.jsonl" for name in names),
        *(output / "fairseq" / f"{name}.{side}" for name in names for side in ("src", "tgt")),
    ]
    for path in outputs:
        check_output_path(path, [*inputs, *paths.essays, *paths.held_out], force=force)


def prepare_corpora(
    paths: CorpusPaths,
    output: Path,
    *,
    fairseq: bool = False,
    force: bool = False,
    worker_count: int | None = None,
) -> dict[str, Counter[str]]:
    """Write `dev.jsonl` and each corpus of `paths` to the directory `output`, and count them.

    Near duplicates of development and test sentences are left out, and so are pairs whose two
    texts share few characters. `fairseq` also writes character-split files.
    `force` replaces files that cged did not write.
    """
    _check_paths(paths, output, force)
    corpora = _read_corpora(paths)
    pairs = [unit for name in paths.pairs for unit in corpora.get(name, ())]
    development = _select_development_units(paths.official, pairs)
    held_out = _index_held_out_texts(paths, development)
    write_output(output / "dev.jsonl", map(format_corpus_line, development))
    # Many official units have no correction. The pairs are processed first, and may supply one.
    official_units = [simplify_unit(u) for name in _OFFICIAL_FILES for u in corpora.get(name, ())]
    needed_keys = {remove_punctuation(unit.text) for unit in official_units if not unit.corrected}
    corrections = {
        remove_punctuation(unit.text): unit.corrected
        for unit in official_units
        if unit.corrected and unit.corrected != unit.text
    }
    counts = {name: Counter[str]() for name in corpora}

    def collect_records(name: str, outcomes: Iterator[_Outcome]) -> Iterator[PackedRecord]:
        for outcome in outcomes:
            is_needed = name in paths.pairs and outcome.source_key in needed_keys
            if is_needed and outcome.edit_count and outcome.corrected:
                corrections.setdefault(outcome.source_key, outcome.corrected)
            assert outcome.record is not None
            yield outcome.record

    for name, units in corpora.items():
        path = output / f"{name}.jsonl"
        process = partial(_process_units, held_out, dict(corrections))
        outcomes = _write_corpus(path, map_chunks(process, units, worker_count), counts[name])
        write_packed_corpus(get_packed_path(path), collect_records(name, outcomes), path)
    for name in (*corpora, "dev") if fairseq else ():
        _write_fairseq_files(output / f"{name}.jsonl")
    log.info("%s: %d development units", output / "dev.jsonl", len(development))
    return counts
