"""Who may ask: every request passes here first."""

import html
import re
import secrets
from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = ("127.0.0.1", "localhost", "::1")
READING = ("GET", "HEAD")
# Any port, so that the app works through an SSH tunnel.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.I)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_LOCKED = """<!doctype html><html lang="en"><meta charset="utf-8"><title>unplait</title>
<link rel="icon" href="static/icon.svg"><link rel="stylesheet" href="static/app.css">
<div class="locked card"><h1>unplait is locked</h1><p>{}</p></div></html>"""


class Guard:
    """With a token, only its holder gets in. With none, the site is published, and can only be read."""

    def __init__(self, app: ASGIApp, token: str | None, port: int, any_host: bool) -> None:
        self.app, self.token, self.any_host = app, token, any_host
        self.cookie = f"unplait-{port}"  # browsers share cookies between the ports of a host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if self._is_token(request.query_params.get("token")):
                    headers.append(
                        "Set-Cookie", f"{self.cookie}={self.token}; Path=/; HttpOnly; SameSite=Lax"
                    )
            await send(message)

        reason = self._refusal(request)
        await (_refuse(scope["path"], reason) if reason else self.app)(scope, receive, send_guarded)

    def _is_token(self, given: str | None) -> bool:
        return bool(self.token and given) and secrets.compare_digest(
            str(given).encode(), str(self.token).encode()
        )

    def _refusal(self, request: Request) -> str | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        if not (self.any_host or _LOOPBACK_HOST.fullmatch(host)):
            return "This app answers only as localhost or 127.0.0.1."
        if self.token is None and request.method not in READING:
            return "These results are published read-only."
        if self.token is None and self.any_host:
            return None
        # A link from elsewhere may open the front page, which holds no data.
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and path != "/"
        if foreign or headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return "This app does not answer other web pages."
        given = (
            request.cookies.get(self.cookie),
            request.query_params.get("token"),
            headers.get("authorization", "").partition(" ")[2],
        )
        if self.token and not any(map(self._is_token, given)) and not path.startswith("/static/"):
            return "Open the address that “unplait explore” printed in the terminal. It ends in a token, which is new at each start and keeps others from your data."
        return None


def _refuse(path: str, reason: str) -> Response:
    if path == "/":
        return HTMLResponse(_LOCKED.format(html.escape(reason)), HTTPStatus.FORBIDDEN)
    return JSONResponse({"error": reason}, HTTPStatus.FORBIDDEN)
