"""Sharing one model among requests: those that wait together are diagnosed in one call."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple, Protocol

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from cged.errors import InputError
from cged.server.schemas import Options
from cged.text.checkability import merge_unchecked_reasons
from cged.text.prose import get_passages
from cged.text.units import MAX_UNIT_LENGTH, TextUnit, find_text_error
from cged.voting.options import DecisionOptions
from ensemble.runs import Prediction, concatenate_proposals

MAX_REQUEST_LENGTH = MAX_UNIT_LENGTH  # characters
MAX_TEXT_COUNT = 10_000
MAX_QUEUE_LENGTH = 500
_MAX_JOB_LENGTH = 3000  # a request queues this many characters at once, so that none starves others
_MAX_BATCH_LENGTH = 8000


class Predictor(Protocol):
    options: DecisionOptions

    def predict(
        self, units: Iterable[TextUnit], *, language: str, options: DecisionOptions
    ) -> Iterable[Prediction]: ...


class _Job(NamedTuple):
    units: list[TextUnit]
    settings: tuple[str, DecisionOptions]  # jobs share a call only if these are equal
    result: asyncio.Future[list[Prediction]]


def _chunk_by_length[T](items: Iterable[T], get_length: Callable[[T], int]) -> Iterator[list[T]]:
    """Consecutive `items` that fit in one job. A longer item is a chunk by itself."""
    chunk: list[T] = []
    total_length = 0
    for item in items:
        if chunk and total_length + get_length(item) > _MAX_JOB_LENGTH:
            yield chunk
            chunk, total_length = [], 0
        chunk.append(item)
        total_length += get_length(item)
    if chunk:
        yield chunk


def _get_prose_length(unit: TextUnit) -> int:
    return sum(len(passage.text) for passage in unit.passages or ())


def _split_unit(unit: TextUnit) -> list[TextUnit]:
    """Copies of `unit`, each with only as many of its passages as fit in one job."""
    chunks = [*_chunk_by_length(get_passages(unit), lambda passage: len(passage.text))]
    return [unit._replace(passages=tuple(chunk)) for chunk in chunks or [[]]]


def _merge_parts(unit: TextUnit, parts: Sequence[Prediction]) -> Prediction:
    if len(parts) == 1:
        return parts[0]._replace(id=unit.id)
    chosen = concatenate_proposals(part.chosen for part in parts)
    merged = Prediction(unit.id, unit.text, max(part.error_probability for part in parts), chosen)
    reasons = [part.unchecked_reason for part in parts]
    return merged._replace(unchecked_reason=merge_unchecked_reasons(reasons))


def check_units(units: Sequence[TextUnit]) -> None:
    for count, limit, name in (
        (sum(len(unit.text) for unit in units), MAX_REQUEST_LENGTH, "characters"),
        (len(units), MAX_TEXT_COUNT, "texts or paragraphs"),
    ):
        if count > limit:
            raise HTTPException(413, f"{count:,} {name} in one request; the limit is {limit:,}")
    for number, unit in enumerate(units, 1):
        if error := find_text_error(unit.text):
            raise InputError(f"text {number}: {error}")


class Batcher:
    """No request waits for others: a batch is whatever arrived while the model was busy."""

    def __init__(self, predictor: Predictor, default_language: str = "en") -> None:
        self.default_language = default_language
        self._predictor = predictor
        self._executor = ThreadPoolExecutor(1, "model")
        self._queue: deque[_Job] = deque()
        self._worker: asyncio.Task[None] | None = None

    async def predict(
        self,
        units: Sequence[TextUnit],
        language: str | None,
        options: Options,
        is_disconnected: Callable[[], Awaitable[bool]],
    ) -> list[Prediction]:
        """Return a prediction for each of `units`, with the request's `language` and `options`.

        Work stops once `is_disconnected`, as an editor cancels its request at each keystroke.
        """
        check_units(units)
        settings = language or self.default_language, options.apply_to(self._predictor.options)
        # Parsing Markdown can take seconds, so it stays off the event loop.
        parts = await asyncio.to_thread(lambda: [*map(_split_unit, units)])
        predictions: list[Prediction] = []
        for chunk in _chunk_by_length((part for own in parts for part in own), _get_prose_length):
            if predictions and await is_disconnected():
                raise ClientDisconnect
            if not predictions and len(self._queue) >= MAX_QUEUE_LENGTH:
                raise HTTPException(503, f"{MAX_QUEUE_LENGTH} requests are waiting; try again")
            self._queue.append(job := _Job(chunk, settings, asyncio.Future()))
            if self._worker is None or self._worker.done():
                self._worker = asyncio.create_task(self._process_queue())
            predictions += await job.result
        remaining = iter(predictions)
        return [
            _merge_parts(unit, list(islice(remaining, len(own))))
            for unit, own in zip(units, parts, strict=True)
        ]

    async def _process_queue(self) -> None:
        while self._queue:
            batch, total_length = list[_Job](), 0
            for job in list(self._queue):
                length = sum(map(_get_prose_length, job.units))
                fits = total_length + length <= _MAX_BATCH_LENGTH
                if not batch or (fits and job.settings == batch[0].settings):
                    self._queue.remove(job)
                    batch.append(job)
                    total_length += length
            await self._resolve_batch(batch)

    async def _resolve_batch(self, batch: Sequence[_Job]) -> None:
        try:
            future = self._executor.submit(self._predict_batch, batch)
            predictions = iter(await asyncio.wrap_future(future))
        except Exception as error:
            if len(batch) > 1:  # one request's failure must not fail the others
                for job in batch:
                    await self._resolve_batch([job])
            elif not batch[0].result.cancelled():
                batch[0].result.set_exception(error)
            return
        for job in batch:
            own = list(islice(predictions, len(job.units)))
            if not job.result.cancelled():
                job.result.set_result(own)

    def _predict_batch(self, batch: Sequence[_Job]) -> list[Prediction]:
        """Ids and documents are made unique, so that no request is evidence about another."""
        units = [
            unit._replace(id=f"{number}-{index}", document=unit.document and f"job {number}")
            for number, job in enumerate(batch)
            for index, unit in enumerate(job.units)
        ]
        language, options = batch[0].settings
        return list(self._predictor.predict(units, language=language, options=options))
