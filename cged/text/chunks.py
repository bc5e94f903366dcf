"""Splitting a long input into chunks, so that memory use stays constant."""

from collections.abc import Iterable, Iterator

from cged.text.units import TextUnit

_MAX_UNIT_COUNT = 2000
_MAX_CHARACTER_COUNT = 32_000  # the encoder's states, which models share, take 3 KB a character


def chunk_units(units: Iterable[TextUnit]) -> Iterator[list[TextUnit]]:
    chunk: list[TextUnit] = []
    character_count = 0
    for unit in units:
        chunk.append(unit)
        character_count += len(unit.text)
        if len(chunk) == _MAX_UNIT_COUNT or character_count >= _MAX_CHARACTER_COUNT:
            yield chunk
            chunk, character_count = [], 0
    if chunk:
        yield chunk
