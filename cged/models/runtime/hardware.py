"""Choosing between the CPU and a CUDA GPU."""

import shutil
import warnings

from cged.cpu_cores import count_usable_cores
from cged.errors import InputError, check_choice, log
from cged.extras import has_extra, require_training

DEVICES = ("auto", "cpu", "cuda")


def _probe_cuda() -> str | None:
    """Return the error of a trial sum: PyTorch lists a GPU even if it has no kernels for it."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(2, device="cuda").sum().item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


def choose_device(device: str | None = "auto") -> str:
    """Return `cuda` or `cpu`. The `device` auto takes a working GPU if PyTorch is installed."""
    device = device or "auto"
    check_choice("device", device, DEVICES)
    # Asking PyTorch costs a second, so ask only where NVIDIA's driver is installed.
    might_have_gpu = shutil.which("nvidia-smi") and has_extra("train")
    if device == "cpu" or (device == "auto" and not might_have_gpu):
        return "cpu"
    require_training("the device cuda")
    import torch

    if not torch.cuda.is_available():
        if device == "cuda":
            raise InputError("this PyTorch finds no CUDA GPU: use the device cpu")
        return "cpu"
    if error_message := _probe_cuda():
        problem = f"this PyTorch cannot run on the CUDA GPU ({error_message})"
        if device == "cuda":
            raise InputError(f"{problem}: use the device cpu")
        log.warning("%s, so the CPU is used", problem)
        return "cpu"
    return "cuda"


def configure_torch_device(device: str | None = "auto", threads: int | None = None) -> str:
    """Return the chosen `device`, and limit PyTorch to `threads` or the usable cores."""
    import torch

    cores = count_usable_cores(threads)
    if threads or cores < torch.get_num_threads():
        torch.set_num_threads(cores)
    return choose_device(device)


def has_fast_bf16(device: str) -> bool:
    import torch

    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())
