"""Gold data of any form, converted for tuning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from annotate.edits import MAX_ANSWERS, Edit
from cged.errors import InputError
from cged.parallel_text.annotator import annotate_pair
from cged.text.units import Labels, TextUnit
from ensemble.candidates import get_shared_texts
from ensemble.changes import is_punctuation_edit
from ensemble.runs import Run

Gold = Labels | Sequence[TextUnit]
"""Edits by unit id, or units that have edits or corrections."""


@dataclass
class DevelopmentSet:
    """Runs with their gold. The fields from `weight` on apply to the tuning of corrected text."""

    runs: Sequence[Run]
    gold: Gold
    weight: float = 1.0  # of each of its examples
    negative_weight: float = 1.0  # of a fix that the gold lacks; lower if the gold is incomplete
    only_typos: bool = False  # the gold leaves other errors uncorrected
    max_overcorrection_rate: float = 1.0  # of correct units, the ratio that may be changed
    external_runs: Sequence[Run] = ()
    document_ids: Mapping[str, str] = field(default_factory=dict)

    def get_texts(self) -> dict[str, str | None]:
        """The runs' text of each gold unit. Raises InputError if the runs lack one."""
        texts = get_shared_texts(self.runs)
        ids = list(self.gold) if isinstance(self.gold, dict) else [unit.id for unit in self.gold]
        if not ids:
            raise InputError("the gold has no units")
        if missing := [unit_id for unit_id in ids if unit_id not in texts]:
            raise InputError(
                f"the runs lack {len(missing)} of the gold's {len(ids)} units, such as"
                f" {missing[0]}: they are over different inputs"
            )
        return {unit_id: texts[unit_id] for unit_id in ids}


def get_gold_labels(gold: Gold) -> Labels:
    """The edits that a submission is scored on. Of several references, `gold`'s first counts."""

    def get_edits(unit: TextUnit) -> list[Edit]:
        if unit.edits is not None:
            return list(unit.edits)
        edits = annotate_pair(unit.text, unit.corrected or unit.text)
        return [edit for edit in edits if not is_punctuation_edit(unit.text, edit)]

    return gold if isinstance(gold, dict) else {unit.id: get_edits(unit) for unit in gold}


def _split_by_answer(edits: Sequence[Edit]) -> list[list[Edit]]:
    """One reference with the first answers of `edits`, one with the second, and so on."""
    count = min(max((len(edit.answers) for edit in edits), default=1) or 1, MAX_ANSWERS)
    return [
        [edit._replace(answers=edit.answers[rank : rank + 1] or edit.answers[:1]) for edit in edits]
        for rank in range(count)
    ]


def get_reference_edits(gold: Gold, texts: Mapping[str, str]) -> dict[str, list[list[Edit]]]:
    """The edits of each accepted correction, for the units of `gold` that are in `texts`."""
    if isinstance(gold, dict):
        gold = [TextUnit(i, texts[i], tuple(edits)) for i, edits in gold.items() if i in texts]
    references = {}
    for unit in gold:
        if (text := texts.get(unit.id)) is None:
            continue
        if unit.edits is not None and len(unit.references) < 2 and unit.text == text:
            references[unit.id] = _split_by_answer([e for e in unit.edits if e.is_within(text)])
        else:
            corrections = unit.references or (unit.corrected or unit.target,)
            references[unit.id] = [annotate_pair(text, target, "char") for target in corrections]
    return references
