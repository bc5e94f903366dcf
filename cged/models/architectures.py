"""The registry of head architectures. Importing it loads no PyTorch."""

from collections.abc import Callable, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple

from cged.models.layers.engine import Engine
from ensemble.runs import Prediction

type Decoder = Callable[[Engine, Sequence[str], Mapping[str, Any]], list[Prediction]]
"""Maps an engine, text segments and inference settings to one prediction for each segment."""


class Architecture(NamedTuple):
    group: str  # the voting group of its runs
    decoder_name: str | None  # None if it only pre-trains an encoder

    @property
    def decode(self) -> Decoder | None:
        """The decoder, imported on first use so that start-up loads only those that run."""
        return resolve_name(f"cged.models.{self.decoder_name}") if self.decoder_name else None


ARCHITECTURES = {
    "position_tagger": Architecture("position", "position.decode:decode_spans"),
    "character_tagger": Architecture("correction", "correction.decode:decode_iteratively"),
    "edit_tagger": Architecture("correction", "correction.edit_decode:decode_edit_tags"),
    "edit_decoder": Architecture("nmt", "nmt.edit_decode:decode_edit_sequences"),
    "transformer": Architecture("nmt", "nmt.transformer_decode:decode_rewrites"),
    "unit_classifier": Architecture("acceptability", "acceptability.decode:classify_units"),
    "syntax": Architecture("syntax", None),
}
