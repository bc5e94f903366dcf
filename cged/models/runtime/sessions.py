"""Opening graphs in ONNX Runtime. No other module imports it."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from cged.text.vocabulary import Array

# Only this, set before the import, keeps ONNX Runtime from storing a device id and queueing events.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@cache
def _import_runtime() -> Any:
    """Return ONNX Runtime with one shared memory arena. One for each graph takes far more."""
    import onnxruntime

    allocator_type = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", allocator_type, 0, onnxruntime.OrtMemType.DEFAULT)
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))
    return onnxruntime


class Session:
    """Computes on the calling thread. Several threads may call it at once."""

    def __init__(self, graph_path: Path) -> None:
        onnxruntime = _import_runtime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # shapes seldom repeat
        options.add_session_config_entry("session.use_env_allocators", "1")
        self._session = onnxruntime.InferenceSession(graph_path, options, ["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))


_open_sessions: WeakValueDictionary[Path, Session] = WeakValueDictionary()


def _open_session(graph_path: Path) -> Session:
    if (session := _open_sessions.get(graph_path)) is None:
        session = _open_sessions[graph_path] = Session(graph_path)
    return session


def open_sessions(graph_paths: Sequence[Path], meanwhile: Callable[[], object]) -> list[Session]:
    """Open `graph_paths` two at a time, reusing the sessions that are still referenced.

    That releases the interpreter lock, so the calling thread runs `meanwhile`.
    """
    _import_runtime()
    with ThreadPoolExecutor(2) as pool:
        sessions = pool.map(_open_session, graph_paths)
        meanwhile()
        return list(sessions)
