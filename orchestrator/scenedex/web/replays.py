"""Answering a repeated request as the first one was, so that a client whose reply was lost can safely ask again."""

import asyncio
from collections import OrderedDict

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_KEPT = 1000  # Replies.
_MOST_BYTES = 4096  # Of a reply that is kept. Those of edits are far shorter.


class Replays:
    """For a POST with the header `Idempotency-Key`. A refusal is not kept, so the next request is tried anew."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._replies: OrderedDict[tuple[str, str], tuple[asyncio.Lock, list[Message]]] = OrderedDict()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        key = scope.get("method") == "POST" and Headers(scope=scope).get("idempotency-key")
        if not key:
            return await self._app(scope, receive, send)
        lock, kept = self._replies.setdefault((scope["path"], key), (asyncio.Lock(), []))
        if len(self._replies) > _KEPT:
            self._replies.popitem(last=False)
        async with lock:
            reply = list(kept)

            async def record(message: Message) -> None:
                reply.append(message)

            if not reply:
                await self._app(scope, receive, record)
                if reply[0]["status"] < 300 and sum(len(each.get("body", b"")) for each in reply) <= _MOST_BYTES:
                    kept += reply
        for message in reply:
            await send(dict(message))
