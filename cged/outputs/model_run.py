"""Writing a model's run file, in one process or under `accelerate launch`."""

import os
from collections.abc import Callable, Iterator, Sequence

from cged.formats.files import PathLike
from cged.models.model import Model
from cged.outputs.writers import write_predictions
from cged.text.chunks import chunk_units
from cged.text.prose import predict_on_prose
from cged.text.units import TextUnit
from ensemble.runs import Prediction


def write_run(
    load: Callable[[], Model],
    units: Sequence[TextUnit],
    output_format: str,
    output: PathLike | None,
) -> None:
    """Write predictions on `units` to `output`. `load` is called once the device is set."""
    state = None
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        import torch
        from accelerate import PartialState

        state = PartialState(cpu=not torch.cuda.is_available())
    model = load()

    def iterate_predictions() -> Iterator[Prediction]:
        for chunk in chunk_units(units):
            if state is None:
                yield from predict_on_prose(model.predict, chunk)
                continue
            from accelerate.utils import gather_object

            shard = chunk[state.process_index :: state.num_processes]
            gathered = gather_object(predict_on_prose(model.predict, shard))
            by_id = {prediction.id: prediction for prediction in gathered}
            yield from (by_id[unit.id] for unit in chunk)

    if state is None or state.is_main_process:
        predictions, reference = iterate_predictions(), model.directory.reference
        write_predictions(predictions, output_format, output, group=model.group, model=reference)
    else:
        for _ in iterate_predictions():
            pass
    if state is not None:
        state.wait_for_everyone()
        state.destroy_process_group()
