"""Corrupting a stream of units on all cores, in order."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from random import Random

from cged.data.corpora import annotate_unit
from cged.data.parallel import map_chunks
from cged.data.simplify import simplify_unit
from cged.synth.schemes import SynthesisConfig, build_corrupter
from cged.text.units import TextUnit


def select_shard(units: Iterable[TextUnit], index: int, count: int) -> Iterator[TextUnit]:
    """Every `count`-th unit from the `index`-th on. Each has its number in `units` as its line."""
    for number, unit in enumerate(units, 1):
        if number % count == index % count and (unit.edits or unit.text.strip()):
            text = unit.text if unit.edits else unit.text.strip()
            yield TextUnit(str(number), text, unit.edits, unit.corrected, number)


def create_unit_rng(seed: int, unit: TextUnit) -> Random:
    """Seeded by line, so that the output does not depend on workers, batches or shards."""
    return Random(seed << 40 | unit.line)


def _corrupt_chunk(config: SynthesisConfig, units: Sequence[TextUnit]) -> list[TextUnit]:
    corrupt_unit, results = build_corrupter(config), []
    for unit in units:
        original = annotate_unit(simplify_unit(unit))
        corrupted = corrupt_unit(original, create_unit_rng(config.seed, unit))
        if corrupted.text != original.text or not config.only_changed:
            results.append(corrupted)
    return results


def synthesize_corpus(
    units: Iterable[TextUnit], config: SynthesisConfig, worker_count: int | None = None
) -> Iterator[TextUnit]:
    """`units` from `select_shard`, with the errors of `config` added."""
    return map_chunks(partial(_corrupt_chunk, config), units, worker_count)
