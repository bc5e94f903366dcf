"""A run or a set of references in memory, whatever the format of its file."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from annotate.edits import Edit, apply_edits, find_span_error
from cged.errors import InputError, abbreviate_list, make_line_error
from cged.formats.m2 import M2Block
from cged.parallel_text.annotator import annotate_pair, build_prediction
from cged.text.units import Labels, TextUnit
from ensemble.changes import is_punctuation_edit
from ensemble.runs import Prediction, Proposal, Run

_ID_RANGE = re.compile(r"(\d{1,9})-(\d{1,9})")


class Entry(NamedTuple):
    """One unit. A field keeps its default where the format does not hold it."""

    id: str
    line: int = 0
    source: str | None = None
    edits: Sequence[Edit] | None = None
    corrections: tuple[str, ...] = ()  # the references, or a system's outputs with the best first
    probabilities: tuple[float, ...] = ()  # of the `corrections` in an n-best list
    prediction: Prediction | None = None
    m2_block: M2Block | None = None
    unscorable: bool = False  # marked 无法标注 or NA


@dataclass(frozen=True)
class Corpus:
    """Entries by id. Without `has_ids`, an id is only a line or row number."""

    name: str
    entries: dict[str, Entry]
    has_ids: bool = True
    group: str | None = None
    model: str | None = None
    superset: Corpus | None = None  # the corpus that `select` was called on

    @classmethod
    def from_units(cls, units: Iterable[TextUnit], name: object = "the input") -> Corpus:
        """Wrap `units`. A repeated id adds its corrections to the first unit with that id."""
        entries: dict[str, Entry] = {}
        has_ids = False
        for unit in units:
            has_ids |= not unit.numbered
            entry = entries.get(unit.id) or Entry(
                unit.id, unit.line, unit.text, unit.edits, unscorable=unit.unscorable
            )
            if entry.source != unit.text:
                problem = f"the id {unit.id} has a different text on line {entry.line}"
                raise make_line_error(name, unit.line, problem)
            corrections = unit.references or filter(None, [unit.corrected])
            entries[unit.id] = entry._replace(corrections=(*entry.corrections, *corrections))
        return cls(str(name), entries, has_ids)

    def make_error(self, entry: Entry, problem: str) -> InputError:
        """An error that names the line of `entry`, or its id if it comes from no file."""
        if entry.line:
            return make_line_error(self.name, entry.line, problem)
        return InputError(f"{self.name}: unit {entry.id}: {problem}")

    @cached_property
    def sources(self) -> dict[str, str]:
        return {i: entry.source for i, entry in self.entries.items() if entry.source is not None}

    @cached_property
    def labels(self) -> Labels:
        """The shared task's edits. A bare pair is annotated, without its punctuation edits."""
        labels = {}
        for unit_id, entry in self.entries.items():
            if entry.unscorable:
                continue
            edits = entry.edits
            if edits is None:
                source = self.get_source(entry)
                edits = annotate_pair(source, self.get_corrections(entry)[0])
                edits = [edit for edit in edits if not is_punctuation_edit(source, edit)]
            labels[unit_id] = list(edits)
        return labels

    def get_source(self, entry: Entry) -> str:
        """The source text of `entry`; an InputError if no file gave it."""
        if entry.source is None:
            raise self.make_error(entry, "the source text is unknown: pass it with --input")
        return entry.source

    def get_corrections(self, entry: Entry) -> tuple[str, ...]:
        """The corrections of `entry`, or else the one that its edits give."""
        if entry.corrections:
            return entry.corrections
        from cged.text.prose import apply_prose_edits  # slow, and most runs need no prose

        source = self.get_source(entry)
        edits = entry.prediction.fix if entry.prediction else entry.edits or ()
        for edit in edits:
            if problem := find_span_error(edit, source):
                raise self.make_error(entry, problem)
        return ((apply_prose_edits if entry.prediction else apply_edits)(source, edits),)

    def select(self, ids: Iterable[object] | None) -> Corpus:
        """The entries with these `ids`, or all for None. `1-500` is a range, unless it is an id."""
        if ids is None:
            return self
        selected, unknown = set(), []
        for item in map(str, ids):
            matches = {item} & self.entries.keys()
            if not matches and (bounds := _ID_RANGE.fullmatch(item)):
                numbers = range(int(bounds[1]), int(bounds[2]) + 1)
                matches = {i for i in self.entries if i.isdecimal() and int(i) in numbers}
            selected |= matches
            if not matches:
                unknown.append(item)
        if unknown or not selected:
            problem = f"{self.name} has no id {abbreviate_list(unknown)}" if unknown else "no ids"
            raise InputError(f"--only: {problem}")
        entries = {i: entry for i, entry in self.entries.items() if i in selected}
        return replace(self, entries=entries, superset=self.superset or self)

    def to_run(self, spans: str = "word") -> Run:
        """The entries as predictions. Corrected text is annotated in the style `spans`."""
        predictions = {}
        for unit_id, entry in self.entries.items():
            if entry.prediction or entry.edits is not None:
                chosen = tuple(map(Proposal, entry.edits or ()))
                prediction = entry.prediction or Prediction(chosen=chosen)
                predictions[unit_id] = prediction._replace(id=unit_id, text=entry.source)
            elif not entry.unscorable:
                texts, unit = self.get_corrections(entry), TextUnit(unit_id, self.get_source(entry))
                ranked = list(zip(texts, entry.probabilities or [1.0], strict=False))
                predictions[unit_id] = build_prediction(unit, ranked, spans)
        return Run(self.name, predictions, self.group, self.model)
