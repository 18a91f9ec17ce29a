"""Waiting out an outage."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from scenedex_storage.errors import UnavailableError
from scenedex_storage.stores.protocol import Store, StoredObject

_PAUSE = 0.25
_waiting: ContextVar[tuple[float, Callable[[str], None]]] = ContextVar("waiting", default=(2.0, lambda _: None))


@contextmanager
def retry_for(seconds: float, tell: Callable[[str], None] = lambda _: None) -> Iterator[None]:
    """Within the block, wait up to `seconds` for a server that is away. `tell` hears of it, and may raise."""
    token = _waiting.set((seconds, tell))
    try:
        yield
    finally:
        _waiting.reset(token)


def with_retries[Result](call: Callable[[], Result]) -> Result:
    """Repeat `call` while it raises UnavailableError, for as long as the enclosing `retry_for` allows.

    The wait counts from the first failure, since a transfer can be cut after it has run for longer than that.
    """
    seconds, tell = _waiting.get()
    deadline: float | None = None
    while True:
        try:
            return call()
        except UnavailableError as error:
            again = deadline is not None
            deadline = time.monotonic() + seconds if deadline is None else deadline
            if time.monotonic() >= deadline:
                raise
            if again:  # One dropped connection is no outage: servers close those that are kept open.
                tell(f"{error}; waiting for it")
            time.sleep(_PAUSE)


class RetryingStore:
    """A store whose calls are repeated. A repeated `create` can lose to its own first attempt."""

    def __init__(self, inner: Store) -> None:
        self._inner = inner
        self.url = inner.url

    def create(self, key: str, data: bytes) -> bool:
        return with_retries(lambda: self._inner.create(key, data))

    def replace(self, key: str, data: bytes) -> None:
        with_retries(lambda: self._inner.replace(key, data))

    def get(self, key: str, offset: int = 0, length: int | None = None) -> bytes:
        return with_retries(lambda: self._inner.get(key, offset, length))

    def path(self, key: str) -> Path | None:
        return self._inner.path(key)

    def delete(self, key: str) -> None:
        with_retries(lambda: self._inner.delete(key))

    def list(self, folder: str, after: str = "") -> Iterator[StoredObject]:
        return iter(with_retries(lambda: list(self._inner.list(folder, after))))
