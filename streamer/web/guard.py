"""Keeping other websites, and other machines, away from the cameras and the models."""

import hashlib
import secrets
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamer.events.endpoints import is_loopback

_MOST_BODY_BYTES = 1 << 18
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_SIGN_IN = Path(__file__).with_name("sign_in.html")
_SIGN_IN_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


class Guard:
    """Without a token, only a loopback Host is served, which defeats DNS rebinding."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token
        # Browsers share cookies among the ports of a host, so each token has a cookie of its own.
        self._cookie = f"streamer_{hashlib.sha256((token or '').encode()).hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await (self._objection(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _objection(self, request: Request) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        try:
            is_local = is_loopback(urlsplit(f"//{host}").hostname or "")
            origin = urlsplit(headers.get("origin", f"//{host}"))
        except ValueError:
            return PlainTextResponse("Bad Host or Origin", 400)
        if not (self._token or is_local):
            return PlainTextResponse("This Host is not served", 403)
        is_visit = request.method == "GET" and request.scope["path"] == "/"
        if origin.netloc != host or (
            headers.get("sec-fetch-site") in {"cross-site", "same-site"} and not is_visit
        ):
            return PlainTextResponse("Requests from other sites are not served", 403)
        if request.method not in {"GET", "HEAD"}:
            length = headers.get("content-length", "")
            if not (length.isdecimal() and int(length) <= _MOST_BODY_BYTES):
                return PlainTextResponse(
                    f"Give a Content-Length of at most {_MOST_BODY_BYTES}", 413
                )
            if not headers.get("content-type", "").startswith("application/json"):
                return PlainTextResponse("Send application/json", 415)
        if not self._token or request.scope["path"] == "/healthz":
            return None
        if is_visit and self._is_token(request.query_params.get("token")):
            response = RedirectResponse("/", 303)  # so that it leaves the address bar
            response.set_cookie(
                self._cookie, self._token, max_age=30 * 86400, httponly=True, samesite="lax"
            )
            return response
        if self._is_token(request.cookies.get(self._cookie)) or self._is_token(
            headers.get("authorization", "").removeprefix("Bearer ")
        ):
            return None
        if is_visit:
            is_refused = "token" in request.query_params
            page = _SIGN_IN.read_text().replace(" hidden>", ">" if is_refused else " hidden>")
            return HTMLResponse(page, 401, {"Content-Security-Policy": _SIGN_IN_POLICY})
        return PlainTextResponse("Open /?token=TOKEN once, or send it as a bearer token", 401)

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").strip().encode(), (self._token or "").encode())
