"""The development sets, on which every choice for the bundled models is made.

The 2018 set alone hides gains: its units are long exam sentences whose typos are already corrected.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cged.data import everyday
from cged.data.prepare import DEVELOPMENT, is_held_out_diary, read_official_units
from cged.formats.files import read_lines, stream_lines
from cged.formats.inputs import read_pairs, read_units
from cged.text.units import TextUnit

NLPCC_PATH = "m2/nlpcc2018_test.char.m2"
NLPCC_TUNING_COUNT = 500  # its other sentences are for reporting only


def _make_unit(number: int, text: str, corrections: tuple[str, ...]) -> TextUnit:
    return TextUnit(str(number), text, corrected=corrections[0], references=corrections)


def read_everyday_units(path: Path, has_documents: bool = False) -> list[TextUnit]:
    """The units of an everyday file. With `has_documents`, the first column names their text."""
    return [
        _make_unit(number, text, corrections)._replace(document=label if has_documents else "")
        for number, (label, text, corrections) in enumerate(everyday.read_everyday(path), 1)
    ]


@dataclass
class DevelopmentSets:
    """Units with their gold, each set read on first use. The model card describes `directory`."""

    directory: Path

    def _read_clean_units(self, name: str) -> list[TextUnit]:
        lines = enumerate(read_lines(self.directory / "large" / name), 1)
        return [_make_unit(number, line, (line,)) for number, line in lines]

    @cached_property
    def essays(self) -> list[TextUnit]:
        """The CGED 2018 test set."""
        return read_official_units(self.directory / "cged_datasets", DEVELOPMENT)

    @cached_property
    def everyday(self) -> list[TextUnit]:
        return read_everyday_units(everyday.DEVELOPMENT_PATH)

    @cached_property
    def everyday2(self) -> list[TextUnit]:
        return read_everyday_units(everyday.SECOND_DEVELOPMENT_PATH)

    @cached_property
    def learner_essays(self) -> list[TextUnit]:
        return read_everyday_units(everyday.LEARNER_ESSAYS_PATH, has_documents=True)

    @cached_property
    def correct_texts(self) -> list[TextUnit]:
        return read_everyday_units(everyday.CORRECT_TEXTS_PATH, has_documents=True)

    @cached_property
    def typos(self) -> list[TextUnit]:
        """The SIGHAN 2015 test set, whose corrections leave grammar errors in."""
        return read_pairs(self.directory / "spelling/dev.tsv")

    @cached_property
    def nlpcc(self) -> list[TextUnit]:
        units = read_units(self.directory / NLPCC_PATH)[:NLPCC_TUNING_COUNT]
        return [unit for unit in units if not unit.unscorable]

    @cached_property
    def nlpcc_rewrites(self) -> dict[str, dict[str, str]]:
        """Two language models' rewrites of every NLPCC sentence, by model and unit id."""
        ids = [unit.id for unit in read_units(self.directory / NLPCC_PATH)]
        paths = (self.directory / "m2" / name for name in ("llm_a.txt", "llm_b.txt"))
        return {path.stem: dict(zip(ids, read_lines(path), strict=True)) for path in paths}

    @cached_property
    def diaries(self) -> list[TextUnit]:
        """The held-out Lang-8 sentences, each with all its corrections."""
        corrections: dict[str, list[str]] = {}
        for line in stream_lines(self.directory / "large/lang8.tsv.xz"):
            source, *targets = line.split("\t")
            if is_held_out_diary(source):
                corrections.setdefault(source, []).extend(targets)
        pairs = enumerate(corrections.items(), 1)
        return [_make_unit(number, source, tuple(targets)) for number, (source, targets) in pairs]

    @cached_property
    def clean_prose(self) -> list[TextUnit]:
        return self._read_clean_units("dev_clean_prose.txt.xz")

    @cached_property
    def clean_simple(self) -> list[TextUnit]:
        return self._read_clean_units("dev_clean_simple.txt.xz")
