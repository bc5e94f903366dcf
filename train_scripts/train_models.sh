#!/bin/sh
# Prepare the corpora and run the `gpu` recipes in order. Run it again to resume.
#
#     train_scripts/train_models.sh DATA [OPTION...]
#
# It writes data/ and models/ in the working directory. docs/training.md says what DATA holds.
# Options go to each `cged train`. RECIPES names a directory of recipes to use instead of `gpu`.
set -eu
data=${1:?name the directory DATA}
shift
recipes=${RECIPES:-gpu} prepared=data/prepared parts=data/parts large=$data/large
mkdir -p $parts

if [ ! -e $parts/prepared ]; then
    # The last 1,115 of these HSK pairs correct word order alone.
    head -n 4658 "$data/extra/hsk_pairs.tsv" >$parts/complete.tsv
    tail -n +4659 "$data/extra/hsk_pairs.tsv" >$parts/order.tsv
    cged data prepare "$data/cged_datasets" --essays "$data/tocfl" \
        --pairs "$data/extra/cged_pairs.tsv" --pairs $parts/complete.tsv \
        --pairs "$data/extra/hsk_corrections.tsv" \
        --pairs "lang8=$large/lang8.tsv.xz" --pairs "hsk_pairs=$large/hsk_pairs.tsv.xz" \
        --pairs "cscd=$large/cscd.tsv.xz" --pairs "wang271k=$large/wang271k.tsv.xz" \
        --partial "$data/spelling/train.tsv" --partial $parts/order.tsv \
        --clean "clean_simple=$large/clean_simple.txt.xz" \
        --clean "clean_prose=$large/clean_prose.txt.xz" \
        --hold-out "$data/spelling/dev.tsv" --hold-out "$data/m2/nlpcc2018_test.char.m2"
    touch $parts/prepared
fi

# synthesize NAME OPTIONS CORPUS:SHARD... writes NAME.jsonl. Each input has its own seed.
synthesize() {
    output=$prepared/$1.jsonl options=$2 seed=0
    shift 2
    [ -e "$output.packed" ] && return
    for input; do
        seed=$((seed + 1))
        cged synth "$prepared/${input%:*}.jsonl" --shard "${input#*:}" --seed $seed $options
    done >"$output"
    cged data pack "$output"
}
train() {
    recipe=$1
    shift
    cged train "$recipes/$recipe" "$@"
}

synthesize rules "--scheme rules --only-changed" clean_simple:1/2 clean_prose:1/12
synthesize typos "--scheme typos --only-changed" clean_simple:2/3 clean_prose:2/10
synthesize punctuation "--scheme punctuation --only-changed" clean_simple:3/5 clean_prose:3/25
synthesize typing_errors "--scheme typing" clean_simple:4/5 clean_prose:4/5
synthesize learner_typos "--scheme typos --only-changed" hsk:1/1 essays:1/1 hsk_pairs:1/3 lang8:1/16

train generator "$@"
synthesize generated "--generator models/generator" \
    clean_simple:1/1 clean_prose:1/1 clean_simple:1/1 clean_prose:1/1
learner="lang8:1/2 hsk_pairs:1/1 hsk:1/1 essays:1/1 pairs:1/1 everyday:1/1"
synthesize generated_learner "--generator models/generator" $learner $learner $learner $learner

train teacher "$@"
train teacher-tuning "$@"
train teacher-tuning --set output=models/teacher2 --set seed=2 \
    --set stages.0.learning_rate=5e-4 --set heads.word_mask_probability=0.2 "$@"
train teacher-tuning --set output=models/teacher3 --set seed=3 --set stages.0.epochs=0.6 \
    --set stages.0.learning_rate=1.2e-4 --set heads.word_mask_probability=0.06 "$@"
train teacher-tuning --set output=models/teacher4 --set seed=4 --set stages.0.epochs=0.6 \
    --set stages.0.learning_rate=3e-4 "$@"
train teacher-average "$@"
train teacher-retuning "$@"

train student "$@"
train student-small "$@"
for size in large base small; do
    train heads --set start_from=models/$size-tagger --set output=models/$size "$@"
done
