"""The web application: the page's files, and one address that answers its messages."""

import json
import mimetypes
import re

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from tabq.errors import TabqError
from tabq.laboratory.engine import PAGE, Engine, refusal
from tabq.laboratory.scene import LONGEST_LINK, Json

LONGEST_MESSAGE = LONGEST_LINK + 100_000  # bytes

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # so that an upgrade never mixes old and new modules
}


def create_app(engine: Engine) -> ASGIApp:
    # Windows takes these from its registry, where they are often wrong, and browsers obey them.
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)

    async def start(request: Request) -> Response:
        return _json(engine.choices())

    async def command(request: Request) -> Response:
        try:
            answer = await run_in_threadpool(engine.answer, await _read_message(request))
        except TabqError as error:
            answer = refusal(str(error))
        except ClientDisconnect:
            answer = refusal("The message was cut short.")
        return _json(answer, 400 if "error" in answer else 200)

    routes = [
        Route("/api/start", start),
        Route("/api/command", command, methods=["POST"]),
        Mount("/", StaticFiles(directory=PAGE, html=True)),
    ]
    return _own_page_only(Starlette(routes=routes))


def _own_page_only(app: ASGIApp) -> ASGIApp:
    """Any web site can make a browser call a loopback port. Only the lab's own page may."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers, answer = Headers(scope=scope), app
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            answer = _json(refusal("The lab answers only at 127.0.0.1, [::1] and localhost."), 403)
        elif headers.get("origin", f"http://{host}") != f"http://{host}":
            answer = _json(refusal("The lab answers only its own page."), 403)
        await answer(scope, receive, send)

    return guarded


async def _read_message(request: Request) -> object:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LONGEST_MESSAGE:
            raise TabqError(f"A message has at most {LONGEST_MESSAGE:,} bytes.")
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise TabqError("A message must be JSON.") from None


def _json(content: Json, status: int = 200) -> Response:
    # In ASCII, since quoted input may hold code points that UTF-8 cannot.
    text = json.dumps(content, allow_nan=False, separators=(",", ":"))
    return Response(text, status, media_type="application/json")
