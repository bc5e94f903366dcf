"""Tune the bundled presets, and each bundled head's own settings, on the development sets.

    python train_scripts/tune_presets.py DATA CACHE [NAME...]

The directory CACHE keeps the models' raw runs, so a second call only tunes. Each NAME is a preset
or a head; by default, all are tuned.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from cged.config.vote_settings import dump_settings, format_settings
from cged.data.development_sets import DevelopmentSets
from cged.formats.files import write_lines
from cged.models.store.directory import ModelDirectory, write_metadata
from cged.text.segments import split_sentences
from cged.text.units import TextUnit
from cged.voting.fix_tuning import FixTuner, LabelledFixes
from cged.voting.gold import DevelopmentSet
from cged.voting.presets import PRESET_DIRECTORY
from cged.voting.replies import parse_replies
from cged.voting.run_cache import RunCache
from cged.voting.span_tuning import tune_char_spans
from cged.voting.tuning import TuningResult, tune
from ensemble.settings import RunWeights, VoteSettings

ALL_HEADS = {name: name for name in ("student", "correction", "nmt")}
BEST_MEMBERS = {
    "large": "large",
    "correction": "large:correction",
    "nmt": "large:nmt",
    "base": "base",
}
PROSE_COUNT = 500  # the lines of clean prose that are tuned on
TEXT_UNIT_COUNT = 15  # units that count as one text, in a set that has no texts
# Each set's weights in the classifiers. A corpus with one reference lacks many valid fixes, so a
# fix that it lacks counts less, and least in the typo set, which leaves most errors uncorrected.
# A needless change to an everyday sentence counts more.
FIX_SETS: dict[str, dict[str, Any]] = {
    "everyday": {"weight": 3, "negative_weight": 2.2},
    "everyday2": {"weight": 3, "negative_weight": 2.2},
    "learner_essays": {"weight": 3},
    "correct_texts": {"weight": 7},
    "clean_prose": {"weight": 2.5},
    "typos": {"weight": 2.5, "negative_weight": 0.08, "only_typos": True},
    "nlpcc": {"weight": 2, "negative_weight": 0.35},
    "diaries": {"negative_weight": 0.3},
}


class Preset(NamedTuple):
    members: Mapping[str, str]  # each run's model, the main tagger first
    objective: str
    max_fpr: float
    gate_runs: Sequence[str] = ()
    nbest: int = 0
    fix_threshold: float = 0.52  # changes under 3% of the correct everyday sentences
    mark_threshold: float = 0.7  # marks under 5% of the correct chat, letters and notices
    starts_from_tagger: bool = True  # then another head gains weight only by a clear margin


PRESETS = {
    # The highest F1 values within a set FPR. Tuning for COM gives a tighter gate, which suits the
    # 2018 set's 44% of correct units, but detects too little where most units have errors.
    "default": Preset(ALL_HEADS, "recall", 0.18, ["student"]),
    "fast": Preset({"small": "small"}, "recall", 0.18),
    "best": Preset(BEST_MEMBERS, "recall", 0.18, starts_from_tagger=False),
    "cautious": Preset(ALL_HEADS, "com", 0.05, ["student"], 0, 0.75, 0.8),
    # The three runs of Liang et al. (2020): tuned for the first correction, or for recall.
    "nbest1": Preset(ALL_HEADS, "correction_top1", 0.25, nbest=1),
    "nbest8": Preset(ALL_HEADS, "correction_top1", 0.25, nbest=8),
    "recall": Preset(ALL_HEADS, "recall", 0.5, nbest=8),
}
HEADS = {name: Preset({name: name}, "recall", 0.18) for name in (*ALL_HEADS, "small", "base")}


class PresetTuner:
    """Tunes on the development sets in the directory `data`, with runs cached in `cache`."""

    def __init__(self, data: Path, cache: Path) -> None:
        self._sets, self._cache = DevelopmentSets(data), RunCache(cache)
        self._fix_settings: dict[tuple[str, ...], VoteSettings] = {}

    def _get_units(self, set_name: str) -> list[TextUnit]:
        units: list[TextUnit] = getattr(self._sets, set_name)
        if set_name != "clean_prose":
            return units
        texts = (u.text[a:b] for u in units[:PROSE_COUNT] for a, b in split_sentences(u.text))
        return [TextUnit(str(index), text, ()) for index, text in enumerate(texts)]

    def _load_fix_sets(self, members: Mapping[str, str]) -> Iterator[DevelopmentSet]:
        """Each set twice: with every unit alone, and with its units grouped into texts."""
        for set_name, options in FIX_SETS.items():
            units = self._get_units(set_name)
            runs = self._cache.get_runs(members, units)
            # The everyday files are sorted by kind, so their texts are made of every n-th unit.
            text_count = len(units) // TEXT_UNIT_COUNT
            texts = {u.id: u.document or str(i % text_count) for i, u in enumerate(units)}
            for document_ids in ({}, texts):
                weight = options.get("weight", 1) / 2
                yield DevelopmentSet(
                    runs, units, document_ids=document_ids, **options | {"weight": weight}
                )

    def tune_fixes(self, members: Mapping[str, str]) -> VoteSettings:
        """Settings that hold the fix weights and the three classifiers for `members`."""
        if (key := tuple(members)) not in self._fix_settings:
            runs = {name: RunWeights(gate_weight=float(name == key[0])) for name in key}
            settings = VoteSettings(runs=runs, gate=ModelDirectory(members[key[0]]).settings.gate)
            sets = [LabelledFixes(s, settings) for s in self._load_fix_sets(members)]
            settings = FixTuner(sets).fit(settings)
            units = self._sets.nlpcc
            external_runs = [
                parse_replies(name, units, [[(rewrites[unit.id], 1.0)] for unit in units])
                for name, rewrites in self._sets.nlpcc_rewrites.items()
            ]
            nlpcc = DevelopmentSet(self._cache.get_runs(members, units), units)
            groups = [external_runs, *([run] for run in external_runs)]
            sets = [LabelledFixes(replace(nlpcc, external_runs=g), settings) for g in groups]
            self._fix_settings[key] = FixTuner(sets).fit_external(settings)
        return self._fix_settings[key]

    def tune(self, preset: Preset, fold_count: int) -> TuningResult:
        """Tune the submission on the 2018 set, with `fold_count` folds, and add the classifiers."""
        members, objective, max_fpr = preset[:3]
        essays = self._sets.essays
        runs = self._cache.get_runs(members, essays)
        tagger = next(iter(members))
        start = replace(ModelDirectory(members[tagger]).settings, runs={tagger: RunWeights()})
        result = tune(
            runs,
            essays,
            objective,
            max_fpr,
            nbest=preset.nbest,
            fold_count=fold_count,
            start=start if preset.starts_from_tagger else None,
            gate_runs=preset.gate_runs,
            fixes=False,
        )
        settings = tune_char_spans(
            result.settings, DevelopmentSet(runs, essays), objective, max_fpr
        )
        fixes = self.tune_fixes(members)
        result.settings = replace(
            settings,
            runs={
                n: replace(w, fix_weight=fixes.runs[n].fix_weight) for n, w in settings.runs.items()
            },
            fix=replace(fixes.get_classifier("fix"), threshold=preset.fix_threshold),
            mark=replace(fixes.get_classifier("mark"), threshold=preset.mark_threshold),
            external=fixes.external,
        )
        return result


def save_head_settings(head: str, result: TuningResult) -> None:
    directory = ModelDirectory(head)
    directory.head["vote"] = dump_settings(replace(result.settings, runs={}))
    directory.head["development_scores"] = {k: round(v, 4) for k, v in result.measures.items()}
    write_metadata(directory.path, directory.metadata)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("names", nargs="*", choices=[*HEADS, *PRESETS])
    arguments = parser.parse_args()
    tuner = PresetTuner(arguments.data, arguments.cache)
    for name in arguments.names or [*HEADS, *PRESETS]:
        result = tuner.tune((HEADS | PRESETS)[name], 4 if name in ("default", "best") else 0)
        if name in PRESETS:
            write_lines(PRESET_DIRECTORY / f"{name}.toml", format_settings(result.settings))
        else:
            save_head_settings(name, result)
        print(name, ", ".join(f"{key} {value:.4f}" for key, value in result.measures.items()))
        if result.cross_validated is not None:
            print(f"  cross-validated {result.cross_validated:.4f}")
        for run, (gain, low, high) in result.contributions.items():
            print(f"  {run} adds {gain:+.4f} ({low:+.4f} to {high:+.4f})", flush=True)


if __name__ == "__main__":
    main()
