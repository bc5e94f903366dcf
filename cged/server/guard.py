"""What the server refuses before it reads a request's body."""

import ipaddress
import re
from collections.abc import Collection
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

MAX_BODY_BYTES = 2_000_000
MAX_WORD_BYTES = 20_000_000
WORD_PATH = "/api/v1/word"
LANGUAGETOOL_PATH = "/v2"
# Browser add-ons and desktop editors. No website can send such an origin.
APPLICATION_ORIGINS = r"(?:(?:chrome|moz|safari-web)-extension|app|vscode-file|vscode-webview)://.+"

_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")
_HOST = re.compile(r"(?:\[(?P<ipv6>[^]]+)\]|(?P<name>[^:]+))(?::[0-9]+)?")


def make_error_response(path: str, status: int, message: str) -> Response:
    """LanguageTool's clients take any JSON for an answer, so they get plain text."""
    if path.startswith(LANGUAGETOOL_PATH):
        return PlainTextResponse(f"Error: {message}", status)
    return JSONResponse({"error": message}, status)


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class AccessPolicy:
    """Who may use the server. A website that points its own name at this machine may not."""

    host: str = "127.0.0.1"  # where the server listens
    other_hosts: Collection[str] = ()
    origins: Collection[str] = ()

    def allows_host(self, header: str) -> bool:
        if not (match := _HOST.fullmatch(header.lower())):
            return False
        host = match["ipv6"] or match["name"]
        names = (*_LOCAL_NAMES, self.host, *self.other_hosts)
        listens_everywhere = self.host in ("0.0.0.0", "::")
        return host in map(str.lower, names) or (listens_everywhere and _is_ip_address(host))

    def allows_origin(self, origin: str, host_header: str) -> bool:
        is_own = origin.partition("://")[2] == host_header
        return is_own or origin in self.origins or bool(re.fullmatch(APPLICATION_ORIGINS, origin))


@dataclass
class RequestGuard:
    app: ASGIApp
    access: AccessPolicy

    def _find_error(self, headers: Headers, limit: int) -> tuple[int, str] | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self.access.allows_host(host):
            return 400, "this is not a name of the server: start it with --allow-host NAME"
        if origin and not self.access.allows_origin(origin, host):
            return 403, "other websites may not use the server: start it with --allow-origin URL"
        if (size := int(headers.get("content-length", 0))) > limit:
            return 413, f"the request has {size:,} bytes; the limit is {limit:,}"
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        limit = MAX_WORD_BYTES if scope["path"].startswith(WORD_PATH) else MAX_BODY_BYTES
        if error := self._find_error(Headers(scope=scope), limit):
            return await make_error_response(scope["path"], *error)(scope, receive, send)
        # A body of unstated length is cut off as it passes the limit.
        return await RequestBodyLimitMiddleware(self.app, limit)(scope, receive, send)
