"""Pairing two corpora unit by unit, and the one check that they are about the same text."""

import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Literal

from rapidfuzz import process
from rapidfuzz.distance import Indel, LCSseq

from annotate.segment import is_han, remove_whitespace
from cged.errors import InputError, log
from cged.formats.corrections import resolve_correction
from cged.formats.files import warn_of_lines
from cged.parallel_text.corpus import Corpus, Entry
from cged.text.chinese_script import to_simplified

_MIN_SHARED_RATIO = 0.3  # of a source's Chinese characters, in any correction of it
_MAX_NOTE_LENGTH = 8  # Chinese characters
_MIN_MISPLACED_SIMILARITY = 0.75  # to another unit's source
_MIN_MISPLACED_MARGIN = 0.35  # over the ratio of its own source that a correction keeps
_MAX_SEARCH_COUNT = 100  # corrections that are compared with every source
_MAX_OUTSIDE_RATIO = 0.25  # of units with edits


def is_unrelated(source: str, correction: str) -> bool:
    """Whether `correction` keeps too few of the Chinese characters of `source` to correct it."""
    if LCSseq.similarity(source, correction) > len(source) / 2:
        return False
    old, new = (Counter(filter(is_han, to_simplified(text))) for text in (source, correction))
    return (old & new).total() < _MIN_SHARED_RATIO * old.total()


def is_note(source: str, correction: str) -> bool:
    """Whether `correction` is a remark such as 同上, ✓ or #N/A, and no version of `source`."""
    if not correction.strip() or not is_unrelated(source, correction):
        return False
    old_length, new_length = (sum(map(is_han, text)) for text in (source, correction))
    return new_length < min(old_length, _MAX_NOTE_LENGTH + 1)


def normalize_source(text: str) -> str:
    """Equal for texts that differ only in whitespace or in the width of characters."""
    return unicodedata.normalize("NFKC", remove_whitespace(text))


def _pair_by_source(corpus: Corpus, units: Corpus) -> dict[str, Entry]:
    ids_by_text = defaultdict(list)
    for unit_id, source in reversed(units.sources.items()):
        ids_by_text[normalize_source(source)].append(unit_id)
    entries = {}
    for entry in corpus.entries.values():
        if not (ids := ids_by_text[normalize_source(entry.source or "")]):
            problem = f"the text of unit {entry.id} differs from every text left in {units.name}"
            raise corpus.make_error(entry, problem)
        entries[ids.pop()] = entry
    return entries


def _pair_by_order(corpus: Corpus, units: Corpus) -> dict[str, Entry]:
    """A file may have a line for every unit, or none for the empty or the unscorable ones."""
    for candidate in units.superset or units, units:
        all_ids = list(candidate.entries)
        filled_ids = [i for i in all_ids if candidate.sources.get(i, "").strip()]
        scorable_ids = [i for i in filled_ids if not candidate.entries[i].unscorable]
        for ids in all_ids, filled_ids, scorable_ids:
            if len(ids) == len(corpus.entries):
                return dict(zip(ids, corpus.entries.values(), strict=True))
    counts = f"{len(corpus.entries)} sentences, but {units.name} has {len(filled_ids)}"
    raise InputError(f"{corpus.name} has {counts}")


def _pair_entries(corpus: Corpus, units: Corpus) -> dict[str, Entry]:
    """The entries of `corpus` under the ids of `units`: by id, by source text, or by order."""
    all_units = units.superset or units
    unknown = next((e for i, e in corpus.entries.items() if i not in all_units.entries), None)
    have_ids = corpus.has_ids and units.has_ids
    if have_ids and not corpus.entries.keys().isdisjoint(all_units.entries):
        return corpus.entries
    if units.sources and len(corpus.sources) == len(corpus.entries):
        return _pair_by_source(corpus, all_units)
    if have_ids:
        raise InputError(f"{corpus.name} and {units.name} share no id: their inputs differ")
    if corpus.has_ids and not unknown:
        return corpus.entries
    if units.sources and all(entry.edits is None for entry in corpus.entries.values()):
        return _pair_by_order(corpus, units)
    if list(corpus.entries) == list(all_units.entries)[: len(corpus.entries)]:
        return corpus.entries
    with_ids, without_ids = (corpus, units) if corpus.has_ids else (units, corpus)
    raise InputError(
        f"the ids of {with_ids.name} are not the sentence numbers of {without_ids.name}:"
        " pass the texts with their ids as --input"
    )


def _check_sources(corpus: Corpus, units: Corpus, compare_offsets: bool) -> None:
    width_lines = []
    for unit_id, text in corpus.sources.items():
        expected, entry = units.sources.get(unit_id, text), corpus.entries[unit_id]
        if text.rstrip() == expected.rstrip():
            continue
        problem = f"the text of unit {unit_id} differs from that in {units.name}"
        if normalize_source(text) != normalize_source(expected):
            raise corpus.make_error(entry, problem)
        if compare_offsets and entry.edits and len(text.rstrip()) != len(expected.rstrip()):
            raise corpus.make_error(entry, f"{problem} in whitespace, which shifts the offsets")
        if remove_whitespace(text) != remove_whitespace(expected):
            width_lines.append(entry.line)
    notice = f"the source differs from that in {units.name} in full-width or half-width characters"
    warn_of_lines(corpus.name, width_lines, notice)


