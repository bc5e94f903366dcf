"""Fetching the organisers' data, and saying where the other corpora are."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cged.errors import InputError

OFFICIAL_REPOSITORY_URL = "https://github.com/blcuicall/cged_datasets.git"
_NO_TERMS = "no terms stated"


class CorpusSource(NamedTuple):
    name: str  # as the recipes call it
    description: str
    origin: str  # owners and repositories on GitHub
    terms: str


CORPUS_SOURCES = (
    CorpusSource("hsk, tocfl", "CGED 2014-2020", "blcuicall/cged_datasets", "CC BY-NC-ND 4.0"),
    CorpusSource("essays", "TOCFL essays", "NYCU-NLP/TOCFL", _NO_TERMS),
    CorpusSource("pairs", "Further CGED pairs", "FromATP/gector", "CGED's terms"),
    CorpusSource("pairs", "HSK corrections", "THUKElab/LLM4CGEC, HarveyXYZ/TECF_CGED", _NO_TERMS),
    CorpusSource("partial", "SIGHAN 2013-2015 typos", "onebula/sighan_raw", _NO_TERMS),
    CorpusSource(
        "partial",
        "HSK word order",
        "ntunlplab/Chinese-Word-Ordering-Errors-Detection-and-Correction-Corpus",
        _NO_TERMS,
    ),
    CorpusSource(
        "lang8, hsk_pairs",
        "Lang-8 (NLPCC 2018) and BLCU's HSK corpus, as released with MuCGEC",
        "timberding/Knowledge-driven-spoken-dialogue",
        _NO_TERMS,
    ),
    CorpusSource("cscd", "CSCD-NS: native writers' typos", "ktlKTL/C-LLM", _NO_TERMS),
    CorpusSource("wang271k", "Synthetic typos (Wang et al. 2018)", "aopolin-lv/ECSpell", "MIT"),
    CorpusSource(
        "clean_simple", "Graded texts", "CharlesYang030/HSKB, CocoTan1020/CTRDG", _NO_TERMS
    ),
    CorpusSource("clean_simple", "Exam passages", "nlpdata/c3", "non-commercial research"),
    CorpusSource("clean_simple", "Dialogues", "liuzeming01/XDailyDialog", "CC BY-NC-SA 4.0"),
    CorpusSource("clean_simple", "Dialogues", "thu-coai/KdConv", "Apache 2.0"),
    CorpusSource(
        "clean_simple, clean_prose",
        "Stories and Wikipedia",
        "ymcui/cmrc2017, ymcui/cmrc2019",
        "CC BY-SA 4.0",
    ),
    CorpusSource("clean_prose", "Exam passages", "luciusssss/VGaokao", "Apache 2.0"),
    CorpusSource("clean_prose", "WMT news commentary", "hemingkx/ChineseNMT", _NO_TERMS),
    CorpusSource("clean_prose", "People's Daily", "fangj/rmrb", "the newspaper's copyright"),
)


def download_official_data(source: str, target: Path) -> None:
    """Copy the directory or clone the git repository `source` to `target`, atomically."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} already exists: remove it, or choose another with -o")
    if Path(source).resolve() in target.resolve().parents:
        raise InputError(f"{target} lies inside {source}: choose another directory with -o")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent) as temporary_directory:
        copy = Path(temporary_directory, "data")
        if any(Path(source).glob("cged20*")):
            shutil.copytree(source, copy, ignore=shutil.ignore_patterns(".git"))
            copy.chmod(0o755)  # a read-only directory could not be moved
        else:
            # Line-end conversion would change the official files.
            clone = ["git", "-c", "core.autocrlf=false", "clone", "-q", "--depth=1", "--", source]
            result = subprocess.run([*clone, copy], capture_output=True, text=True)
            if result.returncode:
                reason = " ".join(result.stderr.strip().splitlines()[:2])
                raise InputError(f"cannot fetch {source}: {reason}")
        if not any(copy.glob("cged20*")):
            raise InputError(f"{source} has no directories such as cged2018")
        copy.replace(target)
