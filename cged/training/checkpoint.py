"""The state of an unfinished training run, in one file that is replaced atomically."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.optim import Optimizer

from cged.errors import InputError
from cged.formats.files import write_file_atomically

CHECKPOINT_FILE = "checkpoint.safetensors"
_VERSION = 2
_OPTIMIZER_PREFIX = "optimizer/"
# These keys of a recipe do not change the weights.
_IGNORED_KEYS = ("checkpoint_seconds", "checkpoint_steps", "logging_steps", "workers")
_ADVICE = "delete it, or choose another output, to start again"

type OptimizerStates = dict[int, dict[int, dict[str, Tensor]]]  # by optimizer and parameter index


@dataclass
class Progress:
    stage: int = 0
    step: int = 0  # steps done in that stage
    best_score: float | None = None


def find_changed_keys(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            if key not in _IGNORED_KEYS:
                yield from find_changed_keys(old.get(key), new.get(key), f"{name}.{key}")
    elif old != new:
        yield name.lstrip(".")


def save_checkpoint(
    path: Path,
    inputs: Mapping[str, Any],
    weights: Mapping[str, Tensor],
    optimizers: Sequence[Optimizer],
    progress: Progress,
) -> None:
    """`inputs` holds the JSON values that a resumed run must share with this one."""
    tensors = dict(weights)
    for optimizer_index, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            prefix = f"{_OPTIMIZER_PREFIX}{optimizer_index}/{index}"
            tensors |= {f"{prefix}/{key}": value for key, value in state.items()}
    record = {"version": _VERSION, "inputs": inputs, "progress": asdict(progress)}
    with write_file_atomically(path) as temporary_path:
        contiguous = {name: value.contiguous() for name, value in tensors.items()}
        save_file(contiguous, temporary_path, {"run": json.dumps(record)})


@torch.no_grad()
def load_checkpoint(
    path: Path, inputs: Mapping[str, Any], weights: Mapping[str, Tensor]
) -> tuple[Progress, OptimizerStates]:
    """Restore `weights` in place, if the checkpoint was saved with the same `inputs`."""
    try:
        with safe_open(path, "pt") as file:
            record = json.loads(file.metadata()["run"])
            # Copies, or the file would stay mapped, and Windows could not replace it.
            tensors = {name: file.get_tensor(name).clone() for name in list(file.keys())}
    except SafetensorError:
        raise InputError(f"{path} is damaged: {_ADVICE}") from None
    if record["version"] != _VERSION:
        raise InputError(f"{path} is from another release: finish the run with that, or {_ADVICE}")
    if changed_keys := ", ".join(find_changed_keys(record["inputs"], dict(inputs))):
        raise InputError(f"{path} is from a run that differs in {changed_keys}: {_ADVICE}")
    states: OptimizerStates = defaultdict(lambda: defaultdict(dict))
    for name, value in tensors.items():
        if name.startswith(_OPTIMIZER_PREFIX):
            _, optimizer_index, index, key = name.split("/")
            states[int(optimizer_index)][int(index)][key] = value
        else:
            weights[name].copy_(value)
    return Progress(**record["progress"]), states
