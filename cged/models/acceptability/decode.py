"""Prediction with the unit classifier, which says only whether a unit has any error."""

from collections.abc import Mapping, Sequence
from typing import Any

from cged.models.layers.engine import Engine
from ensemble.runs import Prediction


def classify_units(engine: Engine, texts: Sequence[str], _: Mapping[str, Any]) -> list[Prediction]:
    def classify_batch(batch: list[str]) -> list[Prediction]:
        _, mask, states = engine.encode(batch)
        outputs = engine.run("predict_error_probability", states=states, mask=mask)
        return [
            Prediction(stated_error_probability=p) for p in outputs["error_probability"].tolist()
        ]

    return engine.map_batches(classify_batch, texts)
