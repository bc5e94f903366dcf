"""Running the application on a socket, with a log that holds no one's text."""

import asyncio
import logging
import socket
import traceback

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from cged.errors import InputError, log

_IDLE_TIMEOUT = 5  # seconds
_MAX_HEADER_BYTES = 2_000_000  # the query string of a Word request holds the user's word lists


class _RedactingHandler(logging.Handler):
    """An exception's message may quote a text, so only its type and traceback are logged."""

    def emit(self, record: logging.LogRecord) -> None:
        _, error, trace = record.exc_info or (None, None, None)
        if error is None:
            log.warning("%s", record.getMessage())
            return
        frames = "".join(traceback.format_tb(trace)).rstrip()
        log.error("a request failed with %s:\n%s", type(error).__name__, frames)


class _IdleTimeoutProtocol(H11Protocol):
    """Uvicorn times out an idle connection only after its first reply. This covers new ones."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        handler = self.timeout_keep_alive_handler
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, handler)


def open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        message = f"cannot listen on {host}, port {port}: {error.strerror}"
        raise InputError(f"{message}. Choose another --port or --host") from None
    # asyncio sets this only on sockets of its own making. Without it, each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def get_listener_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def create_server(app: ASGIApp) -> uvicorn.Server:
    logger = logging.getLogger("uvicorn.error")
    logger.handlers, logger.propagate = [_RedactingHandler()], False
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,  # a URL may hold a text
        lifespan="off",
        ws="none",
        http=_IdleTimeoutProtocol,
        timeout_keep_alive=_IDLE_TIMEOUT,
        h11_max_incomplete_event_size=_MAX_HEADER_BYTES,
        timeout_graceful_shutdown=5,
        headers=[("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")],
    )
    return uvicorn.Server(config)
