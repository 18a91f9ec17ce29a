"""Connections to Redis, for redis-py and kombu, on which a transfer may take any time while it moves."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Any

import redis
from kombu.transport import redis as kombu_redis

from scenedex_storage.stores import links

# Each read of a reply happens within this. A slot uses it to show that a task is on its way.
while_reading: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar("while_reading", default=nullcontext)


class Connection(redis.Connection):  # type: ignore[misc]
    def send_packed_command(self, command: Iterable[bytes], check_health: bool = True) -> None:
        parts, step = [memoryview(part) for part in command], links.BLOCK_BYTES
        super().send_packed_command([], check_health)  # Connects, if need be.
        # The limit stays until the next command, so it covers the wait for this one's reply too.
        self._sock.settimeout(self.socket_timeout + links.seconds_to_drain(sum(map(len, parts))))
        blocks = [part[start : start + step] for part in parts for start in range(0, len(part), step)]
        super().send_packed_command(blocks, check_health=False)

    def read_response(self, *arguments: Any, **options: Any) -> Any:
        with while_reading.get()():
            return super().read_response(*arguments, **options)


class TlsConnection(Connection, redis.SSLConnection):  # type: ignore[misc]
    pass


class _Channel(kombu_redis.Channel):  # type: ignore[misc]
    connection_class, connection_class_ssl = Connection, TlsConnection


class Transport(kombu_redis.Transport):  # type: ignore[misc]
    Channel = _Channel