def _check_spans(corpus: Corpus, other: Corpus) -> None:
    """Real files hold a few spans outside their text. Many show that the text is another."""
    edited = [e for i, e in corpus.entries.items() if e.edits and i in other.sources]
    outside = [
        entry
        for entry in edited
        if any(edit.start > len(other.sources[entry.id]) + 1 for edit in entry.edits or ())
    ]
    if len(outside) > max(1, _MAX_OUTSIDE_RATIO * len(edited)):
        problem = f"{len(outside)} of {len(edited)} units have an edit outside the text"
        raise corpus.make_error(outside[0], f"{problem} in {other.name}: their inputs differ")


def _check_corrections(corpus: Corpus, units: Corpus, are_replies: bool) -> None:
    """Refuse corrections that belong to other units, or to no unit."""
    dissimilar, pair_count = [], 0
    for entry in corpus.entries.values():
        if entry.source and entry.corrections and entry.edits is None:
            pair_count += 1
            source, text = remove_whitespace(entry.source), entry.corrections[0]
            kept_ratio = LCSseq.similarity(source, text) / max(len(source), 1)
            is_dissimilar = kept_ratio < 1 - _MIN_MISPLACED_MARGIN
            if is_dissimilar and resolve_correction(source, text) == text:
                dissimilar.append((kept_ratio, entry))
    dissimilar.sort(key=lambda item: item[0])
    for kept_ratio, entry in dissimilar[:_MAX_SEARCH_COUNT]:
        closest = process.extractOne(
            remove_whitespace(entry.corrections[0]),
            units.sources,
            scorer=Indel.normalized_similarity,
            score_cutoff=max(_MIN_MISPLACED_SIMILARITY, kept_ratio + _MIN_MISPLACED_MARGIN),
        )
        if closest and closest[0] != entry.source:
            problem = f"this corrects unit {closest[2]} of {units.name}, not unit {entry.id}"
            raise corpus.make_error(entry, f"{problem}: keep one order, or give both files ids")
    pairs = ((entry, entry.source or "", entry.corrections[0]) for _, entry in dissimilar)
    unrelated = [entry for entry, *texts in pairs if is_unrelated(*texts) and not is_note(*texts)]
    if not are_replies and len(unrelated) > max(1, pair_count / 2):
        problem = f"{len(unrelated)} of {pair_count} corrections are unrelated to their sources"
        raise corpus.make_error(unrelated[0], f"{problem} in {units.name}: their inputs differ")


def resolve_notes(corpus: Corpus) -> Corpus:
    """Resolve 没有错误 and 无法标注, and take any other note for no change, with a notice."""
    entries, note_lines = dict(corpus.entries), []
    for unit_id, entry in entries.items():
        if entry.source is None or entry.edits is not None or not entry.corrections:
            continue
        text = resolve_correction(entry.source, entry.corrections[0])
        if text is None:
            entries[unit_id] = entry._replace(corrections=(entry.source,), unscorable=True)
            continue
        if is_note(entry.source, text):
            note_lines.append(entry.line or unit_id)
            text = entry.source
        entries[unit_id] = entry._replace(corrections=(text, *entry.corrections[1:]))
    warn_of_lines(corpus.name, note_lines, "a note in place of a correction counts as no change")
    return replace(corpus, entries=entries)


def _check_coverage(corpus: Corpus, units: Corpus, is_required: bool) -> None:
    missing = [
        entry
        for unit_id, entry in units.entries.items()
        if unit_id not in corpus.entries and not entry.unscorable
        if entry.source is None or entry.source.strip()
    ]
    if is_required:
        for unit_id, entry in corpus.entries.items():
            if unit_id not in units.entries:
                raise corpus.make_error(entry, f"the id {unit_id} is not in {units.name}")
        if missing:
            raise units.make_error(missing[0], f"the id {missing[0].id} is not in {corpus.name}")
    if missing:
        notice = "%s leaves out %d of the %d units of %s"
        log.warning(notice, corpus.name, len(missing), len(units.entries), units.name)


def align_to_units(
    corpus: Corpus,
    units: Corpus,
    *,
    on_missing: Literal["warn", "raise", "ignore"] = "warn",
    compare_offsets: bool = True,
    are_replies: bool = False,
) -> Corpus:
    """Return `corpus` with the ids and sources of `units`; raise InputError if their texts differ.

    Args:
        corpus: A run or a set of references.
        units: An input, or references. If it is a selection, the result is that selection too.
        on_missing: The reaction to a unit that `corpus` lacks. "raise" also refuses an unknown id,
            which is otherwise kept.
        compare_offsets: Whether offsets must agree, so that whitespace in a source matters.
        are_replies: Whether corrections are a chat model's replies, which may be any text.
    """
    for side in corpus, units:
        if not side.entries:
            raise InputError(f"{side.name} has no units")
    entries = {}
    for unit_id, entry in _pair_entries(corpus, units).items():
        if units.superset and unit_id not in units.entries:
            continue
        source = units.sources.get(unit_id) if entry.source is None else entry.source
        is_current = (unit_id, source) == (entry.id, entry.source)
        entries[unit_id] = entry if is_current else entry._replace(id=unit_id, source=source)
    if not entries:
        raise InputError(f"{corpus.name} has none of the units that --only selects")
    aligned = replace(corpus, entries=entries, has_ids=units.has_ids, superset=None)
    _check_sources(aligned, units, compare_offsets)
    _check_spans(aligned, units)
    _check_spans(units, aligned)
    _check_corrections(aligned, units.superset or units, are_replies)
    if on_missing != "ignore":
        _check_coverage(aligned, units, on_missing == "raise")
    return aligned
