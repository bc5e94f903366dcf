"""Sentence-level scores for Chinese spelling correction, as in the SIGHAN bake-offs."""

from dataclasses import dataclass
from typing import Any

from rapidfuzz.distance import Hamming, Levenshtein

from cged.errors import abbreviate_list, log
from cged.parallel_text.corpus import Corpus
from cged.scoring.counts import Counts, LevelScores, divide_or_zero
from cged.scoring.evaluation import Evaluation
from cged.scoring.hypotheses import pair_texts


@dataclass(frozen=True)
class CscScores(LevelScores):
    """At a lenient level, a wrong change to an erroneous sentence is no false positive."""

    level_names = ("detection", "correction", "lenient_detection", "lenient_correction")
    detection: Counts
    correction: Counts
    lenient_detection: Counts
    lenient_correction: Counts

    def to_dict(self) -> dict[str, Any]:
        record = super().to_dict()
        true_negatives = self.correct_units - self.false_positives
        for name in self.level_names:
            counts = self.get_level(name)
            accuracy = divide_or_zero(counts.tp + true_negatives, counts.gold + self.correct_units)
            record[name] |= {"tp": counts.tp, "fp": counts.fp, "fn": counts.fn}
            record[name]["accuracy"] = accuracy
        return record


def _find_changes(source: str, text: str) -> list[tuple[str, int]]:
    """The operation and the source offset of each character that `text` changes."""
    distance = Hamming if len(text) == len(source) else Levenshtein
    return [(step.tag, step.src_pos) for step in distance.editops(source, text)]


def _count_statistics(source: str, hypothesis: str, references: list[str]) -> list[float]:
    is_flagged = hypothesis != source
    # The source may be one of several references. Then a listed correction is still a hit.
    is_corrected = is_flagged and hypothesis in references
    is_erroneous = is_corrected or source not in references
    changes = _find_changes(source, hypothesis)
    is_detected = is_erroneous and any(changes == _find_changes(source, r) for r in references)
    is_false_positive = is_flagged and not is_erroneous
    row: list[float] = [is_false_positive, not is_erroneous]
    for is_hit in is_detected, is_corrected:
        row += is_hit, is_flagged, is_erroneous
    for is_hit in is_detected, is_corrected:
        row += is_hit, is_hit or is_false_positive, is_erroneous
    return list(map(int, row))


def evaluate_csc(run: Corpus, references: Corpus) -> Evaluation[CscScores]:
    """Score `run`, which is aligned to `references`."""
    counts, resized_ids = {}, []
    for unit_id, source, hypothesis, corrections in pair_texts(run, references):
        counts[unit_id] = _count_statistics(source, hypothesis, corrections)
        if any(len(text) != len(source) for text in corrections):
            resized_ids.append(unit_id)
    if resized_ids:
        notice = "%s is no spelling set: its references change the length of units %s"
        log.warning(notice, references.name, abbreviate_list(resized_ids))
    return Evaluation.from_counts("csc", CscScores, counts)
