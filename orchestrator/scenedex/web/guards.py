"""Who may ask, and how much."""

import asyncio
import hashlib
import hmac
import ipaddress
import re
from contextlib import suppress

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scenedex.web.replies import refusal

UPLOAD_BYTES = 64 * 2**20
IN_FLIGHT = 64
COOKIE = "scenedex"

_SILENCE = 30
_PRIVATE = ("/api/", "/metrics")
_TOO_LARGE = f"the request is past the limit of {UPLOAD_BYTES >> 20} MiB"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


def session_of(token: str) -> str:
    """What the page's cookie holds. Browsers send it to every port of the host, so it is not the token."""
    return hmac.new(token.encode(), b"session", hashlib.sha256).hexdigest()


class Guards:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received, private = 0, scope["path"].startswith(_PRIVATE)

        async def counted() -> Message:
            nonlocal received
            try:
                message = await asyncio.wait_for(receive(), _SILENCE if private else None)
            except TimeoutError:
                raise HTTPException(408, f"nothing of the request came for {_SILENCE} s") from None
            received += len(message.get("body", b""))
            if received > UPLOAD_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if objection := self._objection(Request(scope), private):
            return await refusal(*objection)(scope, receive, marked)
        self._in_flight += private
        try:
            await self._app(scope, counted, marked)
        finally:
            self._in_flight -= private

    def _objection(self, request: Request, private: bool) -> tuple[int, str] | None:
        headers = request.headers
        host = headers.get("host", "")
        # Another site can point its own name at this machine. It cannot know a token.
        if not self._token and not is_loopback(re.sub(r":\d+$", "", host)):
            return 403, "this server answers at localhost only; start it with a token to use other names"
        if not private:
            return None
        foreign = "origin" in headers and headers["origin"].partition("://")[2] != host
        if foreign or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return 403, "other web sites may not use this server"
        if self._token and not (
            hmac.compare_digest(headers.get("authorization", "").encode("latin-1"), f"Bearer {self._token}".encode())
            or hmac.compare_digest(request.cookies.get(COOKIE, "").encode(), session_of(self._token).encode())
        ):
            return 401, "send the token as `Authorization: Bearer TOKEN`"
        if int(headers.get("content-length", 0)) > UPLOAD_BYTES:
            return 413, _TOO_LARGE
        return (429, "the server is busy; try again") if self._in_flight >= IN_FLIGHT else None
