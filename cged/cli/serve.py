"""The command that starts the local server."""

from contextlib import suppress
from typing import Annotated, Literal

import typer

from cged.cli import options
from cged.errors import log

_WARMUP_TEXT = "我昨天买了一个书。"


def serve(
    host: Annotated[
        str, typer.Option(help="Where to listen. 0.0.0.0 lets in anyone on your network.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8081,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another name of this server.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A website whose pages may call it.")
    ] = None,
    language: Annotated[
        Literal["en", "zh"] | None,
        typer.Option(help="Of the page and the explanations. By default the browser's, else en."),
    ] = None,
    ensemble: options.Ensemble = None,
    fast: options.Fast = False,
    model: options.Model = None,
    replace: options.Replace = None,
    suggestions: options.Suggestions = False,
    disable: options.Disable = None,
    never_flag: options.NeverFlag = None,
    replacements: options.Replacements = None,
    punctuation: options.Punctuation = True,
    min_confidence: options.MinConfidence = 0.0,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Serve a page, a JSON API and LanguageTool's protocol on this machine.

    \b
    Example: cged serve --language zh
    """
    from cged.pipeline import load
    from cged.server.app import create_app
    from cged.server.guard import AccessPolicy
    from cged.server.http_server import create_server, get_listener_url, open_listener

    origins = [origin.rstrip("/") for origin in allow_origin or ()]
    with open_listener(host, port) as listener:  # first, so that a port in use is reported at once
        diagnoser = load(
            ensemble,
            fast=fast,
            model=model,
            replace=replace or (),
            suggestions=suggestions,
            disable=disable or (),
            never_flag=never_flag or (),
            replacements=replacements or (),
            punctuation=punctuation,
            min_confidence=min_confidence,
            device=device,
            threads=threads,
        )
        diagnoser.diagnose(_WARMUP_TEXT)  # so that the first request waits for nothing to load
        app = create_app(diagnoser, language, AccessPolicy(host, allow_host or (), origins))
        log.info("serving on %s (Ctrl+C stops it)", get_listener_url(listener))
        with suppress(KeyboardInterrupt):
            create_server(app).run([listener])
