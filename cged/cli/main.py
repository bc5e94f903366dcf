"""The `cged` command: the one place where errors become exit codes."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Buffer, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from cged import __version__
from cged.cli import assess, data, diagnose, score, serve, training, vote
from cged.errors import InputError, escape_control_characters, log

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
# The usual parameters of `diagnose` that are strings or flags.
_UNCONVERTED_PARAMETERS = {"sources", "text", "output", "output_format", "fast", "model"}

_create_app = partial(
    typer.Typer, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True
)
app, data_app = _create_app(), _create_app()

for command in (
    diagnose.diagnose,
    serve.serve,
    score.validate,
    score.score,
    score.compare,
    score.report,
    diagnose.annotate,
    diagnose.predict,
    vote.tune,
    vote.vote,
    vote.preset,
    training.train,
    training.finetune,
    data.synth,
    assess.assess,
    assess.progress,
):
    app.command()(command)
for data_command in (data.download, data.prepare, data.pack, data.check):
    data_app.command()(data_command)
app.add_typer(data_app, name="data", help="Download, prepare and check data.")


def _print_version(requested: bool) -> None:
    if requested:
        typer.echo(f"cged {__version__}")
        raise typer.Exit


@app.callback()
def _add_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Chinese grammatical error diagnosis."""


class _DiagnoseCommand(TyperCommand):
    """Skips typer's conversion of values if none needs it. That imports pydantic, for 0.15 s."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parsed, remaining, _ = self.make_parser(ctx).parse_args(list(args))
        values = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in parsed.items()
            if value is not None
        }
        if remaining or not values.keys() <= _UNCONVERTED_PARAMETERS:
            return super().parse_args(ctx, args)
        ctx.params = {parameter.name: parameter.default for parameter in self.params} | values
        return []


def _select_app(arguments: Sequence[str]) -> typer.Typer:
    """Typer builds every command of an app at each start, so `diagnose` gets one of its own."""
    if not arguments or arguments[0] != "diagnose":
        return app
    diagnose_app = _create_app(add_completion=False)
    diagnose_app.callback(add_help_option=False)(lambda: None)  # so that it is a subcommand
    diagnose_app.command(cls=_DiagnoseCommand)(diagnose.diagnose)
    return diagnose_app


class _TerminalWriter(io.TextIOWrapper):
    """Standard output on a terminal, with control characters escaped."""

    def write(self, text: str) -> int:
        return super().write(escape_control_characters(text) if isinstance(text, str) else text)


class _ClosedStream(io.RawIOBase):
    """Replaces a standard stream that the caller closed. Only a command that uses it fails."""

    def __init__(self, description: str) -> None:
        self._message = f"{description} is closed"

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        raise InputError(self._message)

    def write(self, data: Buffer) -> int:
        if data:
            raise InputError(self._message)
        return 0


class _MessageFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return escape_control_characters(f"cged: {record.getMessage()}")


@contextmanager
def _configure_streams() -> Iterator[None]:
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_ClosedStream("standard input")))
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(_ClosedStream("standard output"), write_through=True)
    if sys.stderr is None:
        sys.stderr = io.StringIO()
    handler = logging.StreamHandler()
    handler.setFormatter(_MessageFormatter())
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    with ExitStack() as stack:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
            if sys.stdout.isatty():
                terminal = _TerminalWriter(
                    sys.stdout.buffer, "utf-8", "backslashreplace", line_buffering=True
                )
                stack.callback(terminal.detach)
                stack.enter_context(redirect_stdout(terminal))
        try:
            yield
        finally:
            log.handlers, log.propagate = [], True


@contextmanager
def _exit_on_signals() -> Iterator[None]:
    """Raise SystemExit on SIGTERM or SIGHUP, so that temporary files are removed."""
    with ExitStack() as stack:
        for name in ("SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            may_handle = number and threading.current_thread() is threading.main_thread()
            if number and may_handle and signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, lambda received, _: sys.exit(128 + received))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _reduce_garbage_collection() -> None:
    """Searching the imported modules for cycles, at start and at exit, slows a short command."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)

    @atexit.register
    def skip_last_collection() -> None:
        if "torch" not in sys.modules:  # its CUDA build would list what is left as leaks
            gc.freeze()


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line `arguments`, by default those of the process, and exit."""
    if arguments is None:  # the process is the command's own
        _reduce_garbage_collection()
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or NumPy's idle threads spin
    with _configure_streams(), _exit_on_signals():
        try:
            selected_app = _select_app(sys.argv[1:] if arguments is None else arguments)
            selected_app(arguments, prog_name="cged")
        except InputError as error:
            log.error("error: %s", error)
            sys.exit(2)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else error
            log.error("error: %s", message)
            sys.exit(2)
