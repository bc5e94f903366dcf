"""Models' raw predictions, kept on disk by text, so that repeated tuning runs no model."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from cged.formats.files import read_lines
from cged.formats.run_file import format_run_line
from cged.formats.run_records import parse_run_records
from cged.models.model import load_model, share_encoder_states
from cged.models.store.directory import ModelDirectory
from cged.text.chunks import chunk_units
from cged.text.units import TextUnit
from ensemble.runs import Prediction, Run


class RunCache:
    """One run file in `directory` for each head of each model, named by the weights' digest."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        self._open_model = cache(ModelDirectory)
        self._load_model = cache(load_model)
        self._read_predictions = cache(self._read_file)

    def get_path(self, reference: str) -> Path:
        model = self._open_model(reference)
        return self._directory / f"{model.digest[:12]}.{model.head_name}.jsonl"

    @staticmethod
    def _read_file(path: Path) -> dict[str | None, Prediction]:
        records = parse_run_records(read_lines(path), path) if path.exists() else ()
        return {record.text: record.to_prediction() for _, record in records}

    def get_runs(self, references: Mapping[str, str], units: Sequence[TextUnit]) -> list[Run]:
        """A run on `units` for each name and model in `references`. New texts are predicted."""
        known = {r: self._read_predictions(self.get_path(r)) for r in references.values()}
        texts = dict.fromkeys(u.text for u in units if any(u.text not in k for k in known.values()))
        for chunk in chunk_units(TextUnit("", text) for text in texts):
            incomplete = (r for r in known if any(unit.text not in known[r] for unit in chunk))
            models = share_encoder_states({r: self._load_model(r) for r in incomplete})
            for reference, model in models.items():
                predictions = model.propose([u for u in chunk if u.text not in known[reference]])
                with self.get_path(reference).open("a", encoding="utf-8") as file:
                    for prediction in predictions:
                        line_id = str(len(known[reference]))
                        print(format_run_line(prediction._replace(id=line_id)), file=file)
                        known[reference][prediction.text] = prediction
        return [
            Run(
                name,
                {unit.id: known[reference][unit.text]._replace(id=unit.id) for unit in units},
                self._open_model(reference).group,
                reference,
            )
            for name, reference in references.items()
        ]
