"""The minimum cost of a BERT-based tool: one fp32 pass of bert-base-chinese, in batches of 32.

It prints the estimated wall and CPU seconds of the batches that `--every` skipped.
"""

import argparse
import time

import torch
from transformers import AutoModel, AutoTokenizer

from cged.formats.inputs import read_units
from cged.models.layers.hub import DEFAULT_BASE_MODEL, DEFAULT_BASE_REVISION, fetch_base_model
from cged.models.runtime.hardware import has_fast_bf16

BATCH_SIZE = 32


def main(path: str, by_length: bool, every: int) -> None:
    texts = [unit.text for unit in read_units(path)]
    if by_length:
        texts.sort(key=len)
    base = fetch_base_model(DEFAULT_BASE_MODEL, DEFAULT_BASE_REVISION, tokenizer=True)
    tokenizer = AutoTokenizer.from_pretrained(base)
    in_bf16 = by_length and has_fast_bf16("cpu")  # emulated, it is several times slower than fp32
    model = AutoModel.from_pretrained(base, dtype=torch.bfloat16 if in_bf16 else torch.float32)
    batches = [
        tokenizer(
            texts[start : start + BATCH_SIZE], padding=True, truncation=True, return_tensors="pt"
        )
        for start in range(0, len(texts), BATCH_SIZE)
    ]
    timed, started, cpu_started = batches[::every], time.perf_counter(), time.process_time()
    with torch.inference_mode():
        for batch in timed:
            model(**batch)
    durations = time.perf_counter() - started, time.process_time() - cpu_started
    tokens, timed_tokens = (sum(b.input_ids.numel() for b in part) for part in (batches, timed))
    print(*(seconds * (tokens / timed_tokens - 1) for seconds in durations))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument(
        "--by-length", action="store_true", help="sorted, and in bf16 if that is fast"
    )
    parser.add_argument("--every", type=int, default=1, help="pass only every n-th batch")
    main(**vars(parser.parse_args()))
