"""Exact-match rates of corrected sentences."""

from collections.abc import Collection, Iterable
from statistics import fmean
from typing import NamedTuple


class SentenceRates(NamedTuple):
    fix_rate: float  # erroneous sentences whose output is a reference
    miscorrection_rate: float  # erroneous sentences changed into anything else
    overcorrection_rate: float  # correct sentences whose output is no reference


def compute_sentence_rates(sentences: Iterable[tuple[str, Collection[str], str]]) -> SentenceRates:
    """`sentences` holds (source, references, output). A correct source is its own reference."""
    fixes, miscorrections, overcorrections = [], [], []
    for source, references, output in sentences:
        if source in references:
            overcorrections.append(output not in references)
        else:
            fixes.append(output in references)
            miscorrections.append(output != source and output not in references)
    return SentenceRates(*(fmean(x or [0]) for x in (fixes, miscorrections, overcorrections)))
