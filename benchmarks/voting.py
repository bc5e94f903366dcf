"""Score the vote with external systems, and time the vote and its tuning.

    python benchmarks/voting.py DATA CACHE [--ensemble NAME] [--copies 1 10]

The units are NLPCC 2018's last 1,500, which nothing was tuned on, and the external systems are two
language models. CACHE keeps the models' raw runs. Times are CPU seconds without the models.
"""

import argparse
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from annotate.edits import apply_edits
from cged.data.development_sets import NLPCC_PATH, NLPCC_TUNING_COUNT, DevelopmentSets
from cged.formats.inputs import read_units
from cged.parallel_text.corpus import Corpus
from cged.scoring.f05 import F05Scorer
from cged.text.units import TextUnit
from cged.voting.options import DecisionOptions
from cged.voting.presets import list_models, load_settings
from cged.voting.replies import parse_replies
from cged.voting.run_cache import RunCache
from cged.voting.selection import select_edits
from cged.voting.tuning import tune
from ensemble.runs import Run
from ensemble.settings import VoteSettings


def print_scores(
    units: Sequence[TextUnit],
    runs: Sequence[Run],
    settings: VoteSettings,
    external_runs: Sequence[Run],
) -> None:
    select = partial(select_edits, runs, settings, "fix", None)
    outputs = {"ours": select()}
    for run in external_runs:
        outputs[f"{run.name} alone"] = list(run.predictions.values())
        outputs[f"ours with {run.name}"] = select([run])
    outputs["ours with all"] = select(external_runs)
    scorer = F05Scorer(Corpus.from_units(units))
    for name, predictions in outputs.items():
        scores = scorer.evaluate(
            {p.id: apply_edits(p.text or "", p.fix) for p in predictions}
        ).get_scores()
        print(f"{name}: P {scores.precision:.3f}, R {scores.recall:.3f}, F0.5 {scores.f05:.3f}")


def repeat_run(run: Run, copy_count: int) -> Run:
    copies = (
        p._replace(id=f"{p.id}.{n}") for n in range(copy_count) for p in run.predictions.values()
    )
    return replace(run, predictions={prediction.id: prediction for prediction in copies})


def print_times(
    units: Sequence[TextUnit],
    runs: Sequence[Run],
    settings: VoteSettings,
    external_runs: Sequence[Run],
    copy_count: int,
) -> None:
    gold = [
        u._replace(id=f"{u.id}.{n}") for n in range(copy_count) for u in units if not u.unscorable
    ]
    runs, external_runs = ([repeat_run(r, copy_count) for r in rs] for rs in (runs, external_runs))
    select = partial(select_edits, runs, settings)
    jobs: dict[str, Callable[[], object]] = {
        "submission": partial(select, "submission"),
        "--spans char": partial(select, "submission", DecisionOptions(by_character=True)),
        "corrected text": partial(select, "fix"),
        "--with": partial(select, "fix", None, external_runs),
        "tune": partial(tune, runs, gold),
        "tune --objective f05": partial(tune, runs, gold, "f05"),
    }
    for name, job in jobs.items():
        start_time = time.process_time()
        job()
        print(
            f"{name}, {len(units) * copy_count:,} units: {time.process_time() - start_time:.2f} s",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--ensemble", default="default")
    parser.add_argument("--copies", type=int, nargs="*", default=[1, 10])
    arguments = parser.parse_args()
    logging.getLogger("cged").setLevel(logging.ERROR)
    units = read_units(arguments.data / NLPCC_PATH)[NLPCC_TUNING_COUNT:]
    settings = load_settings(arguments.ensemble)
    runs = RunCache(arguments.cache).get_runs(list_models(settings), units)
    external_runs = [
        parse_replies(name, units, [[(rewrites[unit.id], 1.0)] for unit in units])
        for name, rewrites in DevelopmentSets(arguments.data).nlpcc_rewrites.items()
    ]
    print_scores(units, runs, settings, external_runs)
    for copy_count in arguments.copies:
        print_times(units, runs, settings, external_runs, copy_count)


if __name__ == "__main__":
    main()
