"""The Python call that marks a teacher's files."""

import os
from collections.abc import Sequence
from dataclasses import replace

from cged.errors import InputError
from cged.formats.directories import read_sources
from cged.formats.documents import InputOptions
from cged.formats.files import PathLike, get_suffix
from cged.outputs.targets import check_output
from cged.outputs.writers import FORMATS, choose_format, write_predictions
from cged.pipeline import Diagnoser, load


def mark_files(
    sources: PathLike | Sequence[PathLike],
    output: PathLike,
    diagnoser: Diagnoser | None = None,
    *,
    language: str | None = None,
    force: bool = False,
    **input_options: str | None,
) -> None:
    """Mark `sources`, which are files or directories, into the .docx or .html file `output`.

    With no `diagnoser`, the default one is loaded. Reasons are in `language`. `force` replaces a
    file that cged did not write. `input_options` are `layout`, `text_column`, `name_column` and
    `encoding`, as on the command line.
    """
    if get_suffix(output) not in (".docx", ".html", ".htm"):
        raise InputError(f"output={str(output)!r} must end in .docx or .html")
    paths = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    output_format = choose_format(None, output)
    document = read_sources(paths, InputOptions(**input_options))
    check_output(output_format, output, document, paths, force=force)
    diagnoser = diagnoser or load()
    language = language or diagnoser.language
    is_shown = diagnoser.options.suggestions
    is_needed = FORMATS[output_format].needs_suggestions
    options = replace(diagnoser.options, suggestions=is_shown or is_needed)
    predictions = diagnoser.predict(document.units, language=language, options=options)
    write_predictions(
        predictions, output_format, output, document, language=language, show_suggestions=is_shown
    )
