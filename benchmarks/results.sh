#!/bin/sh
# Score each bundled head and each preset, with intervals. The runs are left in DIRECTORY.
#
#     benchmarks/results.sh INPUT TRUTH DIRECTORY
set -eu
input=$1 truth=$2 directory=$3
for member in student correction nmt; do
    cged predict $member "$input" -o "$directory/$member.jsonl"
done
for preset in default best cautious nbest1 nbest8 recall; do
    cged vote $preset "$directory"/*.jsonl -o "$directory/$preset.txt"
done
cged score "$directory"/*.jsonl "$directory"/*.txt "$truth" --intervals
