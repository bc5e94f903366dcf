"""Write the checksums by which `score` and `tune` recognise the bundled models' data.

    python train_scripts/index_seen_sets.py DATA

DATA holds cged_datasets/, spelling/, large/ and m2/. Run it when the training data changes.
"""

import sys
from pathlib import Path

import numpy as np

from cged.data.development_sets import NLPCC_TUNING_COUNT
from cged.formats.inputs import read_records
from cged.parallel_text.readers import read_references
from cged.scoring.contamination import INDEX_PATH, hash_labels, hash_texts
from cged.text.chinese_script import to_simplified

PATTERNS = {
    "trained:the CGED 2014 test set": "cged_datasets/cged2014/*/Test/*",
    "trained:the CGED 2015 test set": "cged_datasets/cged2015/*/Test/*",
    "trained:the CGED 2016 HSK test set": "cged_datasets/cged2016/*/Test/*HSK*",
    "trained:the CGED 2016 TOCFL test set": "cged_datasets/cged2016/*/Test/*TOCFL*",
    "trained:the CGED 2017 test set": "cged_datasets/cged2017/test*",
    "trained:the CGED training sets": "cged_datasets/**/*[tT]rain*.*",
    "trained:the SIGHAN training sets": "spelling/train.tsv",
    "trained:CSCD-NS": "large/cscd.tsv.xz",
    "tuned:the CGED 2018 test set": "cged_datasets/cged2018/test*",
    "tuned:the SIGHAN 2015 test set": "spelling/dev.tsv",
    "tuned:the first 500 sentences of NLPCC 2018": "m2/nlpcc2018_test.m2",
}


def hash_file(path: Path) -> list[int]:
    if "truth" in path.name.lower():
        return hash_labels(read_references(path).labels.items())
    texts = [unit.text for unit in read_records(path)]
    if path.suffix == ".m2":
        del texts[NLPCC_TUNING_COUNT:]
    return hash_texts([*texts, *map(to_simplified, texts)])


def main(data_directory: Path) -> None:
    index = {}
    for key, pattern in PATTERNS.items():
        checksums = [x for path in data_directory.glob(pattern) for x in hash_file(path)]
        if not checksums:
            sys.exit(f"{data_directory} has no {pattern}")
        index[key] = np.unique(np.array(checksums, np.uint32))
        print(f"{key}: {len(index[key]):,} checksums")
    np.savez_compressed(INDEX_PATH, allow_pickle=False, **index)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
