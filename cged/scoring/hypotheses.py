"""The texts that a metric of corrected text compares."""

from collections.abc import Iterator

from annotate.segment import remove_whitespace
from cged.errors import InputError, log
from cged.parallel_text.corpus import Corpus, Entry


def get_scorable_entries(references: Corpus) -> list[Entry]:
    """The entries of `references` that a metric of corrected text counts, with corrections."""
    entries = [entry for entry in references.entries.values() if not entry.unscorable]
    if not entries:
        raise InputError(f"{references.name} has no sentence that can be scored")
    for index, entry in enumerate(entries):
        if not entry.corrections:
            if entry.source is None or any(e.replacement is None for e in entry.edits or ()):
                problem = "no corrected sentence: this metric needs M2 or a table of corrections"
                raise references.make_error(entry, problem)
            entries[index] = entry._replace(corrections=references.get_corrections(entry))
    return entries


def get_hypotheses(run: Corpus, references: Corpus) -> dict[str, str]:
    """The corrected text of `run` for each unit of `references`; the source if it has none."""
    hypotheses, empty_count = dict(references.sources), 0
    for unit_id, entry in run.entries.items():
        if entry.m2_block and entry.m2_block.unparsed_error_count:
            raise run.make_error(entry, "an edit lies outside this sentence")
        reference = references.entries.get(unit_id)
        if reference and unit_id in hypotheses and not (entry.unscorable or reference.unscorable):
            text = run.get_corrections(entry)[0]
            empty_count += bool(hypotheses[unit_id].strip()) and not text.strip()
            hypotheses[unit_id] = text
    if empty_count:
        log.warning("%s: %d empty outputs count as deleting the sentence", run.name, empty_count)
    return hypotheses


def pair_texts(run: Corpus, references: Corpus) -> Iterator[tuple[str, str, str, list[str]]]:
    """Each scorable unit's id, source, hypothesis and references, without whitespace."""
    entries, hypotheses = get_scorable_entries(references), get_hypotheses(run, references)
    for entry in entries:
        texts = references.sources[entry.id], hypotheses[entry.id], *entry.corrections
        source, hypothesis, *corrections = map(remove_whitespace, texts)
        yield entry.id, source, hypothesis, corrections
