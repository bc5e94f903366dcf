"""Processing a stream in chunks on several cores, in order and in constant memory."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import batched, chain, islice
from typing import Any

from cged.cpu_cores import count_usable_cores

_CHUNK_SIZE = 2000
_MIN_CHUNK_COUNT = 4  # fewer are processed sooner than workers start


def map_chunks[Item, Result](
    function: Callable[[tuple[Item, ...]], list[Result]],
    items: Iterable[Item],
    worker_count: int | None = None,
) -> Iterator[Result]:
    """Apply the picklable `function` to chunks of `items`, and concatenate its results.

    `worker_count` defaults to the usable cores. A short stream starts no process.
    """
    chunks = batched(items, _CHUNK_SIZE, strict=False)
    first_chunks = list(islice(chunks, _MIN_CHUNK_COUNT))
    all_chunks = chain(first_chunks, chunks)
    worker_count = 1 if len(first_chunks) < _MIN_CHUNK_COUNT else count_usable_cores(worker_count)
    if worker_count == 1:
        yield from chain.from_iterable(map(function, all_chunks))
        return
    with ProcessPoolExecutor(worker_count, initializer=_set_function, initargs=(function,)) as pool:
        results = pool.map(_call_function, all_chunks, buffersize=2 * worker_count)
        yield from chain.from_iterable(results)


# A worker receives the function once, since it may hold a large index.
_function: Callable[[Any], list[Any]]


def _set_function(function: Callable[[Any], list[Any]]) -> None:
    global _function
    _function = function


def _call_function(chunk: Any) -> list[Any]:
    return _function(chunk)
