"""Annotating files of corrected sentences, from people or from other systems."""

from collections.abc import Iterable

from cged.formats.documents import Document, InputOptions, make_list_document
from cged.formats.files import PathLike, warn_of_lines
from cged.formats.inputs import read_document, read_pairs
from cged.parallel_text.alignment import align_to_units, resolve_notes
from cged.parallel_text.corpus import Corpus
from cged.parallel_text.readers import read_system_output
from ensemble.runs import Prediction


def annotate_files(
    source: PathLike, corrected: PathLike | None, spans: str, options: InputOptions
) -> tuple[Document, Iterable[Prediction]]:
    """Return the source document, and a prediction for each unit that has a correction.

    Args:
        source: The sources, or the pairs if `corrected` is None.
        corrected: The corrections.
        spans: word or char.
        options: How to read `source`.
    """
    if corrected is None:
        document = make_list_document(source, read_pairs(source, options))
        inputs = Corpus.from_units((unit._replace(edits=None) for unit in document.units), source)
        pairs = resolve_notes(align_to_units(inputs, inputs)) if inputs.entries else inputs
    else:
        document = read_document(source, options, "lines")
        inputs = Corpus.from_units(document.units, source)
        pairs = read_system_output(corrected, inputs, encoding=options.encoding, on_missing="raise")
    for entry in pairs.entries.values():
        is_empty = entry.corrections and not entry.corrections[0].strip()
        if is_empty and not entry.probabilities and pairs.get_source(entry).strip():
            problem = f"no corrected sentence in {pairs.name}: write 没有错误 for no change"
            raise inputs.make_error(inputs.entries[entry.id], problem)
    lines = (inputs.entries[i].line for i, entry in pairs.entries.items() if entry.unscorable)
    warn_of_lines(source, lines, "left out, as marked 无法标注")
    predictions = pairs.to_run(spans).predictions
    return document, [
        predictions.get(unit.id) or Prediction(unit.id, unit.text)
        for unit in document.units
        if unit.id in predictions or not unit.text.strip()
    ]
