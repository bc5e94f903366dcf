"""F0.5 over character edits with several references, counted as ChERRANT counts it."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, product
from operator import add
from typing import NamedTuple

import numpy as np

from annotate.cherrant import extract_character_edits
from annotate.edits import Edit
from annotate.segment import remove_whitespace
from cged.formats.m2 import is_written_in_traditional
from cged.parallel_text.corpus import Corpus, Entry
from cged.scoring.counts import F05Scores
from cged.scoring.evaluation import Evaluation, Matches
from cged.scoring.hypotheses import get_hypotheses, get_scorable_entries
from cged.text.chinese_script import to_simplified


class ReferenceMatch(NamedTuple):
    """A run's edits of one sentence, against one reference."""

    edits: list[Edit]
    reference: list[Edit]
    matches: Matches
    counts: F05Scores


def _rank_as_cherrant(totals: F05Scores) -> tuple[float, ...]:
    return round(totals.f05, 4), totals.tp, -totals.fp, -totals.fn


class F05Evaluation(Evaluation[F05Scores]):
    """Takes the sentences in order, each with the candidate whose running totals rank highest."""

    def __init__(
        self,
        metric: str,
        texts: Mapping[str, str],
        candidates: Mapping[str, Sequence[ReferenceMatch]],
        rank: Callable[[F05Scores], tuple[float, ...]] = _rank_as_cherrant,
    ) -> None:
        self._chosen: dict[str, ReferenceMatch] = {}
        totals = F05Scores(0, 0, 0)
        for unit_id, matches in candidates.items():
            sums = [F05Scores(*map(add, totals, match.counts, strict=True)) for match in matches]
            totals = max(sums, key=rank) if sums[1:] else sums[0]
            self._chosen[unit_id] = matches[sums.index(totals)]
        counts = np.array([match.counts for match in self._chosen.values()]).T
        gold = {unit_id: match.reference for unit_id, match in self._chosen.items()}
        run = {unit_id: match.edits for unit_id, match in self._chosen.items()}
        super().__init__(metric, F05Scores, list(gold), counts, gold, run, texts)

    def get_matches(self) -> dict[str, Matches]:
        return {unit_id: match.matches for unit_id, match in self._chosen.items()}


def extract_scored_edits(source: str, corrected: str) -> list[Edit]:
    """The edits from `source` to `corrected`, without whitespace and in simplified script.

    As in ChERRANT, the edits of all alignments of equal cost are pooled, repeats included.
    """
    source, corrected = remove_whitespace(source), to_simplified(remove_whitespace(corrected))
    if is_written_in_traditional(source):
        source = to_simplified(source)
    return [edit for edits in extract_character_edits(source, corrected) for edit in edits]


def _simplify_answers(edit: Edit) -> Edit:
    answers = tuple(map(to_simplified, edit.answers))
    return edit if answers == edit.answers else edit._replace(answers=answers)


def _list_edit_sets(entry: Entry, by_word: bool) -> list[list[Edit]]:
    """The edits of each of an entry's corrections. M2 by character states them itself."""
    block, source = entry.m2_block, entry.source or ""
    if block is None or by_word or source != remove_whitespace(source):
        return [extract_scored_edits(source, text) for text in entry.corrections]
    return [
        [_simplify_answers(edit) for edit in edits if edit.replacement is not None]
        for alignments in block.references
        for edits in block.expand_alternatives([*chain(*alignments)])
    ]


def _is_by_word(corpus: Corpus) -> bool:
    return any(entry.m2_block and entry.m2_block.by_word for entry in corpus.entries.values())


def _match_edits(edits: list[Edit], reference: list[Edit]) -> ReferenceMatch:
    """Types are ignored. A hit counts as often as the reference lists it."""
    predicted = {(edit.bounds, edit.replacement) for edit in edits}
    expected = {(edit.bounds, edit.replacement) for edit in reference}
    matches = Matches(
        [edit for edit in reference if (edit.bounds, edit.replacement) in predicted],
        [edit for edit in edits if (edit.bounds, edit.replacement) not in expected],
        [edit for edit in reference if (edit.bounds, edit.replacement) not in predicted],
    )
    return ReferenceMatch(edits, reference, matches, F05Scores(*map(len, matches)))


class F05Scorer:
    """Scores corrected texts against `references`. Alignments are cached, for tuning."""

    def __init__(self, references: Corpus) -> None:
        entries, by_word = get_scorable_entries(references), _is_by_word(references)
        self._references = references
        self._edit_sets = {entry.id: _list_edit_sets(entry, by_word) for entry in entries}
        self._texts = {i: remove_whitespace(references.sources[i]) for i in self._edit_sets}
        self._cache: dict[tuple[str, str], list[ReferenceMatch]] = {}

    def match_references(self, unit_id: str, corrected: str) -> list[ReferenceMatch]:
        """`corrected` against each reference of the unit `unit_id`."""
        if (unit_id, corrected) not in self._cache:
            edits = extract_scored_edits(self._texts[unit_id], corrected)
            matches = [_match_edits(edits, expected) for expected in self._edit_sets[unit_id]]
            self._cache[unit_id, corrected] = matches
        return self._cache[unit_id, corrected]

    def evaluate(self, corrected: Mapping[str, str]) -> F05Evaluation:
        """Score `corrected` texts by id. A missing one counts as unchanged."""
        texts = self._texts
        candidates = {i: self.match_references(i, corrected.get(i, texts[i])) for i in texts}
        return F05Evaluation("f05", texts, candidates)

    def evaluate_run(self, run: Corpus) -> F05Evaluation:
        """Score `run`, which is aligned to the references."""
        hypotheses, by_word = get_hypotheses(run, self._references), _is_by_word(run)
        candidates = {}
        for unit_id, expected in self._edit_sets.items():
            entry = run.entries.get(unit_id)
            if entry and entry.m2_block and not entry.unscorable:
                pairs = product(_list_edit_sets(entry, by_word), expected)
                candidates[unit_id] = [_match_edits(*pair) for pair in pairs]
            else:
                candidates[unit_id] = self.match_references(unit_id, hypotheses[unit_id])
        return F05Evaluation("f05", self._texts, candidates)
