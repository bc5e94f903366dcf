"""The speed of a recipe's first stage, and the part of it that building batches takes.

    python benchmarks/training.py RECIPE STEPS [KEY=VALUE...]

It trains STEPS steps after a warm-up that compiles, and writes no model.
"""

import resource
import sys
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from cged.training.loop import Trainer
from cged.training.recipes import read_recipe

WARMUP_STEP_COUNT = 3


def main(name: str, step_count: int, overrides: list[str]) -> None:
    with TemporaryDirectory() as directory:
        recipe = read_recipe(name, [*overrides, {"output": f"{directory}/model"}])
        started = time.monotonic()
        trainer = Trainer(recipe, Path(directory), "auto", None)
        dataset, is_cuda = trainer.datasets[0], trainer.accelerator.device.type == "cuda"
        steps = trainer.load_stage(dataset)
        print(f"ready after {time.monotonic() - started:.1f} s", flush=True)
        for step in islice(steps, WARMUP_STEP_COUNT):
            loss = trainer.run_step(step, dataset)
        print(f"warmed up after {time.monotonic() - started:.1f} s, loss {loss:.3f}", flush=True)
        # On a CPU, other processes would distort the wall time.
        read_clock = time.monotonic if is_cuda else time.process_time
        started = step_ended = read_clock()
        token_count, loading_seconds = 0, 0.0
        for step in islice(steps, step_count):
            loading_seconds += read_clock() - step_ended
            token_count += sum(int(batches[0].is_token.sum()) for batches in step)
            loss = trainer.run_step(step, dataset)
            step_ended = read_clock()
        final_loss = loss.item()  # this waits for the device
        seconds, unit = read_clock() - started, "s" if is_cuda else "CPU s"
    print(f"{token_count / seconds:,.0f} tokens/{unit}, without padding; loss {final_loss:.3f}")
    print(f"waiting for batches: {loading_seconds / seconds:.1%} of {seconds:.1f} {unit}")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
    if is_cuda:
        print(f"peak GPU memory: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
