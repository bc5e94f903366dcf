"""The web application: a page, a JSON API and LanguageTool's protocol over one model."""

import re
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect

from cged import __version__
from cged.errors import InputError
from cged.explanations import LANGUAGES
from cged.pages.page import render_page
from cged.server.api import create_api_router
from cged.server.batching import MAX_REQUEST_LENGTH, Batcher, Predictor
from cged.server.guard import (
    APPLICATION_ORIGINS,
    MAX_WORD_BYTES,
    AccessPolicy,
    RequestGuard,
    make_error_response,
)
from cged.server.languagetool import create_languagetool_router
from cged.server.schemas import MAX_ENTRY_LENGTH, MAX_LIST_LENGTH, Language

_EDITOR_TEMPLATE = Path(__file__).with_name("editor.html")
_HANDLED = (InputError, ValidationError, RequestValidationError, HTTPException, ClientDisconnect)
_LANGUAGE_TAG = re.compile(rf"(?:^|,)\s*({'|'.join(LANGUAGES)})\b")


async def _handle_error(request: Request, error: Exception) -> Response:
    status, message = 400, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, ValidationError | RequestValidationError):
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        message = f"{field}: {first['msg']}" if field else "expected a JSON object of valid Unicode"
    return make_error_response(request.url.path, status, message)


def create_app(predictor: Predictor, language: str | None, access: AccessPolicy) -> FastAPI:
    """Return the application that serves `predictor` to the clients that `access` allows.

    With `language=None`, the page follows the browser's language and the APIs default to English.
    """
    app = FastAPI(
        title="cged",
        version=__version__,
        docs_url=None,  # these pages load their scripts from the internet
        redoc_url=None,
        # Traces would hold the query string, and with it a text.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(_HANDLED, _handle_error),
    )
    batcher, server_language = Batcher(predictor, language or "en"), language
    app.include_router(create_api_router(batcher))
    app.include_router(create_languagetool_router(batcher))
    data = {
        "maxTextLength": MAX_REQUEST_LENGTH,
        "maxFileBytes": MAX_WORD_BYTES,
        "maxListLength": MAX_LIST_LENGTH,
        "maxEntryLength": MAX_ENTRY_LENGTH,
        "showSuggestions": predictor.options.suggestions,
    }
    pages = {name: render_page(_EDITOR_TEMPLATE, name, data) for name in LANGUAGES}

    @app.get("/", include_in_schema=False)
    async def get_page(request: Request, language: Language | None = None) -> HTMLResponse:
        preferred = _LANGUAGE_TAG.search(request.headers.get("accept-language", "").lower())
        page = pages[language or server_language or (preferred[1] if preferred else "en")]
        return HTMLResponse(page, headers={"X-Frame-Options": "DENY"})

    @app.get("/health")
    async def get_health() -> dict[str, str]:
        """Answers at once, also while the model is busy."""
        return {"status": "ok", "version": __version__}

    app.add_middleware(
        CORSMiddleware,
        allow_origins=list(access.origins),
        allow_origin_regex=APPLICATION_ORIGINS,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
    )
    app.add_middleware(RequestGuard, access=access)  # added last, so it runs first
    return app
