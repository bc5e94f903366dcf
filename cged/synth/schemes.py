"""The ways in which `cged synth` makes errors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from random import Random

from cged.synth.corruption import Corruption, apply_corruptions
from cged.synth.patterns import PatternCorrupter
from cged.synth.rules import RuleCorrupter
from cged.synth.tables import ConfusionTables
from cged.synth.typing_errors import add_typing_error
from cged.synth.typos import TypoCorrupter
from cged.text.units import TextUnit

# The `learner` scheme draws one of the others for each sentence.
_LEARNER_WEIGHTS = {"rules": 35, "patterns": 30, "typos": 25, "punctuation": 10}
SCHEMES = ("learner", *_LEARNER_WEIGHTS, "typing", "random", "model")


@dataclass(frozen=True)
class SynthesisConfig:
    scheme: str = "learner"
    seed: int = 1
    only_changed: bool = False
    # For the random scheme alone:
    word_rate: float = 0.08
    character_rate: float = 0.015
    thesaurus: tuple[tuple[str, ...], ...] = ()


def _build_random_corrupter(
    config: SynthesisConfig, tables: ConfusionTables
) -> Callable[[TextUnit, Random], TextUnit]:
    from cged.synth.confusions import ConfusionSampler  # pypinyin is slow to import
    from cged.synth.random_errors import RandomCorrupter

    corrupter = RandomCorrupter(
        ConfusionSampler(tables, config.thesaurus), config.word_rate, config.character_rate
    )

    def corrupt_unit(unit: TextUnit, rng: Random) -> TextUnit:
        clean = unit.target  # this scheme cannot keep a unit's own errors
        text, edits = corrupter.corrupt_sentence(clean, rng)
        return unit._replace(text=text, edits=edits, corrected=clean)

    return corrupt_unit


@cache
def build_corrupter(config: SynthesisConfig) -> Callable[[TextUnit, Random], TextUnit]:
    """A function that adds the errors of `config` to a unit. The scheme `model` has none."""
    tables = ConfusionTables.load_bundled()
    if config.scheme == "random":
        return _build_random_corrupter(config, tables)
    generators: dict[str, Callable[[str, Random], list[Corruption]]] = {
        "rules": RuleCorrupter(tables.rule_weights, punctuation=False),
        "patterns": PatternCorrupter(tables.patterns, tables.vocabulary),
        "typos": TypoCorrupter(tables.typos, tables.vocabulary),
        "punctuation": RuleCorrupter(tables.rule_weights, punctuation=True),
    }
    if config.scheme == "typing":
        return partial(add_typing_error, generators["typos"])
    weights = _LEARNER_WEIGHTS if config.scheme == "learner" else {config.scheme: 1}

    def corrupt_unit(unit: TextUnit, rng: Random) -> TextUnit:
        (name,) = rng.choices(list(weights), list(weights.values()))
        return apply_corruptions(unit, generators[name](unit.text, rng))

    return corrupt_unit
