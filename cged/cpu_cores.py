"""The number of CPU cores to use."""

import math
import os
from contextlib import suppress
from pathlib import Path

from cged.errors import InputError

# A container's CPU quota and its period, in cgroup version 2 and in version 1. They are read here
# because importing joblib for them would add a fifth to the time of a short diagnosis.
_CGROUP_DIRECTORY = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def check_threads(threads: int | None) -> None:
    if threads is not None and (type(threads) is not int or threads < 1):
        raise InputError(f"threads must be a whole number from 1 up, not {threads!r}")


def count_usable_cores(threads: int | None = None) -> int:
    """Return `threads` if set, or else the cores that CPU affinity and container quota allow."""
    check_threads(threads)
    limits = [os.process_cpu_count() or 1]
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no quota is written as `max`, or as -1
            content = b" ".join((_CGROUP_DIRECTORY / name).read_bytes() for name in names)
            quota, period = map(int, content.split())
            limits += [math.ceil(quota / period)] if quota > 0 else []
    return threads or min(limits)
