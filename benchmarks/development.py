"""Score a preset on the development sets, or on the sets that are for reporting only.

    python benchmarks/development.py DATA [SET...] [--ensemble NAME] [--cache DIRECTORY] [--limit N]

The model card describes the directory DATA. By default, every development set is scored; `cged2020`
and `nlpcc_report` are scored only when named. `--cache` keeps the models' raw runs between calls.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import batched
from pathlib import Path

from rapidfuzz.distance import Levenshtein

import cged
from annotate.edits import apply_edits
from cged.data.development_sets import NLPCC_PATH, NLPCC_TUNING_COUNT, DevelopmentSets
from cged.data.everyday import DEVELOPMENT_PATH, read_everyday
from cged.formats.inputs import read_units
from cged.parallel_text.corpus import Corpus
from cged.parallel_text.readers import read_references
from cged.pipeline import Diagnoser
from cged.scoring.evaluation import CgedEvaluation
from cged.scoring.f05 import F05Scorer
from cged.scoring.sentence_rates import compute_sentence_rates
from cged.text.units import Labels, TextUnit
from cged.voting.presets import list_models, load_settings
from cged.voting.run_cache import RunCache
from ensemble.runs import Run, Use

Measures = dict[str, float]
Units = Sequence[TextUnit]
PARAGRAPH_SENTENCE_COUNT = 5


class CachedDiagnoser(Diagnoser):
    """The preset `name`, with its models' raw runs kept in `directory`."""

    def __init__(self, name: str, directory: Path) -> None:
        super().__init__(load_settings(name), {})
        self._cache = RunCache(directory)

    def _run_models(self, units: Units, use: Use, has_external: bool) -> list[Run]:
        return self._cache.get_runs(list_models(self.settings), units)


def correct_units(model: Diagnoser, units: Units) -> dict[str, str]:
    return {p.id: apply_edits(p.text or "", p.fix) for p in model.predict(units, "fix")}


def score_submission(model: Diagnoser, units: Units, gold: Labels) -> Measures:
    run = {prediction.id: prediction.edits for prediction in model.predict(units, "submission")}
    return CgedEvaluation(run, gold).get_scores().get_measures()


def score_sentences(model: Diagnoser, units: Units) -> Measures:
    outputs = correct_units(model, units)
    return compute_sentence_rates((u.text, u.references, outputs[u.id]) for u in units)._asdict()


def score_kinds(model: Diagnoser, units: Units) -> Measures:
    """The fix rate of each kind of the everyday `units`."""
    by_kind = defaultdict(list)
    for example, unit in zip(read_everyday(DEVELOPMENT_PATH), units, strict=True):
        by_kind[example.kind].append(unit)
    del by_kind["correct"]
    return {kind: score_sentences(model, group)["fix_rate"] for kind, group in by_kind.items()}


def score_paragraphs(model: Diagnoser, units: Units) -> Measures:
    """The fix rate of the erroneous `units`, alone and joined into paragraphs."""
    faulty = [u for u in units if u.text not in u.references and u.text[-1] in "。！？"]
    groups = list(batched(faulty, PARAGRAPH_SENTENCE_COUNT, strict=False))
    paragraphs = [TextUnit(group[0].id, "".join(u.text for u in group)) for group in groups]
    fixed_count = 0
    for group, prediction in zip(groups, model.predict(paragraphs, "fix"), strict=True):
        offset = 0
        for unit in group:
            edits = [
                e.shift(-offset) for e in prediction.fix if 0 < e.start - offset <= len(unit.text)
            ]
            fixed_count += apply_edits(unit.text, edits) in unit.references
            offset += len(unit.text)
    return {
        "alone": score_sentences(model, faulty)["fix_rate"],
        "joined": fixed_count / len(faulty),
    }


def score_typos(model: Diagnoser, units: Units) -> Measures:
    """A typo is fixed where the output, aligned with the correction, has the right character."""
    outputs, is_fixed = correct_units(model, units), []
    for unit in units:
        target = unit.corrected or unit.text
        blocks = Levenshtein.editops(target, outputs[unit.id]).as_matching_blocks()
        matched = {index for block in blocks for index in range(block.a, block.a + block.size)}
        pairs = enumerate(zip(unit.text, target, strict=False))
        is_fixed += [index in matched for index, (old, new) in pairs if old != new]
    return {"fix_rate": sum(is_fixed) / len(is_fixed)}


def score_f05(model: Diagnoser, units: Units) -> Measures:
    scorer = F05Scorer(Corpus.from_units(units))
    return scorer.evaluate(correct_units(model, units)).get_scores().get_measures()


def score_correct_text(model: Diagnoser, units: Units) -> Measures:
    predictions = list(model.predict(units))
    return {
        "marked": sum(bool(prediction.marks) for prediction in predictions) / len(units),
        "changed": sum(bool(prediction.fix) for prediction in predictions) / len(units),
    }


def print_measures(name: str, measures: Mapping[str, float]) -> None:
    print(
        f"{name}:", ", ".join(f"{key} {value:.3f}" for key, value in measures.items()), flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--ensemble", default="default")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--limit", type=int, help="Score only the first units of each set.")
    arguments = parser.parse_args()
    name, data = arguments.ensemble, arguments.data
    model = CachedDiagnoser(name, arguments.cache) if arguments.cache else cged.load(name)
    sets = DevelopmentSets(data)
    scorers: dict[str, Callable[[Diagnoser, Units], Measures]] = {
        "everyday": score_sentences,
        "everyday2": score_sentences,
        "learner_essays": score_sentences,
        "typos": score_typos,
        "nlpcc": score_f05,
        "diaries": score_f05,
        "correct_texts": score_correct_text,
        "clean_prose": score_correct_text,
        "clean_simple": score_correct_text,
        "nlpcc_report": score_f05,
    }
    for set_name in arguments.sets or ["cged2018", "kinds", "paragraphs", *list(scorers)[:-1]]:
        if set_name == "cged2018":
            units = sets.essays[: arguments.limit]
            gold = {unit.id: list(unit.edits or ()) for unit in units}
            print_measures(set_name, score_submission(model, units, gold))
        elif set_name == "cged2020":
            directory = data / "cged_datasets/cged2020"
            gold = read_references(directory / "truth_2020-m.txt").labels
            print_measures(
                set_name, score_submission(model, read_units(directory / "test_2020-m.txt"), gold)
            )
        elif set_name in ("kinds", "paragraphs"):
            score = score_kinds if set_name == "kinds" else score_paragraphs
            print_measures(f"everyday {set_name}", score(model, sets.everyday))
        elif set_name in scorers:
            is_report = set_name == "nlpcc_report"
            units = (
                read_units(data / NLPCC_PATH)[NLPCC_TUNING_COUNT:]
                if is_report
                else getattr(sets, set_name)
            )
            units = units[: arguments.limit]
            alone = [unit._replace(document="") for unit in units]
            print_measures(f"{set_name}, each alone", scorers[set_name](model, alone))
            together = [unit._replace(document=unit.document or set_name) for unit in units]
            print_measures(f"{set_name}, as whole texts", scorers[set_name](model, together))
        else:
            parser.error(f"unknown set {set_name}")


if __name__ == "__main__":
    main()
