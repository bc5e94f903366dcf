#!/bin/sh
# Rebuild the tables that this checkout bundles: the lexicon, the annotator's weights, the kinds of
# error and the confusions. It reads data/prepared, which train_models.sh writes.
#
#     train_scripts/build_tables.sh DATA
#
# UNIHAN names the directory of Unicode's Unihan files, if it is not Debian's.
set -eu
data=${1:?name the directory DATA} scripts=$(dirname "$0")
clean=$data/clean
python "$scripts/build_lexicon.py" "$data/lexicon/cedict_ts.u8" "${UNIHAN:-/usr/share/unicode}" \
    "$clean/c3.txt" "$clean/hsk_grammar.txt" "$clean/hsk_texts.txt" "$clean/stories.txt"
python "$scripts/learn_annotator.py" data/prepared/hsk.jsonl
python "$scripts/learn_kinds.py" "$data/lexicon/hsk30.csv" "$scripts/../cged/data/everyday/train.tsv"
python "$scripts/mine_confusions.py" data/prepared
